"""A generated library in other people's builds."""

import shlex
import shutil
import sys
import zipfile

import pytest

import mcldsl
from mcldsl.api import field_code
from mcldsl.cli import main
from tests.support.commands import WITH_MCLDSL, run
from tests.support.needs import ROOT, tool

EXAMPLES = ROOT / "examples"
BN254_R = 21888242871839275222246405745257275088548364400416034343698204186575808495617


@pytest.fixture(scope="module")
def moved(tmp_path_factory):
    """The output, moved to a folder whose name would be code in a careless .pc or CMake file."""
    first = tmp_path_factory.mktemp("first") / "out"
    mcldsl.write(field_code("bls12-381-p", ops="add,mul,sqr,set_u64,equal,from_bytes").library, first)
    assert not any(bytes(first.parent) in file.read_bytes() for file in first.iterdir())
    return first.rename(first.with_name("moved here #1"))


def test_pkg_config(moved, tmp_path):
    flags = shlex.split(run("pkg-config", "--cflags", "--libs", "fp", PKG_CONFIG_PATH=str(moved)))
    run("cc", EXAMPLES / "field.c", *flags, cwd=tmp_path)
    assert "is on the curve" in run(tmp_path / "a.out")


def test_find_package(moved, tmp_path):
    shutil.copy(EXAMPLES / "field.c", tmp_path)
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.20)\nproject(x C)\nfind_package(fp REQUIRED)\n"
        "add_executable(field field.c)\ntarget_link_libraries(field fp::fp)\n"
    )
    run("cmake", "-B", "build", f"-DCMAKE_PREFIX_PATH={moved}", cwd=tmp_path)
    run("cmake", "--build", "build", cwd=tmp_path)
    assert "is on the curve" in run(tmp_path / "build" / "field")


def test_a_cmake_build_runs_gen(tmp_path):
    run("cmake", "-S", EXAMPLES / "cmake", "-B", tmp_path, **WITH_MCLDSL)
    run("cmake", "--build", tmp_path)
    assert "is on the curve" in run(tmp_path / "field")


@pytest.mark.parametrize(
    ("target", "compiler", "flag", "features"),
    [
        ("x86_64", "gcc", "-fcf-protection", "IBT, SHSTK"),
        ("aarch64", "aarch64-linux-gnu-gcc", "-mbranch-protection=bti", "BTI"),
    ],
)
def test_the_program_keeps_its_control_flow_protection(tmp_path, target, compiler, flag, features):
    mcldsl.write(field_code("bn254-p", ops="mul").library, tmp_path, target=target)
    (tmp_path / "use.c").write_text('#include "fp.h"\nvoid square(fp_t *x) { fp_mul(x, x, x); }\n')
    run(compiler, flag, "-fPIC", "-shared", "-nostdlib", "-Wl,-z,text", "use.c", "libfp.a", cwd=tmp_path)
    assert f"feature: {features}" in run("readelf", "-n", tmp_path / "a.out")
    (stack,) = (
        line for line in run("readelf", "-lW", tmp_path / "a.out").splitlines() if "GNU_STACK" in line
    )
    assert " RW " in stack


@pytest.mark.journey
def test_go(tmp_path):
    shutil.copy(EXAMPLES / "go" / "main.go", tmp_path)
    run("go", "generate", "main.go", cwd=tmp_path, **WITH_MCLDSL)
    assert run("go", "run", "main.go", cwd=tmp_path) == f"1/7 = {pow(7, -1, BN254_R)}\n"


@pytest.mark.journey
def test_rust_with_the_elements_of_blst(tmp_path):
    shutil.copytree(EXAMPLES / "rust", tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("target"))
    assert "agree with blst" in run("cargo", "run", "--quiet", cwd=tmp_path, **WITH_MCLDSL)


def test_a_wheel_holds_a_library_that_needs_no_llvm(moved, tmp_path):
    tool("cc")
    for folder in ("a", "b"):
        assert main(["wheel", str(moved), "--package", "my_field", "-o", str(tmp_path / folder)]) == 0
    first, second = tmp_path.glob("?/my_field-1.0.0-py3-none-*.whl")
    assert first.read_bytes() == second.read_bytes()
    zipfile.ZipFile(first).extractall(tmp_path)
    script = (
        "import sys; from my_field import ffi, lib; x = ffi.new('fp_t *'); lib.fp_set_u64(x, 1)\n"
        "print(lib.FP_BITS, hex(x.limb[0]), 'llvmlite' in sys.modules)"
    )
    assert run(sys.executable, "-c", script, cwd=tmp_path).split() == ["381", "0x760900000002fffd", "False"]


@pytest.mark.parametrize(
    ("options", "compiler", "message"),
    [
        (["--package", "os"], "cc", "Python already uses it"),
        (["--package", "a\nb"], "cc", "it takes ASCII letters"),
        (["--package-version", "1\nName: x"], "cc", "is no version"),
        (["--name", "fr"], "cc", "it has fp"),
        ([], "no-such-cc", "needs a C compiler"),
    ],
)
def test_a_wheel_is_refused_with_the_cause(moved, tmp_path, monkeypatch, capsys, options, compiler, message):
    monkeypatch.setenv("CC", compiler)
    assert main(["wheel", str(moved), *options, "-o", str(tmp_path)]) == 2
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())
