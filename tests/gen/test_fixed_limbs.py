"""The library whose modulus comes at run time."""

import functools
import random

import gmpy2
import pytest

from mcldsl.dsl import Library
from mcldsl.toolchain.script import libraries_in
from tests.support import paths
from tests.support.needs import ROOT
from tests.support.operands import limbs, number, pairs, runs_of_bits

SIZES = [*range(1, 17), 24, 32, 48, 64]


@functools.cache
def library():
    return libraries_in(ROOT / "gen" / "fixed_limbs.py")[0]


def cases(n):
    """(function, arguments, result), for moduli with no spare bit, one, and many."""
    rng, r = random.Random(n), 2 ** (64 * n)
    for p in (
        r - 1,
        rng.randrange(r // 2, r) | 1,
        r // 2 - 1,
        r // 2**64 + 2 + (n > 1),
        runs_of_bits(rng, 64 * n) | 3,
    ):
        ip, unscale = -gmpy2.invert(p, 2**64) % 2**64, gmpy2.invert(r, p)
        for x, y in pairs(p, count=6):
            for name, result in (("fp_add", x + y), ("fp_sub", x - y), ("mont", x * y * unscale)):
                a, b = limbs(x, n), limbs(y, n)
                args = [rng.choice([a, b, limbs(0, n)]), a, b, limbs(p, n), *([int(ip)] * (name == "mont"))]
                yield f"mcldsl_{name}{n}", args, gmpy2.f_mod(result, p)
    for x, y in [(r - 1, 2**64 - 1), (0, 5), (runs_of_bits(rng, 64 * n), runs_of_bits(rng, 64))]:
        in_place = limbs(x, n + 1)
        yield f"mcldsl_mulUnit{n}", [limbs(1, n + 1), limbs(x, n), y], x * y
        yield f"mcldsl_mulUnit{n}", [in_place, in_place, y], x * y


FEW = [1, 2, 6, 9, 24]
QUICK = [(paths.X86[2], SIZES), *((path, FEW) for path in (*paths.X86[:2], *paths.FOREIGN))]


@pytest.mark.parametrize(
    ("path", "sizes"),
    QUICK + [pytest.param(path, SIZES, marks=pytest.mark.sweep) for path in paths.ALL],
    ids=str,
)
def test_against_gmpy2(path, sizes):
    made = [case for n in sizes for case in cases(n)]
    part = Library("mcldsl")
    for name in sorted({name for name, _, _ in made}):
        part.export(library().functions[name])
    path.runner(part).run([(name, args) for name, args, _ in made])
    assert not {name for name, args, result in made if number(args[0]) != result}
