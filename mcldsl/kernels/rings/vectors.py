"""Vector units, and scratch arrays that remember the range of what was stored in them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from mcldsl.dsl import (
    Imm,
    Value,
    VecImm,
    alloca,
    assume,
    doubles,
    getelementptr,
    loadN,
    loadVec,
    loop,
    sext,
    storeN,
    trunc,
)

Offset = Value | int


class Unit(NamedTuple):
    """A vector unit with registers of `width` bits. The portable one has none."""

    name: str
    needs: tuple[str, ...]
    width: int

    def lanes(self, bits: int) -> int:
        return max(self.width // bits, 1)


UNITS = (
    Unit("avx512", ("avx512",), 512),
    Unit("avx2", ("avx2",), 256),
    Unit("sse2", ("x86_64",), 128),
    Unit("neon", ("neon",), 128),
    Unit("portable", (), 0),
)


def magnitude(x: Value) -> int:
    """The most that |x| can be, read as signed."""
    return max(map(abs, x.range.signed(x.bit)))


def within(x: Value, most: int) -> Value:
    return assume(x, most + 1, at_least=-most)


def resized(x: Value, bits: int) -> Value:
    return x if bits == x.bit else sext(x, bits) if bits > x.bit else trunc(x, bits)


def read(ptr: Value, lanes: int, at: Offset = 0) -> Value:
    return loadN(ptr, 1, at) if lanes == 1 else loadVec(ptr, lanes, at)


def repeated(value: int, bits: int, lanes: int) -> Value:
    return Imm(value, bits) if lanes == 1 else VecImm([value] * lanes, bits)


def rounded_up(n: int, step: int) -> int:
    return -(-n // step) * step


def log2(n: int) -> int:
    return n.bit_length() - 1


def repeat(count: int, step: Callable[[Offset], object]) -> None:
    """A loop, unless it has fewer than two passes."""
    if count > 1:
        loop(count, step)
    elif count:
        step(0)


def sweep(n: int, lanes: int, step: Callable[[Offset, int], object]) -> None:
    """Cover n items with `step(at, lanes)`. Only the first step is at 0, and the second may overlap it."""
    lanes = min(lanes, 1 << log2(n))
    count = (n - 1) // lanes
    step(0, lanes)
    repeat(count, lambda i: step(i * lanes + (n - count * lanes), lanes))


@dataclass
class _Bound:
    most: int = 0
    was_read: bool = False


@dataclass(frozen=True)
class Slab:
    """An array of signed integers or doubles. A load has the range of all the stores traced before it."""

    ptr: Value
    _bound: _Bound = field(default_factory=_Bound)

    @staticmethod
    def room(bits: int, n: int) -> Slab:
        return Slab(alloca(bits, n))

    @staticmethod
    def holding(ptr: Value, most: int) -> Slab:
        """An array whose items never pass `most`."""
        return Slab(ptr, _Bound(most, was_read=True))

    @property
    def most(self) -> int:
        return self._bound.most

    def after(self, offset: Offset) -> Slab:
        return Slab(getelementptr(self.ptr, offset), self._bound)

    def rewritten(self) -> Slab:
        """The same memory, for a pass that replaces every item."""
        return Slab(self.ptr)

    def load(self, lanes: int, at: Offset = 0) -> Value:
        self._bound.was_read = True
        if self.ptr.type.double:
            return doubles.load(self.ptr, lanes, at, below=self.most + 1, at_least=-self.most)
        return within(read(self.ptr, lanes, at), self.most)

    def store(self, x: Value, at: Offset = 0) -> None:
        if magnitude(x) > self.most:
            assert not self._bound.was_read, "in a loop, this store could break the range of an earlier load"
            self._bound.most = magnitude(x)
        storeN(x, self.ptr, at)

    def clear(self, start: int, end: int, lanes: int) -> None:
        """Store zeros from `start` to `end`, and perhaps over some items before `start`."""
        lanes = min(lanes, 1 << log2(end))
        count = -(-(end - start) // lanes)
        zero = doubles.constant(0, lanes) if self.ptr.type.double else repeated(0, self.ptr.bit, lanes)
        first = end - count * lanes
        if first < 0:
            self.store(zero)
            first, count = first + lanes, count - 1
        repeat(count, lambda i: self.store(zero, i * lanes + first))
