"""Plans, the schoolbook one, and what every plan that splits its operands has in common."""

from __future__ import annotations

import numbers
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from mcldsl.errors import InputError

from .arithmetic import Arithmetic
from .terms import Terms, joined

Coefficients = Sequence[Any]
OPERATORS = Arithmetic()


class Plan(ABC):
    """A way to multiply polynomials, given as coefficients with the lowest first. `a is b` makes a square."""

    @abstractmethod
    def product(self, a: Coefficients, b: Coefficients, arithmetic: Arithmetic = OPERATORS) -> list[Any]:
        """The len(a) + len(b) - 1 coefficients of a b."""

    def wrapped_product(
        self, a: Coefficients, b: Coefficients, c: int, arithmetic: Arithmetic = OPERATORS
    ) -> list[Any]:
        """a b mod t^n - c, for operands of n coefficients."""
        n = common_length(a, b)
        return Terms.of(arithmetic, self.product(a, b, arithmetic)).wrapped(n, c).coefficients()

    def check(self, modulus: int) -> None:  # noqa: B027
        """Raise InputError if the plan cannot work mod `modulus`."""


def _check_operands(a: Coefficients, b: Coefficients) -> None:
    if not len(a) or not len(b):
        raise InputError("a polynomial needs at least one coefficient")


def common_length(a: Coefficients, b: Coefficients) -> int:
    _check_operands(a, b)
    if len(a) != len(b):
        raise InputError(f"a wrapped product needs operands of one length, not {len(a)} and {len(b)}")
    return len(a)


@dataclass(frozen=True)
class Schoolbook(Plan):
    """Every coefficient times every other. If `prescaled`, a wrapped product multiplies b by c beforehand."""

    prescaled: bool = False

    def product(self, a: Coefficients, b: Coefficients, arithmetic: Arithmetic = OPERATORS) -> list[Any]:
        _check_operands(a, b)
        columns: list[list[tuple[Any, Any]]] = [[] for _ in range(len(a) + len(b) - 1)]
        for x, i, j in self._pairs(a, b, arithmetic):
            columns[i + j].append((x, b[j]))
        return [arithmetic.dot(pairs) for pairs in columns]

    def wrapped_product(
        self, a: Coefficients, b: Coefficients, c: int, arithmetic: Arithmetic = OPERATORS
    ) -> list[Any]:
        if not self.prescaled:
            return super().wrapped_product(a, b, c, arithmetic)
        n = common_length(a, b)
        scaled = {j: arithmetic.scale(arithmetic.moved(b[j], -n), c) for j in range(1, n)}
        columns: list[list[tuple[Any, Any]]] = [[] for _ in range(n)]
        for x, i, j in self._pairs(a, b, arithmetic):
            columns[(i + j) % n].append((x, b[j] if i + j < n else scaled[j]))
        return [arithmetic.dot(pairs) for pairs in columns]

    @staticmethod
    def _pairs(a: Coefficients, b: Coefficients, arithmetic: Arithmetic) -> list[tuple[Any, int, int]]:
        """(x, i, j) for each product x b[j] at place i + j. A square doubles a[i] in place of a[j] b[i]."""
        if a is not b:
            return [(x, i, j) for i, x in enumerate(a) for j in range(len(b))]
        doubled = [arithmetic.scale(x, 2) for x in a[:-1]]
        return [(a[i] if i == j else doubled[i], i, j) for i in range(len(a)) for j in range(i, len(a))]


class Split(Plan):
    """Cuts each operand into `pieces` blocks, and multiplies sums of those by the plan `inner`.

    `evaluate` and `interpolate` are its two halves, for a caller that forms the products between them itself.
    """

    inner: Plan
    pieces: int

    def __post_init__(self) -> None:
        name = type(self).__name__
        if not isinstance(self.pieces, numbers.Integral) or self.pieces < 2:
            raise InputError(f"{name} needs at least 2 pieces, not {self.pieces!r:.80}")
        if not isinstance(self.inner, Plan):
            raise InputError(f"the inner plan of {name} is one such as Schoolbook(), not {self.inner!r:.80}")

    @abstractmethod
    def _evaluate(self, blocks: Sequence[Terms]) -> list[Terms]: ...

    @abstractmethod
    def _interpolate(self, products: Sequence[Terms], places: int) -> Terms: ...

    def check(self, modulus: int) -> None:
        self.inner.check(modulus)

    def evaluate(self, a: Coefficients, arithmetic: Arithmetic = OPERATORS) -> list[list[Any]]:
        """This level's factors. Blocks have ceil(len(a) / pieces) coefficients, but the last is shorter."""
        places = -(-len(a) // self.pieces)
        if len(a) <= places * (self.pieces - 1):
            raise InputError(f"{len(a)} coefficients do not make {self.pieces} blocks: pad them with zeros")
        return [factor.coefficients() for factor in self._factors(a, places, arithmetic)]

    def interpolate(
        self, products: Sequence[Coefficients], places: int, arithmetic: Arithmetic = OPERATORS
    ) -> list[Any]:
        """The product, from those of the factors, for blocks of `places` coefficients."""
        count = (2 * self.pieces - 2) * places + len(products[-1])
        return self._interpolate([Terms.of(arithmetic, w) for w in products], places).coefficients(count)

    def product(self, a: Coefficients, b: Coefficients, arithmetic: Arithmetic = OPERATORS) -> list[Any]:
        _check_operands(a, b)
        short, long = sorted((a, b), key=len)
        if len(short) == 1:
            return self.inner.product(a, b, arithmetic)
        if 2 * len(short) <= len(long):
            blocks = _blocks(Terms.of(arithmetic, long), len(short), -(-len(long) // len(short)))
            parts = [self.product(block.coefficients(), short, arithmetic) for block in blocks]
            return joined([Terms.of(arithmetic, part) for part in parts], len(short)).coefficients()
        places = -(-len(long) // self.pieces)
        whole = self._interpolate(self._products(a, b, places, arithmetic), places)
        return whole.coefficients(len(a) + len(b) - 1)

    def _factors(self, a: Coefficients, places: int, arithmetic: Arithmetic) -> list[Terms]:
        return self._evaluate(_blocks(Terms.of(arithmetic, a), places, self.pieces))

    def _products(self, a: Coefficients, b: Coefficients, places: int, arithmetic: Arithmetic) -> list[Terms]:
        left = [factor.coefficients() for factor in self._factors(a, places, arithmetic)]
        right = left if a is b else [factor.coefficients() for factor in self._factors(b, places, arithmetic)]
        return [
            Terms.of(arithmetic, self.inner.product(x, y, arithmetic) if x and y else ())
            for x, y in zip(left, right, strict=True)
        ]


def _blocks(rest: Terms, places: int, count: int) -> list[Terms]:
    blocks = []
    for _ in range(count):
        block, rest = rest.cut(places)
        blocks.append(block)
    return blocks
