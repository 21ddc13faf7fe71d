"""Toom-Cook plans. The interpolation is the inverse of the evaluation, worked out from the points."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass, field
from fractions import Fraction

from mcldsl.errors import InputError

from .plan import Plan, Schoolbook, Split
from .terms import Terms, combination, joined


@dataclass(frozen=True)
class Toom(Split):
    """2k - 1 products for k pieces: at the 2k - 2 `points`, by default 0, 1, -1, 2, ..., and at infinity."""

    pieces: int = 3
    inner: Plan = field(default_factory=Schoolbook)
    points: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        count = 2 * self.pieces - 2
        points = tuple(map(operator.index, self.points))
        points = points or tuple((i + 1) // 2 * (1 if i % 2 else -1) for i in range(count))
        if len(points) != count or len(set(points)) != count:
            raise InputError(f"Toom-{self.pieces} needs {count} different points besides infinity: {points}")
        object.__setattr__(self, "points", points)

    def check(self, modulus: int) -> None:
        for i, x in enumerate(self.points):
            for y in self.points[:i]:
                if (shared := math.gcd(x - y, modulus)) > 1:
                    raise InputError(
                        f"Toom-{self.pieces} would divide by {abs(x - y)}, the distance between its points "
                        f"{y} and {x}, which is no unit mod {modulus}: they share the factor {shared}"
                    )
        super().check(modulus)

    def _evaluate(self, blocks: Sequence[Terms]) -> list[Terms]:
        @functools.cache
        def half(x: int, parity: int) -> Terms:
            return combination([x**i * (i % 2 == parity) for i in range(self.pieces)], blocks)

        values = [half(x, 0) + half(x, 1) if x >= 0 else half(-x, 0) - half(-x, 1) for x in self.points]
        return [*values, blocks[-1]]

    def _interpolate(self, products: Sequence[Terms], places: int) -> Terms:
        arithmetic, q = products[0].arithmetic, products[0].arithmetic.modulus
        if q is not None:
            self.check(q)
        values = list(products)
        for i, j in _opposites(self.points):
            values[i], values[j] = values[i] + values[j], values[i] - values[j]
        blocks = []
        for row in _interpolation(self.points):
            divisor = math.lcm(*(entry.denominator for entry in row))
            factors = [int(entry * divisor) for entry in row]
            if q is not None and divisor > 1:
                factors, divisor = [(f * pow(divisor, -1, q) + q // 2) % q - q // 2 for f in factors], 1
            block = combination(factors, values)
            if divisor > 1:
                block = Terms(
                    arithmetic, {i: (1, arithmetic.divide(x, divisor)) for i, (_, x) in block.at.items()}
                )
            blocks.append(block)
        return joined(blocks, places)


def _opposites(points: Sequence[int]) -> list[tuple[int, int]]:
    """The positions of x and -x. Their sum and difference each see only half of the coefficients."""
    return [(i, points.index(-x)) for i, x in enumerate(points) if x > 0 and -x in points]


@functools.cache
def _interpolation(points: tuple[int, ...]) -> list[list[Fraction]]:
    """Row i gives block i of the product, from its values with opposite ones added and subtracted."""
    size = len(points) + 1
    columns = [[*_with_roots([y for y in points if y != x], at=x), Fraction(0)] for x in points]
    columns.append(_with_roots(points))
    for i, j in _opposites(points):
        pairs = list(zip(columns[i], columns[j], strict=True))
        columns[i], columns[j] = [(u + v) / 2 for u, v in pairs], [(u - v) / 2 for u, v in pairs]
    return [[column[i] for column in columns] for i in range(size)]


def _with_roots(roots: Sequence[int], at: int | None = None) -> list[Fraction]:
    """The polynomial with these roots: monic, or else Lagrange's, which is 1 at `at`."""
    coefficients = [Fraction(1)]
    for root in roots:
        scale = 1 if at is None else at - root
        pairs = zip([Fraction(0), *coefficients], [*coefficients, Fraction(0)], strict=True)
        coefficients = [(lower - root * own) / scale for lower, own in pairs]
    return coefficients
