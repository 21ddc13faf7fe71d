"""With limbs of a few bits, the interpreter runs every operand, and so every carry, of every variant."""

import random
from dataclasses import replace

import pytest

from mcldsl.dsl import Buffer, interpret
from tests.support.fields import every_variant, layout_of

ORACLES = {
    "add": lambda x, y: x + y,
    "sub": lambda x, y: x - y,
    "mul": lambda x, y: x * y,
    "sqr": lambda x: x * x,
    "neg": lambda x: -x,
}


def check(p, limb, form, operands):
    layout = replace(layout_of(p, form), limb=limb)
    width = -(-p.bit_length() // limb) * limb
    factor = 2**width if form == "montgomery" else 1
    library, names = every_variant(layout, ORACLES)
    for operation, oracle in ORACLES.items():
        for name in names[operation]:
            for values in {pair[: oracle.__code__.co_argcount] for pair in operands}:
                z = Buffer(width)
                interpret(library.functions[name], z, *(Buffer(width, v * factor % p) for v in values))
                assert z.value == oracle(*values) * factor % p, (name, values)


QUICK = [(7, 2), (13, 2), (15, 2), (17, 2), (11, 3)]
SWEEP = [pytest.param(p, limb, marks=pytest.mark.sweep) for p in range(19, 66, 2) for limb in (2, 3)]


@pytest.mark.parametrize(("p", "limb"), QUICK + SWEEP)
@pytest.mark.parametrize("form", ["montgomery", "plain"])
def test_every_pair(p, limb, form):
    check(p, limb, form, [(x, y) for x in range(p) for y in range(p)])


@pytest.mark.parametrize("p", [2**36 - 5, 2**33 + 17])
def test_tiles_of_narrow_limbs(p):
    rng = random.Random(p)
    check(p, 2, "montgomery", [(p - 1, p - 1), *((rng.randrange(p), rng.randrange(p)) for _ in range(6))])
