"""The field in seven full words, for CPUs with a carry flag. Its 34 spare bits let sums go unreduced."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from mcldsl.dsl import (
    Imm,
    Value,
    assume,
    call,
    concat,
    ensure,
    loadN,
    mul_wide,
    narrow,
    select,
    split,
    storeN,
    trunc,
    zext,
)
from mcldsl.kernels import FieldCode, Loose, Operation, Param, Variant, output

from . import BITS, WORDS, P

_WIDTH = 64 * WORDS
# Bounds, as multiples of P: of a product, of what a room holds, and of a factor.
_PRODUCT, _STORED, _FACTOR = 2, 16, 64

_Z, _X, _Y = output("z", Loose(_PRODUCT)), Param("x", Loose(_FACTOR)), Param("y", Loose(_FACTOR))
_MUL = Operation("mul", (_Z, _X, _Y), "z = x * y mod p", lambda _, x, y: x * y)
_SQR = Operation("sqr", (_Z, _X), "z = x * x mod p", lambda _, x: x * x)


def _folded(t: Value, at: int = BITS) -> Value:
    """A smaller number that is congruent to t."""
    folded: Value = zext(trunc(t, at), t.bit) + (t >> at) * pow(2, at, P)
    return folded


def _product(_: object, x: Value, y: Value | None = None) -> Value:
    """The first fold is at a word's edge, so that nothing long is shifted."""
    return narrow(_folded(_folded(mul_wide(x, x if y is None else y), _WIDTH)), _WIDTH)


class _Term(NamedTuple):
    """An integer below `multiple` times P, which is added or else taken away."""

    room: Value
    multiple: int
    added: bool = True

    def load(self) -> Value:
        return assume(loadN(self.room, WORDS), self.multiple * P)


@dataclass(frozen=True, eq=False)
class Sum:
    """An element. It is worked out only where it is used, so no register is held across a product."""

    field: Saturated
    terms: tuple[_Term, ...]
    offset: int = 0

    def value(self) -> Value:
        taken = [term for term in self.terms if not term.added]
        total = Imm(self.offset % P + sum(term.multiple for term in taken) * P, _WIDTH)
        for term in self.terms:
            total = total + term.load() if term.added else total - term.load()
        return ensure(total, _FACTOR * P)  # which also shows that it does not wrap

    @property
    def limbs(self) -> list[Value]:
        return split(self.value(), 64)

    def __add__(self, other: Sum) -> Sum:
        return Sum(self.field, self.terms + other.terms, self.offset + other.offset)

    def __neg__(self) -> Sum:
        return Sum(self.field, tuple(t._replace(added=not t.added) for t in self.terms), -self.offset)

    def __sub__(self, other: Sum) -> Sum:
        return self + -other

    def __rsub__(self, other: int) -> Sum:
        return self.field.constant(other) - self

    def __mul__(self, other: Sum | int) -> Sum:
        return self.field.scaled(self, other) if isinstance(other, int) else self.field.mul(self, other)


class Saturated:
    size = WORDS

    def __init__(self, code: FieldCode) -> None:
        self.room, self.slot = code.temporary, code.element
        self._mul, self._sqr = (
            code.declare(
                operation, f"loose_{operation.name}", [Variant(operation.name, "folded", _product)], False
            )
            for operation in (_MUL, _SQR)
        )

    def constant(self, value: int) -> Sum:
        return Sum(self, (), value)

    def from_words(self, words: Sequence[Value]) -> Sum:
        return self._kept(zext(trunc(concat(words), BITS), _WIDTH))

    def to_words(self, x: Sum) -> list[Value]:
        t = ensure(_folded(x.value()), 2 * P)
        return split(select(t < P, t, t - P), 64)

    def select(self, c: Value, x: Sum, y: Sum) -> Sum:
        return self._kept(select(c, x.value(), y.value()))

    def is_zero(self, x: Sum) -> Value:
        return concat(self.to_words(x)) == 0

    def put(self, x: Sum, room: Value) -> None:
        value = x.value()
        storeN(value if value.range.hi < _STORED * P else ensure(_folded(value), _STORED * P), room)

    def get(self, room: Value) -> Sum:
        return Sum(self, (_Term(room, _STORED),))

    def mul(self, x: Sum, y: Sum) -> Sum:
        result = self.room()
        if x is y:
            call(self._sqr, result, self._factor(x))
        else:
            call(self._mul, result, self._factor(x), self._factor(y))
        return Sum(self, (_Term(result, _PRODUCT),))

    def scaled(self, x: Sum, factor: int) -> Sum:
        return self._kept(narrow(_folded(zext(x.value(), _WIDTH + 64) * factor), _WIDTH))

    def _factor(self, x: Sum) -> Value:
        if len(x.terms) == 1 and x.terms[0].added and not x.offset:
            return x.terms[0].room
        return self._kept(x.value()).terms[0].room

    def _kept(self, value: Value) -> Sum:
        room = self.room()
        storeN(ensure(value, _FACTOR * P), room)
        return Sum(self, (_Term(room, value.range.hi // P + 1),))
