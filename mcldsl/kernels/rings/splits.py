"""A level of Toom, or none, above levels of refined Karatsuba, above a small schoolbook.

The upper levels have consecutive coefficients in the lanes. Once they have made enough products to fill the
lanes, those are transposed, and each lane goes on with a product of its own. For 761 coefficients, Toom-6
gives the published plan: pieces of 128, five levels of Karatsuba, and a 4 x 4 schoolbook.
"""

from __future__ import annotations

from mcldsl.dsl import doubles, loadN, makeVar
from mcldsl.kernels.plans import Refined, Split, Toom, levels

from .floating import MOST_LANES, Floating, Lazy, room
from .method import Task
from .shuffles import transposed
from .vectors import Offset, Slab, log2, repeat, rounded_up

_LEAVES = (3, 4, 5)
_UNROLLED_LEVELS = 2
_MOST_IN_LANES = 256  # coefficients; each level there nests a loop, and the audit follows only so many
_KARATSUBA = Refined()


class Splits(Floating):
    def __init__(self, task: Task, toom: Toom | None) -> None:
        self.toom, pieces = toom, toom.pieces if toom else 1
        sizes = ((leaf << depth, leaf) for leaf in _LEAVES for depth in range(task.n.bit_length() + 3))
        size, self.leaf = min(s for s in sizes if s[0] * pieces >= task.n and s[0] % MOST_LANES == 0)
        super().__init__(task, size * pieces)

    def _multiply(self, lanes: int, p: int, factors: Slab, product: Slab) -> None:
        _Levels(p, lanes, self.leaf).across(self.toom, factors, product, 1, self.padded)


class _Levels:
    """A product of factors of `size` coefficients has twice that many, the last of them zero."""

    def __init__(self, p: int, lanes: int, leaf: int) -> None:
        self.p, self.lanes, self.leaf = p, lanes, leaf

    def across(self, toom: Toom | None, factors: Slab, products: Slab, count: int, size: int) -> None:
        """`count` products. All the left factors come first, and then all the right ones."""
        fills_lanes = 10 * count >= 9 * rounded_up(count, self.lanes) and size <= _MOST_IN_LANES
        if not toom and (fills_lanes or size // 2 % self.lanes or size == self.leaf):
            self._transposed(factors, products, count, size)
            return
        split = toom or _KARATSUBA
        block, parts = size // split.pieces, count * (2 * split.pieces - 1)
        values, results = room(2 * parts * block), room(2 * parts * block)
        self._evaluate(split, factors, values, 2 * count, block)
        self.across(None, values, results, parts, block)
        self._interpolate(split, results, products, count, block)

    def _transposed(self, factors: Slab, products: Slab, count: int, size: int) -> None:
        lanes = self.lanes
        both, result = room(2 * size * lanes), room(2 * size * lanes)

        def batch(first: Offset, rows: int) -> None:
            turned, multiplied = both.rewritten(), result.rewritten()

            def gather(side: Offset, i: Offset) -> None:
                lazy, start = Lazy(self.p, lanes), (side * count + first) * size + i * lanes
                vectors = [lazy.factor(lazy.load(factors, start + row * size)) for row in range(rows)]
                vectors += [doubles.constant(0, lanes)] * (lanes - rows)
                for j, vector in enumerate(transposed(vectors)):
                    turned.store(vector, (side * size + i * lanes + j) * lanes)

            def scatter(i: Offset) -> None:
                lazy, start = Lazy(self.p, lanes), first * 2 * size + i * lanes
                vectors = transposed([multiplied.load(lanes, (i * lanes + j) * lanes) for j in range(lanes)])
                for row in range(rows):
                    lazy.store(vectors[row], products, start + row * 2 * size)

            repeat(2, lambda side: repeat(size // lanes, lambda i: gather(side, i)))
            self._in_lanes(turned, turned.after(size * lanes), multiplied, size)
            repeat(2 * size // lanes, scatter)

        if count < lanes:
            batch(0, count)
        else:  # the last batch ends at the last row, and so may form some products a second time
            batches = -(-count // lanes)
            firsts = [min(i * lanes, count - lanes) for i in range(batches)]
            repeat(batches, lambda i: batch(_looked_up(firsts, i), lanes))

    def _in_lanes(self, a: Slab, b: Slab, product: Slab, size: int) -> None:
        lanes, depth = self.lanes, log2(size // self.leaf)
        if depth <= _UNROLLED_LEVELS:
            x, y = ([side.load(lanes, i * lanes) for i in range(size)] for side in (a, b))
            coefficients = levels(Refined, depth).product(x, y, Lazy(self.p, lanes))
            for i, coefficient in enumerate([*coefficients, doubles.constant(0, lanes)]):
                product.store(coefficient, i * lanes)
            return
        block = size // 2 * lanes
        left, right, results = room(3 * block), room(3 * block), room(6 * block)
        self._evaluate(_KARATSUBA, a, left, 1, block)
        self._evaluate(_KARATSUBA, b, right, 1, block)

        def part(i: Offset) -> None:
            at = i * block
            self._in_lanes(left.after(at), right.after(at), results.after(2 * at), size // 2)

        repeat(3, part)
        self._interpolate(_KARATSUBA, results, product, 1, block)

    def _evaluate(self, split: Split, source: Slab, target: Slab, count: int, block: int) -> None:
        def step(row: Offset, i: Offset) -> None:
            lazy, at = Lazy(self.p, self.lanes), i * self.lanes
            start = row * (split.pieces * block) + at
            pieces = [lazy.load(source, start + j * block) for j in range(split.pieces)]
            values = split.evaluate(pieces, lazy)
            start = row * (len(values) * block) + at
            for j, (value,) in enumerate(values):
                target.store(lazy.factor(value), start + j * block)

        repeat(count, lambda row: repeat(block // self.lanes, lambda i: step(row, i)))

    def _interpolate(self, split: Split, source: Slab, target: Slab, count: int, block: int) -> None:
        """To the plan, a product is two coefficients: one from its lower half, and one from its upper."""
        parts = 2 * split.pieces - 1

        def step(row: Offset, i: Offset) -> None:
            lazy, at = Lazy(self.p, self.lanes), i * self.lanes
            start = row * (2 * parts * block) + at
            halves = [[lazy.load(source, start + (2 * j + k) * block) for k in (0, 1)] for j in range(parts)]
            start = row * (2 * split.pieces * block) + at
            for j, value in enumerate(split.interpolate(halves, 1, lazy)):
                lazy.store(value, target, start + j * block)

        repeat(count, lambda row: repeat(block // self.lanes, lambda i: step(row, i)))


def _looked_up(values: list[int], i: Offset) -> Offset:
    return values[i] if isinstance(i, int) else loadN(makeVar("rows", 64, values), 1, i)
