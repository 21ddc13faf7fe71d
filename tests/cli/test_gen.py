"""`mcldsl gen`, `build` and `primes`."""

import os
import shutil
import subprocess
import sys

import pytest

import mcldsl
from mcldsl.cli import main
from mcldsl.primes import NAMED
from tests.support.commands import run
from tests.support.needs import ROOT, tool

QUICK = ["--ops", "add,mul"]
FILES = {"fp.h", "libfp.a", "fp.ll", "fp.json", "fp.pc", "fpConfig.cmake"}


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def command(*args, **environment):
    return subprocess.Popen([sys.executable, "-m", "mcldsl", *args], env=os.environ | environment)


def test_the_same_inputs_give_the_same_bytes(tmp_path):
    spellings = ["curve25519-p", "2**255 - 19"]
    runs = [
        command(
            "gen", text, "--ops", "mul,inv,mul_batch", "-o", tmp_path / str(i), PYTHONHASHSEED=str(i), PATH=""
        )
        for i, text in enumerate(spellings)
    ]
    assert [run.wait() for run in runs] == [0, 0]
    assert contents(tmp_path / "0") == contents(tmp_path / "1")
    assert contents(tmp_path / "0").keys() == FILES


def test_concurrent_runs_do_not_mix(tmp_path):
    runs = [command("gen", name, *QUICK, "-o", tmp_path) for name in ("bn254-p", "p384-p", "goldilocks")]
    assert [run.wait() for run in runs] == [0, 0, 0]
    assert contents(tmp_path).keys() == FILES
    assert f"FP_BITS {mcldsl.load(tmp_path).FP_BITS}\n" in (tmp_path / "fp.h").read_text()


def test_gen_prints_the_modulus_as_it_read_it(tmp_path, capsys):
    assert main(["gen", "(1<<127)-1", *QUICK, "-o", str(tmp_path), "--llc", tool("llc")]) == 0
    assert hex(2**127 - 1) in capsys.readouterr().out
    assert "(llc)" in (tmp_path / "fp.json").read_text()


@pytest.mark.parametrize(
    ("modulus", "form", "montgomery"),
    [
        ("2^96-17", "auto", 0),
        ("2^89-1", "auto", 1),
        ("2^128-2^40+1", "auto", 0),
        ("2^128-2^40-1", "auto", 1),
        ("2^96-17", "montgomery", 1),
        ("bn254-p", "plain", 0),
    ],
)
def test_the_rule_for_the_form(tmp_path, modulus, form, montgomery):
    assert (
        main(["gen", modulus, "--allow-composite", "--form", form, "--ops", "add", "-o", str(tmp_path)]) == 0
    )
    assert montgomery == mcldsl.load(tmp_path).FP_MONTGOMERY


@pytest.fixture(scope="module")
def earlier(tmp_path_factory):
    folder = tmp_path_factory.mktemp("earlier")
    assert main(["gen", "goldilocks", *QUICK, "-o", str(folder / "out")]) == 0
    version = 'case "$1" in --version) echo "LLVM version {}.0.0";; *) {};; esac'
    scripts = {
        "failing": version.format(18, "echo 'error: no luck' >&2; exit 3"),
        "silent": version.format(18, ":"),
        "ancient": version.format(9, ":"),
    }
    for name, text in scripts.items():
        (folder / name).write_text(f"#!/bin/sh\n{text}\n")
        (folder / name).chmod(0o755)
    (folder / "raises.py").write_text("x = 1\nx / 0\n")
    (folder / "syntax.py").write_text("def (\n")
    (folder / "empty.py").write_text("")
    (folder / "misuse.py").write_text(
        "from mcldsl.dsl import *\nwith Function('f', Void):\n  Imm(1, 8) + Imm(1, 9)\n"
    )
    (folder / "blocked" / "fp.json").mkdir(parents=True)
    return folder


