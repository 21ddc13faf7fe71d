"""Polynomials whose zeros and signs are known while tracing, so that neither costs an operation."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from .arithmetic import Arithmetic


@dataclass(frozen=True, eq=False)
class Terms:
    """`at` maps each place that is not zero to a sign and a coefficient."""

    arithmetic: Arithmetic
    at: dict[int, tuple[int, Any]]

    @staticmethod
    def of(arithmetic: Arithmetic, coefficients: Sequence[Any]) -> Terms:
        return Terms(arithmetic, {i: (1, x) for i, x in enumerate(coefficients)})

    def coefficients(self, count: int | None = None) -> list[Any]:
        places = range(len(self.at) if count is None else count)
        return [
            x if sign > 0 else self.arithmetic.scale(x, -1) for sign, x in map(self.at.__getitem__, places)
        ]

    def __neg__(self) -> Terms:
        return Terms(self.arithmetic, {i: (-sign, x) for i, (sign, x) in self.at.items()})

    def __add__(self, other: Terms) -> Terms:
        add, sub, total = self.arithmetic.add, self.arithmetic.sub, dict(self.at)
        for i, (sign, y) in other.at.items():
            if i not in total:
                total[i] = (sign, y)
                continue
            own, x = total[i]
            total[i] = (sign, add(x, y)) if own == sign else (1, sub(x, y) if own > 0 else sub(y, x))
        return Terms(self.arithmetic, total)

    def __sub__(self, other: Terms) -> Terms:
        return self + -other

    def __lshift__(self, places: int) -> Terms:
        moved = self.arithmetic.moved
        return Terms(self.arithmetic, {i + places: (s, moved(x, places)) for i, (s, x) in self.at.items()})

    def cut(self, places: int) -> tuple[Terms, Terms]:
        """low and high, with self = low + (high << places)."""
        low = {i: term for i, term in self.at.items() if i < places}
        high = {i: term for i, term in self.at.items() if i >= places}
        return Terms(self.arithmetic, low), Terms(self.arithmetic, high) << -places

    def wrapped(self, places: int, c: int) -> Terms:
        """The remainder mod t^places - c, for fewer than twice that many places."""
        low, high = self.cut(places)
        scaled = {i: (s, self.arithmetic.scale(x, abs(c))) for i, (s, x) in high.at.items() if c}
        return low + Terms(self.arithmetic, scaled) if c > 0 else low - Terms(self.arithmetic, scaled)


def combination(factors: Sequence[int], polynomials: Sequence[Terms]) -> Terms:
    """The sum of the polynomials, each times its factor."""
    arithmetic = polynomials[0].arithmetic
    gathered: dict[int, list[tuple[int, Any]]] = {}
    for factor, polynomial in zip(factors, polynomials, strict=True):
        for i, (sign, x) in polynomial.at.items() if factor else ():
            gathered.setdefault(i, []).append((sign * factor, x))
    return Terms(arithmetic, {i: (1, arithmetic.combine(terms)) for i, terms in gathered.items()})


def joined(blocks: Sequence[Terms], places: int) -> Terms:
    """The sum of block i moved up i times `places`."""
    total = blocks[-1]
    for block in reversed(blocks[:-1]):
        total = block + (total << places)
    return total
