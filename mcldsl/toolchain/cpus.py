"""The features of this CPU, and of a CPU that is given by name."""

from __future__ import annotations

import functools
import re
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from ..errors import InputError
from ..lower.machine import FEATURES, Machine, with_implied

_PROBE = Path(__file__).with_name("cpu_probe.py")
_OPTIONAL = [name for name, feature in FEATURES.items() if feature.llvm]


@functools.cache
def host_features() -> frozenset[str]:
    """What this CPU has and the operating system supports."""
    from llvmlite import binding

    found = binding.get_host_cpu_features()
    return _complete(lambda name: bool(found.get(name)))


@functools.cache
def features_of(cpu: str, machine: Machine) -> frozenset[str]:
    """LLVM ends the process on some names that it does not know, so another process asks it."""
    examples = {"x86_64": "x86-64, haswell, broadwell, znver4", "aarch64": "cortex-a72, neoverse-n1"}
    unknown = InputError(
        f"unknown CPU {cpu!r:.60} for {machine.architecture}: use native, or one of LLVM's names, "
        f"such as {examples.get(machine.architecture, machine.base_cpu)}"
    )
    if not re.fullmatch(r"[a-z0-9][a-z0-9_.-]{0,60}", cpu) or cpu == "help":
        raise unknown
    names = [name for feature in _OPTIONAL for name in FEATURES[feature].llvm if feature != "neon"]
    command = [sys.executable, "-I", str(_PROBE), repr(sys.path), machine.triple, cpu]
    done = subprocess.run(
        command + (names if machine.architecture == "x86_64" else []),
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode or "not a recognized processor" in done.stderr:
        raise unknown
    return _complete(set(done.stdout.split()).__contains__)


def _complete(has: Callable[[str], bool]) -> frozenset[str]:
    present = {name for name in _OPTIONAL if all(map(has, FEATURES[name].llvm))}
    return frozenset(name for name in present if with_implied([name]) <= present)
