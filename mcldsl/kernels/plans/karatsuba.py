"""Karatsuba's plans, which never divide. Below, a = a0 + a1 T, and M = (a0 + a1)(b0 + b1)."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from mcldsl.errors import InputError

from .arithmetic import Arithmetic
from .plan import OPERATORS, Coefficients, Plan, Schoolbook, Split, common_length
from .terms import Terms, joined


@dataclass(frozen=True)
class Karatsuba(Split):
    """a0 b0 + (M - a0 b0 - a1 b1) T + a1 b1 T^2, and so for each two of k pieces: k (k + 1) / 2 products."""

    inner: Plan = field(default_factory=Schoolbook)
    pieces: int = 2

    def _places(self) -> list[tuple[int, int]]:
        return list(itertools.combinations_with_replacement(range(self.pieces), 2))

    def _evaluate(self, blocks: Sequence[Terms]) -> list[Terms]:
        return [blocks[i] if i == j else blocks[i] + blocks[j] for i, j in self._places()]

    def _interpolate(self, products: Sequence[Terms], places: int) -> Terms:
        of = dict(zip(self._places(), products, strict=True))
        blocks = [Terms(products[0].arithmetic, {})] * (2 * self.pieces - 1)
        for (i, j), product in of.items():
            blocks[i + j] += product if i == j else product - of[i, i] - of[j, j]
        return joined(blocks, places)


@dataclass(frozen=True)
class Refined(Split):
    """(1 - T)(a0 b0 - T a1 b1) + T M, which forms a difference once where Karatsuba forms it twice."""

    inner: Plan = field(default_factory=Schoolbook)
    pieces = 2

    def _evaluate(self, blocks: Sequence[Terms]) -> list[Terms]:
        return [blocks[0], blocks[0] + blocks[1], blocks[1]]

    def _interpolate(self, products: Sequence[Terms], places: int) -> Terms:
        low, middle, high = products
        return self._finish(low - (high << places), middle, places)

    @staticmethod
    def _finish(difference: Terms, middle: Terms, places: int) -> Terms:
        return difference + (middle - difference << places)


@dataclass(frozen=True)
class ReducedRefined(Refined):
    """Refined, but a wrapped product reduces a0 b0 - T a1 b1 before the factor (1 - T)."""

    def wrapped_product(
        self, a: Coefficients, b: Coefficients, c: int, arithmetic: Arithmetic = OPERATORS
    ) -> list[Any]:
        n = common_length(a, b)
        if n == 1:
            return super().wrapped_product(a, b, c, arithmetic)
        places = -(-n // 2)
        low, middle, high = self._products(a, b, places, arithmetic)
        difference = (low - (high << places)).wrapped(n, c)
        return self._finish(difference, middle, places).wrapped(n, c).coefficients()


def levels(step: Callable[[Plan], Plan], depth: int, base: Plan | None = None) -> Plan:
    """`depth` levels of one plan above `base`, which is by default the schoolbook."""
    if depth < 0:
        raise InputError(f"a plan cannot have {depth} levels")
    plan = base or Schoolbook()
    for _ in range(depth):
        plan = step(plan)
    return plan