GEN = "gen bn254-p --ops add"
BAD = {
    "gen 100": "is even",
    "gen 91": "is composite",
    "gen 1": "too small",
    "gen 2^9000+1": "8192",
    "gen bls12-318-p": "bls12-381-p",
    "gen 2^": "2^",
    "gen": "required: modulus",
    f"{GEN} --name 2fast": "no C identifier",
    f"{GEN} --name ../fp": "no C identifier",
    f"{GEN} --name size": "type of the C library",
    f"{GEN} --name fp_": "reserved",
    f"{GEN} --target vax": "target 'vax'",
    f"{GEN} --target x86_64-pc-plan9": "target 'x86_64-pc-plan9'",
    f"{GEN} --target arm64-apple-macos10.300": "target 'arm64-apple-macos10.300'",
    f"{GEN} --cpu hasswell": "unknown CPU 'hasswell'",
    f"{GEN} --cpu i386": "unknown CPU 'i386'",
    f"{GEN} --cpu haswell --target aarch64": "unknown CPU 'haswell' for aarch64",
    f"{GEN} --cpu native --target riscv64": "--cpu native means this",
    f"{GEN} --form barrett": "invalid choice",
    "gen bn254-p --ops add,mult": "unknown operation 'mult': try mul",
    "gen bn254-p --ops MUL": "unknown operation 'MUL': try mul",
    "gen 2^255 - 19": "unexpected argument '- 19'; quote a modulus",
    f"{GEN} mul": "commas between operations",
    f"{GEN} --out x": "unknown option '--out' (see `mcldsl gen --help`)",
    "gen raises.py": "to read that file, put @ first",
    f"{GEN} --name math": "error: the name 'math' cannot be used: it would hide a header",
    f"{GEN} --llc ./absent": "cannot run llc",
    f"{GEN} --llc ./failing": "failed with status 3: error: no luck",
    f"{GEN} --llc ./silent": "wrote no object",
    f"{GEN} --llc ./ancient": "from LLVM 9",
    f"{GEN} -o empty.py": "not a folder",
    f"{GEN} -o empty.py/below": "Not a directory",
    f"{GEN} -o blocked": "it is a folder",
    "build absent.py": "cannot read the script",
    "build raises.py": "raises.py:2: ZeroDivisionError",
    "build syntax.py": "syntax.py:1: SyntaxError",
    "build empty.py": "defines no library",
    "build misuse.py": "misuse.py:3: width mismatch",
    "frobnicate": "invalid choice",
}


