"""Inversion in the field (Z/Q)[x]/(x^P - x - 1), by Bernstein and Yang's divsteps.

f begins as the modulus and g as the operand, each with its coefficients reversed. A step cancels the constant
term of g against that of f and divides g by x; before that they change places if g's term is not 0 and
delta > 0. After 2P - 1 steps f is a constant. v and r take the same steps, and so record the inverse.

The new g has only its sign to lose by the exchange, and r loses the same sign. So the exchange reaches only
f and v, and the products need not wait for it.
"""

from typing import NamedTuple

from mcldsl.dsl import (
    Imm,
    Value,
    alloca,
    ashr,
    getelementptr,
    icmp,
    load,
    loadN,
    loadVec,
    loop,
    makeVar,
    select,
    sext,
    splat,
    storeN,
    trunc,
    zext,
)

from . import HALF_Q, P, Q
from .arithmetic import blend, high_product, negative
from .arrays import each_reversed, fill, lanes_down, lanes_up, repeated
from .paths import Path, reads, vectorised, writes

STEPS = 2 * P - 1
ROOM = 768  # for the P + 1 coefficients of the modulus, in whole vectors


class _Factor(NamedTuple):
    """A centred residue, and its share of Q in units of 2^-16, wrong by at most 0.51 of a unit.

    x * value - high_product(x, share) * Q then lies between -0.04 Q and 1.04 Q for |x| <= 5000. The difference
    of two such products is within 1.08 Q < 5000 of 0, which is so a bound on every coefficient here.
    """

    value: Value
    share: Value

    @staticmethod
    def of(x: Value) -> "_Factor":
        """For a signed 64-bit x that is below 2^24 in size."""
        share = ashr(x * round(2**48 / Q) + 2**31, 32)
        return _Factor(trunc(x - ashr(share + 2**15, 16) * Q, 16), trunc(share, 16))

    def spread(self, lanes: int) -> "_Factor":
        return _Factor(splat(self.value, lanes), splat(self.share, lanes))


@vectorised(writes(16), reads(8))
def invert_thrice(path: Path, inverse: Value, small: Value) -> None:
    """inverse = 1 / (3 * small), centred."""
    lanes = path.lanes(16)
    polynomials = alloca(16, 4 * ROOM)
    f, g, v, r = (getelementptr(polynomials, i * ROOM) for i in range(4))
    fill(polynomials, 4 * ROOM, lanes, 0)
    for array, i, coefficient in ((f, 0, 1), (f, P - 1, -1), (f, P, -1), (r, 0, pow(3, -1, Q))):
        storeN(Imm(coefficient, 16), array, i)
    each_reversed(g, small, P, lanes, lambda c: sext(c, 16))

    # A table, unlike a minimum made of masks, shows the audit how far the loops can reach.
    counts = makeVar("vectors_for", 8, [-(-min(n, ROOM) // lanes) for n in range(STEPS + 2)])

    def vectors(coefficients: Value) -> Value:
        return zext(loadN(counts, 1, coefficients), 64)

    def step(n: Value, delta: Value) -> Value:
        f0, g0 = (_Factor.of(sext(load(array), 64)) for array in (f, g))
        exchange = icmp("sgt", delta, 0) & (g0.value != 0)
        mask, f0, g0 = splat(sext(exchange, 16), lanes), f0.spread(lanes), g0.spread(lanes)

        def combine(first: Value, second: Value, i: Value) -> tuple[Value, Value]:
            x, y = loadVec(first, lanes, i * lanes), loadVec(second, lanes, i * lanes)
            quotient = high_product(y, f0.share) - high_product(x, g0.share)
            return blend(mask, y, x), y * f0.value - x * g0.value - quotient * Q

        def lower(j: Value, above: Value) -> Value:
            i = reach - 1 - j
            new_f, new_g = combine(f, g, i)
            storeN(new_f, f, i * lanes)
            storeN(lanes_down(new_g, above), g, i * lanes)
            return new_g

        def higher(i: Value, below: Value) -> Value:
            new_v, new_r = combine(v, r, i)
            storeN(lanes_up(new_v, below), v, i * lanes)
            storeN(new_r, r, i * lanes)
            return new_v

        # Only as many coefficients of f and g matter as there are steps left, and v grows by one in a step.
        reach = vectors(STEPS - n)
        loop(reach, lower, repeated(0, lanes, 16))
        loop(vectors(n + 2), higher, repeated(0, lanes, 16))
        return select(exchange, -delta, delta) + 1

    loop(STEPS, step, Imm(1))
    scale = _reciprocal(sext(load(f), 64)).spread(lanes)

    def scaled(x: Value) -> Value:
        product = x * scale.value - high_product(x, scale.share) * Q
        return product - (negative(HALF_Q - product) & Q)

    each_reversed(inverse, getelementptr(v, 1), P, lanes, scaled)


def _reciprocal(x: Value) -> _Factor:
    """x^(Q - 2)."""
    base = power = _Factor.of(x)
    for bit in f"{Q - 2:b}"[1:]:
        for other in (power, base)[: 1 + int(bit)]:
            power = _Factor.of(sext(power.value, 64) * sext(other.value, 64))
    return power
