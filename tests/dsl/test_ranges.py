"""What the ranges can prove, and what they must not."""

import itertools
import random

import pytest

from mcldsl import TraceError
from mcldsl.dsl import (
    Function,
    Imm,
    Int,
    Void,
    assume,
    ensure,
    interpret,
    loop,
    mul_wide,
    narrow,
    ret,
    select,
    trunc,
    zext,
)
from mcldsl.kernels import fp_add, fp_sub, mont

P = 2**64 - 59


def trace(body, *widths):
    args = [Int(bits) for bits in widths]
    with Function("f", Void, *args, private=True):
        return body(*args)


def test_a_select_refines_its_arms():
    def reduced(x, y):
        total = zext(assume(x, P), 128) + zext(assume(y, P), 128)
        less = total - P
        return select(total < P, total, less).range, select(trunc(less >> 64, 1), total, less).range

    assert trace(reduced, 64, 64) == ((0, P - 1), (0, P - 1))


@pytest.mark.parametrize("kernel", [fp_add, fp_sub, lambda x, y, p: mont(x, y, p, trunc(y, 64))])
def test_a_bound_may_be_a_run_time_modulus(kernel):
    def body(x, y, p):
        return ensure(kernel(assume(x, p), assume(y, p), p), below=p)

    assert trace(body, 256, 256, 256).op == "ensure"
    with pytest.raises(TraceError, match="cannot prove"):
        trace(lambda x, y, p: ensure(kernel(x, y, p), below=p), 256, 256, 256)


def test_karatsubas_middle_term_needs_its_identity():
    def middle(bits, a0, a1, b0, b1):
        a0, a1, b0, b1 = (zext(v, 192) for v in (a0, a1, b0, b1))
        term = (a0 + a1) * (b0 + b1) - a0 * b0 - a1 * b1
        assert term.range.lo < 0
        return narrow(term, bits)

    assert trace(lambda *args: middle(129, *args), 64, 64, 64, 64).range == (0, 2**129 - 1)
    with pytest.raises(TraceError, match="cannot prove"):
        trace(lambda *args: middle(128, *args), 64, 64, 64, 64)


def test_a_loops_invariant_is_proved():
    def halving(below):
        return lambda x: loop(9, lambda i, t: (t + zext(x, 64)) >> 1, Imm(0), below=below)

    assert trace(halving(256), 8).range == (0, 255)
    with pytest.raises(TraceError, match="cannot prove"):
        trace(halving(250), 8)


def test_a_product_has_the_range_of_its_factors():
    assert trace(lambda x, y: mul_wide(assume(x, 10), assume(y, 7, at_least=2)).range, 64, 64) == (0, 54)


def random_claim(rng):
    """A function of three tiny integers that ends in the tightest bound that the ranges will accept."""
    x, y, p = (Int(3) for _ in range(3))
    with Function("f", Int(8), x, y, p, private=True) as f:
        values = [zext(v, 8) for v in (assume(x, p), assume(y, p), p)]
        for _ in range(7):
            a, b, c = (rng.choice(values[-4:] if rng.randrange(2) else values) for _ in range(3))
            k = rng.randrange(1, 7)
            values.append(
                rng.choice(
                    [a + b, a - b, a * b, a >> k, a << k, a - (b >> k << k), a + rng.randrange(256)]
                    + [zext(trunc(a, k), 8), select(a < b, a, a - b), select(trunc(a >> k, 1), b, c - a)] * 2
                )
            )
        for below in (values[2], *(2**k for k in range(9))):
            try:
                ret(ensure(values[-1], below))
                break
            except TraceError:
                continue
    return f


@pytest.mark.parametrize("count", [80, pytest.param(5000, marks=pytest.mark.sweep)])
def test_whatever_is_proved_holds_for_every_input(count):
    """The interpreter raises if any value leaves its range."""
    proved = 0
    for seed in range(count):
        f = random_claim(random.Random(seed))
        proved += any(node.op == "ensure" for node in f.body)
        for p in (1, 4, 7):
            for x, y in itertools.product(range(p), repeat=2):
                interpret(f, x, y, p)
    assert proved > count // 20
