"""sntrup4591761's encoding of P digits: a few at a time, as one little-endian integer in a fixed radix."""

from collections.abc import Callable

from mcldsl.dsl import Imm, Value, alloca, getelementptr, loadN, loop, storeN, trunc, zext

from . import P
from .arithmetic import divide, remainder


class FixedRadix:
    """Digits are 16-bit integers below `limit`, and any `size` bytes decode to such digits."""

    def __init__(self, limit: int, radix: int, group: int) -> None:
        self._limit, self._radix, self._group = limit, radix, group
        self.size = P // group * self._size_of(group) + self._size_of(P % group)

    def encode(self, out: Value, digits: Value, lanes: int) -> None:
        def merge(place: Value, group: Value, count: int) -> None:
            whole = Imm(0)
            for i in reversed(range(count)):
                whole = whole * self._radix + zext(loadN(group, 1, i), 64)
            storeN(trunc(whole, 8 * self._size_of(count)), place)

        self._each_group(out, digits, merge)

    def decode(self, encoded: Value, lanes: int) -> Value:
        """A new array of the digits."""

        def split(place: Value, group: Value, count: int) -> None:
            size = self._size_of(count)
            whole, bound = zext(loadN(place, size), 64), 256**size
            for i in range(count - 1):
                whole, digit = divide(whole, self._radix, bound)
                bound = (bound - 1) // self._radix + 1
                storeN(trunc(remainder(digit, self._limit, self._radix), 16), group, i)
            storeN(trunc(remainder(whole, self._limit, bound), 16), group, count - 1)

        digits = alloca(16, P)
        self._each_group(encoded, digits, split)
        return digits

    def _size_of(self, count: int) -> int:
        return -(-int(self._radix**count - 1).bit_length() // 8)

    def _each_group(self, encoded: Value, digits: Value, step: Callable[[Value, Value, int], None]) -> None:
        def one(i: Value | int, count: int) -> None:
            place = getelementptr(encoded, i * self._size_of(self._group))
            step(place, getelementptr(digits, i * self._group), count)

        loop(P // self._group, lambda i: one(i, self._group))
        one(P // self._group, P % self._group)
