"""Fetch each peer from its registry and build it for this CPU, on one core."""

import ctypes
import importlib.util
import re
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

from bench import machine
from bench.building import OUTPUT, Unavailable, cached, digest, locked, require_cpu, run, shared_object

HERE = Path(__file__).resolve().parent
INTEL_PACKAGES = ("ipp-crypto==2026.2.0", "intel-cmplr-lib-rt==2026.2.0")


def _library(name: str, inputs: object, make: Callable[[Path], object]) -> Path:
    return cached(f"peers/{name}", inputs, lambda folder: make(folder / "peer.so"), announce=True) / "peer.so"


def crate(feature: str, variant: str = "", *more_features: str, link: str = "") -> Path:
    """Each variant gets its own copy of the library, because a library has only one open field."""
    source, target = HERE / "rust", OUTPUT / "cargo"
    features = ",".join((feature, *more_features))
    command = ("cargo", "build", "--release", "--locked", "-j1", "--features", features)
    flags = {"RUSTFLAGS": "-C target-cpu=native", "CFLAGS": "-march=native", "CXXFLAGS": "-march=native"}
    if link:
        flags["RUSTFLAGS"] += f" -C link-arg={link}"

    def make(library: Path) -> None:
        with locked(target):  # every peer comes out under the same file name
            run(*command, "--target-dir", target, cwd=source, env=flags)
            shutil.copy(target / "release" / "libpeers.so", library)

    files = [*source.glob("Cargo.*"), source / "src" / "lib.rs", source / "src" / f"{feature}.rs"]
    return _library(f"{feature}-{variant}".rstrip("-"), (command, flags, digest(files)), make)


def pqclean() -> Path:
    """PQClean's sntrup761, with the four functions of ours."""
    require_cpu("avx2")
    return crate("ntruprime", link="-Wl,--wrap=PQCRYPTO_RUST_randombytes")


def gnark() -> Path:
    source = HERE / "go"
    command = ("go", "build", "-p=1", "-buildmode=c-shared", "-buildvcs=false")
    flags = {"GOAMD64": "v3" if machine.has("avx2") else "v1", "GOMAXPROCS": "1"}
    inputs = (command, flags, digest(source.iterdir()))
    return _library("gnark", inputs, lambda library: run(*command, "-o", library, cwd=source, env=flags))


def openssl() -> Path:
    return shared_object("peers/openssl", [HERE / "c" / "openssl.c"], "-lcrypto")


def nistz256() -> Path:
    flags = ("-l:libcrypto.a", "-Wl,--exclude-libs,libcrypto.a", "-pthread", "-ldl")
    return shared_object("peers/nistz256", [HERE / "c" / "nistz256.c"], *flags)


def ntl() -> Path:
    return shared_object("peers/ntl", [HERE / "c" / "ntl.cpp"], "-lntl", "-lgmp", "-pthread", compiler="c++")


def gmp() -> Path:
    require_cpu("bmi2", "adx")
    package = importlib.util.find_spec("gmpy2")
    bundled = list(Path(package.origin or "").parents[1].glob("gmpy2.libs/libgmp*")) if package else []
    if not bundled:
        raise Unavailable("this gmpy2 has no GMP of its own")
    library = shared_object("peers/gmp", [HERE / "c" / "gmp.c"], f'-DGMP_PATH="{bundled[0]}"', "-ldl")
    if not ctypes.CDLL(str(library)).gmp_start():
        raise Unavailable("gmpy2's GMP has no mulx kernels that can be selected")
    return library


def crypto_mb() -> Path:
    require_cpu("avx512ifma")
    install = (sys.executable, "-m", "pip", "install", "--no-deps", "--ignore-installed", *INTEL_PACKAGES)
    prefix = cached(
        "peers/intel", INTEL_PACKAGES, lambda folder: run(*install, "--prefix", folder), announce=True
    )
    folder = prefix / "lib"
    # Intel's libraries do not say where their own dependencies are.
    for dependency in ("libintlc.so.5", "libimf.so", "libsvml.so", "libirng.so"):
        ctypes.CDLL(str(folder / dependency))
    return folder / "libcrypto_mb.so"


def pinned_versions() -> dict[str, str]:
    """The releases that the lock files and this module name."""
    crates = re.findall(
        r'name = "(blst|mcl_rust|ark-ff|fiat-crypto|pqcrypto-ntruprime)"\nversion = "(.*)"',
        (HERE / "rust" / "Cargo.lock").read_text(),
    )
    modules = re.findall(r"(gnark-crypto) v(\S+)", (HERE / "go" / "go.mod").read_text())
    return dict([*crates, *modules, INTEL_PACKAGES[0].split("==")])
