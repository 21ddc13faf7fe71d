import itertools
import math
import random
from fractions import Fraction

import gmpy2
import numpy as np
import pytest

import mcldsl
from mcldsl.dsl import Buffer, Function, IntPtr, Void, assume, doubles, interpret, loadVec, storeN
from mcldsl.errors import InputError, TraceError
from mcldsl.kernels.plans import (
    Arithmetic,
    Karatsuba,
    ReducedRefined,
    Refined,
    Schoolbook,
    Toom,
    Widening,
    levels,
    traced_counts,
)

PLANS = [
    Schoolbook(),
    Schoolbook(prescaled=True),
    *(levels(step, depth) for step in (Karatsuba, Refined, ReducedRefined) for depth in (1, 2, 5)),
    *(Karatsuba(pieces=k) for k in range(3, 7)),
    *(Toom(k) for k in range(2, 7)),
    Toom(3, Refined(), points=(2, -1, 5, 1)),
    Refined(Toom(4, Karatsuba(pieces=3))),
]


def kronecker(a, b):
    """The product of polynomials, by one product of GMP's integers."""
    base = gmpy2.mpz(1) << 256
    rest = math.prod(sum(x * base**i for i, x in enumerate(operand)) for operand in (a, b))
    digits = []
    for _ in range(len(a) + len(b) - 1):
        digits.append(int((rest + base // 2) % base - base // 2))
        rest = (rest - digits[-1]) // base
    return digits


def extremes(rng, n, most):
    return [rng.choice((most, -most, rng.randint(-most, most))) for _ in range(n)]


@pytest.mark.parametrize("plan", PLANS, ids=repr)
def test_every_size_even_or_not(plan):
    rng = random.Random(1)
    for m, n in [*itertools.product(range(1, 9), repeat=2), (13, 13), (16, 16), (31, 17), (5, 40), (37, 37)]:
        a, b = extremes(rng, m, 2**64), extremes(rng, n, 2**64)
        full = kronecker(a, b)
        assert plan.product(a, b) == full
        assert plan.product(a, a) == kronecker(a, a)
        for c in (17, -1, 1) if m == n else ():
            assert plan.wrapped_product(a, b, c) == [full[i] + c * [*full, 0][n + i] for i in range(n)]


def test_coefficients_that_divide_as_a_field():
    a, b = [Fraction(i + 1, 7) for i in range(9)], [Fraction(3, i + 2) for i in range(9)]
    assert Toom(4).product(a, b) == Schoolbook().product(a, b)


@pytest.mark.parametrize("dtype", [np.int64, object])
def test_arrays_of_integers_are_divided_exactly(dtype):
    a = [2**27 + 1, 2**27 + 3, 2**27 + 7]
    arrays = [np.array([x], dtype) for x in a]
    assert [int(x) for (x,) in Toom(3).product(arrays, arrays)] == kronecker(a, a)


def test_a_formula_divides_only_by_units():
    def square(p):
        kernel = mcldsl.Ring(p).kernel(shape=(3,))(lambda s: Toom(3).product(list(s), list(s)))
        return list(map(int, kernel([1, 1, 0])))

    assert square(35) == [1, 2, 1, 0, 0]
    with pytest.raises(InputError, match="no unit mod 15"):
        square(15)


def test_doubles_need_a_modulus_to_be_divided_by_three():
    with (
        pytest.raises(InputError, match="cannot divide doubles by 6"),
        Function("f", Void, x := doubles.Pointer()),
    ):
        a = [doubles.load(x, 2, 2 * i, below=100) for i in range(3)]
        Toom(3).product(a, a)


def test_the_published_plan_mod_4591():
    rng, plan = random.Random(2), Toom(6, levels(Refined, 5))
    assert plan.points == (0, 1, -1, 2, -2, 3, -3, 4, -4, 5)
    a, b = extremes(rng, 768, 2295), extremes(rng, 768, 2295)
    assert [x % 4591 for x in plan.product(a, b, Arithmetic(4591))] == [x % 4591 for x in kronecker(a, b)]


@pytest.mark.parametrize("plan", [Karatsuba(pieces=3), Refined(), Toom(4)], ids=repr)
def test_the_halves_of_a_level(plan):
    a, b = list(range(1, 24)), list(range(50, 27, -1))
    products = [kronecker(x, y) for x, y in zip(plan.evaluate(a), plan.evaluate(b), strict=True)]
    assert plan.interpolate(products, -(-23 // plan.pieces)) == kronecker(a, b)


@pytest.mark.parametrize(
    ("plan", "q", "reason"),
    [(Toom(3), 2048, "divide by 2"), (Refined(Toom(3)), 3, "divide by 3"), (Toom(6), 7 * 4591, "factor 7")],
)
def test_a_division_by_a_non_unit_is_refused(plan, q, reason):
    with pytest.raises(InputError, match=reason):
        plan.check(q)
    with pytest.raises(InputError, match=reason):
        plan.product([1] * 12, [2] * 12, Arithmetic(q))


@pytest.mark.parametrize(
    "bad",
    [
        lambda: Toom(3, points=(0, 1, 1, 2)),
        lambda: Toom(1),
        lambda: Karatsuba(3),
        lambda: Refined(Refined),
        lambda: levels(Toom, 2),
        lambda: Karatsuba(pieces=1),
        lambda: Refined().product([], [1]),
        lambda: Refined().wrapped_product([1, 2], [1], 3),
        lambda: Toom(4).evaluate([1] * 5),
    ],
)
def test_bad_plans_and_operands(bad):
    with pytest.raises(InputError):
        bad()


def on_lanes(plan, n, most):
    z, x, y = IntPtr(64), IntPtr(32), IntPtr(32)
    with Function("product", Void, z, x, y) as function:
        a, b = ([assume(loadVec(p, 2, 2 * i), most + 1, -most) for i in range(n)] for p in (x, y))
        for i, column in enumerate(plan.product(a, b, Widening(64, signed=True))):
            storeN(column, z, 2 * i)
    return function


@pytest.mark.parametrize("plan", [levels(Refined, 2), Karatsuba(pieces=5), Toom(3), Toom(5)], ids=repr)
def test_on_traced_lanes(plan):
    rng, n, most = random.Random(3), 10, 4095

    def packed(lanes, bits):
        values = itertools.chain(*zip(*lanes, strict=True))
        return sum(value % 2**bits << bits * i for i, value in enumerate(values))

    a, b = ([[most] * n, extremes(rng, n, most)] for _ in range(2))
    z = Buffer(128 * (2 * n - 1))
    interpret(on_lanes(plan, n, most), z, *(Buffer(64 * n, packed(lanes, 32)) for lanes in (a, b)))
    assert z.value == packed(map(kronecker, a, b), 64)


def test_operand_sums_that_could_wrap_are_refused():
    with pytest.raises(TraceError, match="cannot prove"):
        on_lanes(levels(Refined, 3), 8, 2**29)


# Chuengsatiansup, "Optimizing multiplications with vector instructions": 16 limbs, at levels 0 to 3.
MULTIPLIES, NARROW_ADDS = (256, 192, 144, 108), (0, 16, 40, 76)
PUBLISHED = {
    Karatsuba: ((15, 59, 119, 191), (264, 226, 214, 223)),
    Refined: ((15, 52, 103, 166), (264, 222, 206, 210)),
    ReducedRefined: ((15, 45, 96, 159), (264, 219, 202, 207)),
}


@pytest.mark.parametrize("depth", range(4))
@pytest.mark.parametrize("form", PUBLISHED)
def test_the_published_table(form, depth):
    counts = traced_counts(levels(form, depth), 16, wrap=17)
    in_columns = 3**depth * ((16 >> depth) - 1) ** 2  # the only adds that the table takes to be fused
    wide_adds = counts.adds[64] - in_columns
    assert (counts.multiplies, counts.adds[32]) == (MULTIPLIES[depth], NARROW_ADDS[depth])
    assert wide_adds == PUBLISHED[form][0][depth]
    assert math.ceil(counts.multiplies + wide_adds / 2 + counts.adds[32] / 4) == PUBLISHED[form][1][depth]
    # The table leaves out the products by 17, and the adds that can fuse with a column of one product.
    assert counts.scalings == 15
    assert counts.fusable > in_columns
