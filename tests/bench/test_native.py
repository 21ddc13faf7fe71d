"""The native loops and their answer checks, on small programs with known results."""

import pytest

from bench import building, native
from tests.support.needs import tool

P = 2**61 - 1
SOURCE = """
#include <stdint.h>
#define P ((1ull << 61) - 1)
#define OP(name, value) void name(uint64_t *z, uint64_t *x, uint64_t *y) { *z = value; }
OP(good, (*x + *y) % P)
OP(unreduced, (*x + *y) % P + P)
OP(wrong, (*x + *y + 1) % P)
OP(wrong_in_place, (*z = *y, (*x + *z) % P))
"""


@pytest.fixture(scope="module")
def adders(tmp_path_factory):
    tool("cc")
    folder = tmp_path_factory.mktemp("bench")
    (folder / "adders.c").write_text(SOURCE)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(building, "OUTPUT", folder)
        library = building.shared_object("adders", [folder / "adders.c"])
        yield native.open_library(library, "void good(), unreduced(), wrong(), wrong_in_place();")


@pytest.mark.parametrize("loop", ["throughput", "latency", "shuffled"])
@pytest.mark.parametrize("name", ["good", "unreduced", "wrong", "wrong_in_place"])
def test_each_loop_passes_only_right_answers(adders, loop, name):
    codec = native.limb_codec(P, montgomery=True)
    operation = native.Operation(name, "add", getattr(adders, name), codec)
    contender = native.contender(operation, loop, native.random_operands(P, "add"))
    contender.run(1001)
    assert contender.check() == (name == "good" or (name == "wrong_in_place" and loop != "latency"))
