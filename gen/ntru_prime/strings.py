"""Byte strings whose lengths are known when the library is generated."""

from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

from mcldsl.dsl import Imm, Value, alloca, getelementptr, loadN, loop, select, storeN

from .arrays import sweep

_CHUNK = 32


class Bytes(NamedTuple):
    start: Value
    size: int

    @staticmethod
    def new(size: int) -> "Bytes":
        return Bytes(alloca(8, size), size)

    def cut(self, *sizes: int) -> Iterator["Bytes"]:
        """Consecutive parts, which make up the whole."""
        if sum(sizes) != self.size:
            raise ValueError(f"{sizes} do not add up to {self.size}")
        for at, size in zip(accumulate(sizes, initial=0), sizes, strict=False):
            yield Bytes(getelementptr(self.start, at), size)

    def assign(self, other: "Bytes") -> None:
        sweep(self.size, _CHUNK, lambda at, n: storeN(loadN(other.start, n, at), self.start, at))

    def assign_if(self, condition: Value, other: "Bytes") -> None:
        def step(at: Value | int, n: int) -> None:
            storeN(select(condition, loadN(other.start, n, at), loadN(self.start, n, at)), self.start, at)

        sweep(self.size, _CHUNK, step)

    def equals(self, other: "Bytes") -> Value:
        def difference(at: Value | int) -> Value:
            return loadN(self.start, _CHUNK, at) ^ loadN(other.start, _CHUNK, at)

        seen = loop(self.size // _CHUNK, lambda i, seen: seen | difference(i * _CHUNK), Imm(0, 8 * _CHUNK))
        return (seen | difference(self.size - _CHUNK)) == 0
