"""Random programs agree with Python in the interpreter and on every path, and leak nothing."""

import functools
import random

import pytest

from mcldsl.dsl import Library
from mcldsl.verify.gate import audit_library
from tests.support import paths
from tests.support.operands import number
from tests.support.programs import Program
from tests.support.runners import Interpreter


@functools.cache
def programs(seed, count):
    with Library("random") as library:
        made = [Program(f"program{i}", random.Random(f"{seed} {i}")) for i in range(count)]
    return library, made


def check(runner, made):
    calls = [call for program in made for call in program.calls()]
    runner.run(calls)
    expected = [value for program in made for value in program.expected]
    wrong = {name for (name, args), value in zip(calls, expected, strict=True) if number(args[0]) != value}
    assert not wrong


def test_the_interpreter_and_the_ranges_agree_with_python():
    library, made = programs("interpreted", 80)
    check(Interpreter(library), made)


def check_compiled(path, library, made):
    built = path.build(library)
    check(path.runner_of(built), made)
    assert audit_library(built.manifest.interface, [built.object]).findings == ()


@pytest.mark.parametrize("path", [paths.DISPATCH, *paths.PINNED, *paths.WITH_LLC], ids=str)
def test_compiled_code_agrees_with_python(path):
    check_compiled(path, *programs(path.name, 4 if path.target == "x86_64" and not path.cpu else 8))


@pytest.mark.sweep
@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("path", [paths.DISPATCH, *paths.PINNED, *paths.WITH_LLC], ids=str)
def test_many_more_programs(path, seed):
    check_compiled(path, *programs(f"{path} {seed}", 40))
