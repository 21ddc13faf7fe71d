"""A header that would not compile is refused, and so is a manifest that was edited into nonsense."""

import copy
import functools
import json
import operator

import pytest

import mcldsl
from mcldsl import dsl
from mcldsl.api import field_code
from mcldsl.dsl import Function, Int, IntPtr, Library, Void
from tests.support.commands import run


def function(*args, result=Void):
    with Function("f", result, *args):
        dsl.ret(Void if result is Void else dsl.makeVar("table", 64, [1]))


INVALID = {
    "the name N has two meanings": lambda library: library.struct("s_t", "uint8_t", "N", 2),
    "which is not defined before it": lambda library: library.struct("s_t", "other_t", "limb", 2),
    "s_t cannot have the length 'N'": lambda library: library.struct("s_t", "uint8_t", "limb", "N"),
    "cannot be an array of void": lambda library: function(IntPtr(8, ctype="void", count=2)),
    "the name N_ has two meanings": lambda library: function(Int(8, name="N"), Int(8, name="N_")),
    "can have a count": lambda library: function(result=IntPtr(64, count=1)),
}


@pytest.mark.parametrize("message", INVALID)
def test_a_header_that_would_not_compile_is_refused(message, tmp_path):
    with Library("invalid") as library:
        library.define("N", 0)
        INVALID[message](library)
        with Function("g", Void):
            pass
    with pytest.raises(mcldsl.InputError, match=message):
        mcldsl.write(library, tmp_path)


def test_variables_named_like_macros_and_types_do_not_reach_the_header(tmp_path):
    with Library("names") as library:
        errno, SIZE_MAX, linux, source = Int(64), Int(64), Int(64), Int(64)
        with Function("f", Void, errno, SIZE_MAX, linux, source, dsl.Callback("source", name="draw")):
            pass
    mcldsl.write(library, tmp_path)
    for language in ("-xc", "-xc++"):
        run("gcc", "-include", "errno.h", "-Wall", "-Werror", "-fsyntax-only", language, tmp_path / "names.h")


def places(data, above=()):
    """The keys that lead to each value, through only the first item of a list."""
    inside = data.keys() if isinstance(data, dict) else [0] if isinstance(data, list) and data else []
    for key in inside:
        yield (*above, key)
        if key != "facts":
            yield from places(data[key], (*above, key))


@pytest.mark.parametrize("nonsense", [1.5, [[1]]], ids=repr)
def test_every_value_of_a_manifest_is_checked(nonsense, tmp_path):
    mcldsl.write(field_code("goldilocks", ops="add").library, tmp_path)
    good = json.loads((tmp_path / "fp.json").read_text())
    for *above, key in places(good):
        edited = copy.deepcopy(good)
        functools.reduce(operator.getitem, above, edited)[key] = nonsense
        (tmp_path / "fp.json").write_text(json.dumps(edited))
        with pytest.raises(mcldsl.InputError, match="cannot read the manifest"):
            mcldsl.load(tmp_path)
