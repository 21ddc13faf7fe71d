"""Random formulas, and an oracle that runs the same Python function on plain integers, with no tracing."""

import random
from types import SimpleNamespace

import gmpy2

from mcldsl.kernels import formula

from .operands import operand

SCALAR_BITS = 70


class Bit(int):
    def __and__(self, other):
        return Bit(int(self) & other)

    def __or__(self, other):
        return Bit(int(self) | other)

    def __xor__(self, other):
        return Bit(int(self) ^ other)

    def __invert__(self):
        return Bit(not self)


class Integer(int):
    def bit(self, i):
        return Bit(self >> i & 1)


def residues(p):
    class Residue:
        def __init__(self, value):
            self.value = int(value) % p

        def __int__(self):
            return self.value

        def __add__(self, other):
            return Residue(self.value + int(other))

        def __sub__(self, other):
            return Residue(self.value - int(other))

        def __rsub__(self, other):
            return Residue(other - self.value)

        def __mul__(self, other):
            return Residue(self.value * int(other))

        __radd__, __rmul__ = __add__, __mul__

        def __neg__(self):
            return Residue(-self.value)

        def __truediv__(self, other):
            return self * Residue(other).inverse()

        def __pow__(self, e):
            return Residue(gmpy2.powmod((self.inverse() if e < 0 else self).value, abs(e), p))

        def __eq__(self, other):
            return Bit(self.value == int(other) % p)

        def __ne__(self, other):
            return ~(self == other)

        def inverse(self):
            return Residue(gmpy2.invert(self.value, p) if gmpy2.gcd(self.value, p) == 1 else 0)

        def bit(self, i):
            return Bit(self.value >> i & 1)

    return Residue


def oracle_words(p):
    def loop(count, step, state):
        for i in range(count):
            state = step(i, state)
        return state

    residue = residues(p)
    return SimpleNamespace(
        p=p,
        element=residue,
        loop=loop,
        table=lambda values: [residue(value) for value in values],
        select=lambda c, x, y: x if c else y,
        kernel=lambda function, shape: function,
    )


def traced_words(p):
    return SimpleNamespace(
        p=p,
        loop=formula.loop,
        table=formula.table,
        select=formula.select,
        kernel=lambda function, shape: formula.trace(p, function, shape=shape),
    )


def random_function(words, seed, length=14, inverses=False):
    """f(a, b[3], k) -> (element, [3 elements]). Every value that it computes reaches a result."""
    p = words.p

    def condition(rng, pool, scalar, counters):
        x, y = rng.choice(pool), rng.choice(pool)
        i = sum(counter for counter, _ in counters)
        return rng.choice(
            [
                lambda: x == y,
                lambda: (x * y != 0) & ~(x - 1 == y),
                lambda: x.bit((3 * i + 1) % p.bit_length()) ^ (y == p - 1),
                lambda: x.bit(0) if scalar is None else scalar.bit(SCALAR_BITS - 1 - 7 * i) | (x == 1),
                lambda: i < 2 if counters else x != y,
            ]
        )()

    def value(rng, pool, scalar, counters):
        x, y, z, w = (rng.choice(pool[-5:] if rng.randrange(3) else pool) for _ in range(4))
        small, large = rng.choice([2, 3, -3, 4, 12, -16, 17, 121665]), rng.randrange(p)
        index = sum((j + 1) * counter for j, (counter, _) in enumerate(counters))
        entries = 1 + sum((j + 1) * (count - 1) for j, (_, count) in enumerate(counters))
        choices = [
            lambda: x + y,
            lambda: x - y,
            lambda: -x,
            lambda: large - x,
            lambda: x * y,
            lambda: (x + y) * (z - w),
            lambda: (x - y) ** 2 * -z,
            lambda: x * y - z * w,
            lambda: -(x + 1) * (y - z) - w * w * z + small * x * large,
            lambda: sum(a * b for a, b in zip(pool[-6:], pool, strict=False)),
            lambda: small * x - 2 * (y + z) + w + 5,
            lambda: (small * x + y) * z,
            lambda: sum(pool[-7:]) / 2,
            lambda: x ** rng.choice([0, 3, 5, 7, 2**9 + 1]),
            lambda: x + words.table([rng.randrange(p) for _ in range(entries)])[index],
            lambda: words.table([x, y, z])[(index - 1) % 3] + index // 3,
            lambda: words.select(condition(rng, pool, scalar, counters), x, y * z),
        ]
        return rng.choice(choices + [lambda: x / y, lambda: x**-3] * inverses)()

    def block(seed, pool, scalar, counters, length):
        rng, pool = random.Random(seed), list(pool)
        for _ in range(length):
            kind, inner = rng.randrange(12), rng.random()
            if kind == 0 and len(counters) < 2:
                pool += looped(rng, inner, pool, scalar, counters)
            elif kind == 1 and scalar is not None and not counters:
                callee = words.kernel(lambda xs, inner=inner: block(inner, xs, None, [], 8)[-2:], (3,))
                pool += callee(callee(pool[-3:]) + pool[:1])
            else:
                pool.append(value(rng, pool, scalar, counters))
        return [*pool, sum(pool[-length:-1:2]), sum(pool[-length + 1 : -1 : 2]) * pool[0]]

    def looped(rng, seed, pool, scalar, counters):
        count, order = rng.choice([1, 2, 4]), [rng.randrange(6) for _ in range(2)]

        def step(i, state):
            *elements, flag = state
            made = block(seed, pool[-2:] + elements, scalar, [*counters, (i, count)], 4)
            choices = [*elements, pool[0], *made[-2:]]
            chosen = words.select(flag, made[-1], made[-2])
            return [*(choices[k] for k in order), chosen, flag ^ (made[-3] != 0)]

        return words.loop(count, step, [*pool[-3:], pool[0] == pool[1]])[:3]

    def function(a, b, k):
        made = block(seed, [a, *b], k, [], length)
        return made[-1], [made[-2], made[-3], random.Random(seed).choice(made)]

    return function


def random_formula(p, seed, name="f", **options):
    function = random_function(traced_words(p), seed, **options)
    return formula.trace(p, function, shape=(None, 3), scalars={"k": SCALAR_BITS}, name=name)


def cases(p, seed, count, factor=1, **options):
    """Flat inputs of `random_formula`, each with its flat outputs by the oracle."""
    rng, words = random.Random(f"{p} {seed}"), oracle_words(p)
    function = random_function(words, seed, **options)
    top = (p - 1) * pow(factor, -1, p) % p
    rows = [[top] * 4, [0] * 4, *([operand(rng, p, factor) for _ in range(4)] for _ in range(count))]
    for row in rows[:count]:
        k = rng.getrandbits(SCALAR_BITS)
        a, *b = map(words.element, row)
        first, rest = function(a, b, Integer(k))
        yield [*row, k], [int(first), *map(int, rest)]
