"""Where each limb begins, and coefficients that know their own weight."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from mcldsl.errors import InputError

from ..plans import Arithmetic


@dataclass(frozen=True)
class Radix:
    """`size` limbs for p = 2^k - c. Limb i begins at bit ceil(i k / size)."""

    p: int
    size: int

    @property
    def k(self) -> int:
        return self.p.bit_length()

    @property
    def c(self) -> int:
        return (1 << self.k) - self.p

    def start(self, i: int) -> int:
        return -(-i * self.k // self.size)

    @functools.cached_property
    def starts(self) -> list[int]:
        """With k at the end."""
        return [self.start(i) for i in range(self.size + 1)]

    def width(self, i: int) -> int:
        return self.starts[i + 1] - self.starts[i]

    def digits(self, number: int) -> list[int]:
        """Of a number below 2^k."""
        return [number >> self.starts[i] & (1 << self.width(i)) - 1 for i in range(self.size)]

    def total(self, limbs: Sequence[int]) -> int:
        return sum(limb << start for limb, start in zip(limbs, self.starts, strict=False))


class Weighted(NamedTuple):
    """value 2^exponent."""

    value: Any
    exponent: int


class Weights(Arithmetic):
    """Lets any plan work in a radix that is no integer: where two exponents differ, a sum shifts one term."""

    def __init__(self, radix: Radix, dot: Callable[[Sequence[tuple[Any, Any]]], Any]) -> None:
        super().__init__()
        self.radix, self._dot = radix, dot

    def of(self, limbs: Sequence[Any]) -> list[Weighted]:
        return [Weighted(*pair) for pair in zip(limbs, self.radix.starts, strict=False)]

    def add(self, x: Weighted, y: Weighted) -> Weighted:
        least = min(x.exponent, y.exponent)
        return Weighted(_at(x, least) + _at(y, least), least)

    def sub(self, x: Weighted, y: Weighted) -> Weighted:
        least = min(x.exponent, y.exponent)
        return Weighted(_at(x, least) - _at(y, least), least)

    def scale(self, x: Weighted, factor: int) -> Weighted:
        odd, twos = _odd_part(factor)
        return Weighted(x.value if odd == 1 else x.value * odd, x.exponent + twos)

    def divide(self, x: Weighted, divisor: int) -> Weighted:
        odd, twos = _odd_part(divisor)
        if odd == 1 or isinstance(x.value, int):
            return Weighted(x.value if odd == 1 else x.value // odd, x.exponent - twos)
        if not hasattr(x.value, "bit"):
            raise InputError(f"IFMA holds a product in two parts, so a plan cannot divide it by {odd}")
        return Weighted(x.value * pow(odd, -1, 1 << x.value.bit), x.exponent - twos)

    def dot(self, pairs: Sequence[tuple[Weighted, Weighted]]) -> Weighted:
        alike: dict[int, list[tuple[Any, Any]]] = {}
        for x, y in pairs:
            alike.setdefault(x.exponent + y.exponent, []).append((x.value, y.value))
        sums = [Weighted(self._dot(alike[exponent]), exponent) for exponent in sorted(alike, reverse=True)]
        return functools.reduce(self.add, sums)

    def moved(self, x: Weighted, places: int) -> Weighted:
        distance = self.radix.start(abs(places))
        return Weighted(x.value, x.exponent + (distance if places > 0 else -distance))


def _at(x: Weighted, exponent: int) -> Any:
    return x.value if x.exponent == exponent else x.value << x.exponent - exponent


def _odd_part(number: int) -> tuple[int, int]:
    twos = (number & -number).bit_length() - 1
    return number >> twos, twos