@pytest.mark.parametrize("line", BAD)
def test_bad_input_gets_one_message_and_changes_nothing(earlier, tmp_path, monkeypatch, capfd, line):
    shutil.copytree(earlier, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    word, *rest = line.split()
    assert main([word, "-o", "out", *rest]) == 2
    (message,) = capfd.readouterr().err.splitlines()
    assert message.startswith("mcldsl: error: ") and BAD[line] in message
    assert contents(tmp_path / "out") == contents(earlier / "out")
    assert os.listdir(tmp_path / "blocked") == ["fp.json"]


def test_build_writes_every_library_of_a_script(tmp_path):
    shutil.copy(ROOT / "examples" / "mont_by_hand.py", tmp_path / "beside.py")
    script = (
        "import beside\nfrom mcldsl.dsl import *\nwith Library('b'), Function('b_f', Int(8)):\n  ret(7)\n"
    )
    (tmp_path / "two.py").write_text(script)
    assert main(["build", str(tmp_path / "two.py"), "-o", str(tmp_path)]) == 0
    assert mcldsl.load(tmp_path, name="b").b_f() == 7
    assert hasattr(mcldsl.load(tmp_path, name="by_hand"), "by_hand_mont")


def test_primes_lists_them_all(capsys):
    assert main(["primes"]) == 0
    rows = [line.split()[:2] for line in capsys.readouterr().out.splitlines()[1:]]
    assert rows == [[prime.name, str(prime.value.bit_length())] for prime in NAMED]
    assert main(["primes", "--values"]) == 0
    assert "goldilocks 0xffffffff00000001\n" in capsys.readouterr().out


def test_every_list_of_operations_counts(tmp_path):
    assert main(["gen", "goldilocks", "--ops", "add", "--ops", "sub,neg", "-o", str(tmp_path)]) == 0
    offered = {name for name in dir(mcldsl.load(tmp_path)) if name.startswith("fp_")}
    assert offered == {"fp_add", "fp_sub", "fp_neg", "fp_backend"}


@pytest.mark.parametrize("file", sorted(FILES))
def test_a_file_of_the_users_own_is_kept(tmp_path, capsys, file):
    (tmp_path / file).write_text("/* my wrapper around mcldsl */")
    assert main([*GEN.split(), "-o", str(tmp_path)]) == 2
    assert f"{file}' exists, and mcldsl did not write it" in capsys.readouterr().err
    assert contents(tmp_path) == {file: b"/* my wrapper around mcldsl */"}


def test_an_archive_that_lies_alone_is_replaced_only_if_it_is_ours(earlier, tmp_path):
    shutil.copy(earlier / "out" / "libfp.a", tmp_path)
    run("ar", "x", "libfp.a", cwd=tmp_path)
    (tmp_path / "own").mkdir()
    run("ar", "rcD", "own/libfp.a", "fp.o", cwd=tmp_path)
    assert main([*GEN.split(), "-o", str(tmp_path / "own")]) == 2
    assert main([*GEN.split(), "-o", str(tmp_path)]) == 0


@pytest.mark.parametrize("file", ["fp.h", "fp.json"])
def test_a_damaged_library_is_replaced(earlier, tmp_path, file):
    shutil.copytree(earlier / "out", tmp_path, dirs_exist_ok=True)
    (tmp_path / file).write_text("{")
    assert main([*GEN.split(), "-o", str(tmp_path)]) == 0
    assert mcldsl.load(tmp_path).FP_BITS == 254


def test_build_takes_a_script_that_writes_a_field_itself(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    script = "import mcldsl\nmcldsl.Field(101).library(ops='add').write('own', form='plain')\n"
    (tmp_path / "script.py").write_text(script)
    assert main(["build", "script.py", "-o", "out"]) == 0
    assert mcldsl.load("own").FP_MONTGOMERY == 0
    assert mcldsl.load("out").FP_BITS == 7


def test_a_script_that_changes_folder_does_not_move_the_output(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    (tmp_path / "elsewhere").mkdir()
    script = "import os, sys\nos.chdir('elsewhere')\ndel sys.path[0]\nfrom mcldsl.dsl import *\n"
    (tmp_path / "script.py").write_text(f"{script}with Library('b'), Function('b_f', Int(8)):\n  ret(7)\n")
    assert main(["build", "script.py", "-o", "out"]) == 0
    assert mcldsl.load(tmp_path / "out").b_f() == 7


@pytest.mark.parametrize(
    ("line", "status", "said"),
    [
        ("primes --values >&-", 0, ""),
        ("primes --values 1< read-only", 2, "mcldsl: error: [Errno 9] Bad file descriptor\n"),
        ("gen 7 --ops backend --no-audit -o \u00e9", 0, ""),
    ],
)
def test_output_that_cannot_be_printed_is_no_failed_check(tmp_path, line, status, said):
    (tmp_path / "read-only").touch()
    done = subprocess.run(
        ["/bin/sh", "-c", f'"$0" -m mcldsl {line}', sys.executable],
        cwd=tmp_path,
        env=os.environ | {"PYTHONIOENCODING": "ascii"},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (status, said)


def test_verify_does_not_pass_with_no_checks(earlier, capsys):
    assert main(["verify", str(earlier / "out"), "--checks", ""]) == 2
    assert "the list of checks is empty" in capsys.readouterr().err
