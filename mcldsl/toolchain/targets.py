"""The targets that `--target` and `--cpu` name."""

from __future__ import annotations

import platform
import re
import sys
from dataclasses import replace

from ..errors import InputError
from ..lower.machine import Machine
from . import cpus

_X86_OPTIONAL = frozenset({"mulx", "adx", "avx2", "avx512", "ifma"})

MACHINES = {
    "x86_64": Machine(
        "x86_64", "x86_64-unknown-linux-gnu", 64, frozenset({"x86_64", "carry"}), _X86_OPTIONAL, "x86-64"
    ),
    "aarch64": Machine("aarch64", "aarch64-unknown-linux-gnu", 64, frozenset({"aarch64", "carry", "neon"})),
    "riscv64": Machine(
        "riscv64",
        "riscv64-unknown-linux-gnu",
        64,
        frozenset({"riscv64"}),
        base_cpu="generic-rv64",
        base_features=("64bit", "m", "a", "f", "d", "c"),
        abi="lp64d",
    ),
}
_ALIASES = {
    "amd64": "x86_64",
    "x86-64": "x86_64",
    "x64": "x86_64",
    "arm64": "aarch64",
    "riscv64gc": "riscv64",
}
_ELF_SYSTEM = re.compile(
    r"(\w+-)?(linux(-gnu|-musl|-android\d*)?|freebsd[\d.]*|netbsd[\d.]*|none(-elf)?|elf)"
)


def host_architecture() -> str:
    name = platform.machine().lower()
    return _ALIASES.get(name, name)


def machine_for(target: str | None = None, cpu: str | None = None, *, llc: bool = False) -> Machine:
    """With no `cpu`, the code runs on every CPU of the target, and picks its path at run time."""
    machine = _named(target)
    # llvmlite has the assembly parser of its own host alone, and aborts on any other's inline assembly.
    if not llc and machine.architecture != host_architecture():
        machine = replace(machine, assembles=False, optional=frozenset())
    if cpu is None:
        return machine
    if cpu == "native":
        if machine.architecture != host_architecture():
            raise InputError(
                f"--cpu native means this {host_architecture()} machine, not {machine.architecture}"
            )
        return pinned(machine, cpus.host_features())
    return replace(pinned(machine, cpus.features_of(cpu, machine)), tune=cpu)


def pinned(machine: Machine, features: frozenset[str]) -> Machine:
    """The machine that has just these features beyond its own, with no choice left for run time."""
    return replace(machine, fixed=machine.fixed | features, optional=frozenset())


def _named(target: str | None) -> Machine:
    if target is None and sys.platform != "linux":
        raise InputError(f"libraries for {sys.platform} are not supported: name a Linux target with --target")
    text = host_architecture() if target is None else str(target).lower()
    architecture, _, system = _ALIASES.get(text, text).partition("-")
    machine = MACHINES.get(_ALIASES.get(architecture, architecture))
    if machine is None or (system and not _ELF_SYSTEM.fullmatch(system)):
        raise InputError(
            f"unknown or unsupported target {text!r:.80}: use {', '.join(MACHINES)}, "
            "or an LLVM triple for one of them with ELF objects, such as aarch64-unknown-linux-gnu"
        )
    if not system:
        return machine
    vendor = "unknown-" if system.startswith(("linux", "freebsd", "netbsd", "none", "elf")) else ""
    return replace(machine, triple=f"{machine.architecture}-{vendor}{system}")
