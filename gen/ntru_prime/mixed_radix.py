"""sntrup761's encoding of P digits below one radix.

Neighbours are merged into one digit, whose low bytes go out until its radix is below 2^14. That halves the
number of digits, and is repeated until one is left. At each level, all but the last share a radix.
"""

from collections.abc import Callable
from typing import NamedTuple

from mcldsl.dsl import Value, alloca, cast, getelementptr, loadN, storeN, trunc, zext

from . import P
from .arithmetic import divide, remainder
from .arrays import Index, read, sweep

_LIMIT = 1 << 14


class _Run(NamedTuple):
    """Pairs of digits below `low` and `high`, from pair `first` on. Their bytes begin at `offset`."""

    first: int
    pairs: int
    low: int
    high: int
    offset: int

    @property
    def size(self) -> int:
        """The bytes that each pair gives off."""
        return next(n for n in range(3) if _radix_after(self.low * self.high, n) < _LIMIT)

    @property
    def radix(self) -> int:
        """That of what is left of a pair."""
        return _radix_after(self.low * self.high, self.size)


def _radix_after(radix: int, size: int) -> int:
    return -(-radix >> 8 * size)


class _Level(NamedTuple):
    digits: int
    runs: list[_Run]


class MixedRadix:
    """Digits are 16-bit integers. Any `size` bytes decode to digits that are below the radix."""

    def __init__(self, radix: int) -> None:
        self._levels: list[_Level] = []
        count, last, offset = P, radix, 0
        while count > 1:
            alike = _Run(0, (count - 1) // 2, radix, radix, offset)
            offset += alike.pairs * alike.size
            runs = [alike]
            if count % 2 == 0:
                runs.append(final := _Run(alike.pairs, 1, radix, last, offset))
                last, offset = final.radix, offset + final.size
            self._levels.append(_Level(count, runs))
            count, radix = -(-count // 2), alike.radix
        self._top_radix, self._top_size = last, 1 + (last > 256)
        self.size = offset + self._top_size

    def encode(self, out: Value, digits: Value, lanes: int) -> None:
        for count, runs in self._levels:
            merged = alloca(16, -(-count // 2))
            for run in runs:
                sweep(run.pairs, lanes, _merger(run, out, merged, digits))
            if count % 2:
                storeN(loadN(digits, 1, count - 1), merged, count // 2)
            digits = merged
        storeN(trunc(loadN(digits, 1), 8 * self._top_size), out, self.size - self._top_size)

    def decode(self, encoded: Value, lanes: int) -> Value:
        """A new array of the digits."""
        merged = alloca(16)
        top = zext(loadN(encoded, self._top_size, self.size - self._top_size), 32)
        storeN(trunc(remainder(top, self._top_radix, 256**self._top_size), 16), merged)
        for count, runs in reversed(self._levels):
            digits = alloca(16, count)
            for run in runs:
                sweep(run.pairs, lanes, _splitter(run, encoded, merged, digits))
            if count % 2:
                storeN(loadN(merged, 1, count // 2), digits, count - 1)
            merged = digits
        return merged


def _merger(run: _Run, out: Value, merged: Value, digits: Value) -> Callable[[Index, int], None]:
    def step(at: Index, lanes: int) -> None:
        pairs = read(cast(digits, 32), lanes, run.first + at)
        whole = (pairs & 0xFFFF) + (pairs >> 16) * run.low
        if run.size:
            storeN(trunc(whole, 8 * run.size), out, run.offset + at * run.size)
        storeN(trunc(whole >> 8 * run.size, 16), merged, run.first + at)

    return step


def _splitter(run: _Run, encoded: Value, merged: Value, digits: Value) -> Callable[[Index, int], None]:
    bound = run.radix << 8 * run.size

    def step(at: Index, lanes: int) -> None:
        whole = zext(read(merged, lanes, run.first + at), 32) << 8 * run.size
        if run.size:
            whole |= zext(read(cast(getelementptr(encoded, run.offset), 8 * run.size), lanes, at), 32)
        high, low = divide(whole, run.low, bound)
        high = remainder(high, run.high, (bound - 1) // run.low + 1)  # no encoder's output needs this
        storeN(low | high << 16, digits, 2 * (run.first + at))

    return step
