"""Points to and from their bytes. Nothing branches, not even on whether the bytes are a point."""

import functools
import operator
from collections.abc import Sequence

from mcldsl.dsl import Value, alloca, concat, loadN, loop, select, split, storeN, trunc, zext
from mcldsl.kernels import Memory, power_in_memory

from . import BYTES, SIGN_BIT, WORDS, D, P, points
from .arithmetic import Element, OnPath
from .points import COORDINATES

_SIGN = SIGN_BIT % 64  # in the last word


class Encoding(OnPath):
    """`strings` has one encoding for each lane, and `valid` is a row that holds 1 or 0 for each."""

    def decompress(self, point: Value, valid: Value, strings: Value) -> None:
        field = self.field
        *low, top = words = self._words(strings)
        y, sign = field.from_words(words), top >> _SIGN
        pairs = zip(field.to_words(y), [*low, top & (1 << _SIGN) - 1], strict=True)
        is_canonical = functools.reduce(operator.or_, (a ^ b for a, b in pairs)) == 0

        # x^2 = u / v, where v is never 0. As P is 3 mod 4, one power both divides and takes the root.
        yy = y * y
        u, v = 1 - yy, 1 - yy * D
        x = u * self._quarter_power(u * v)
        is_on_curve = field.is_zero(x * x * v - u)
        is_minus_zero = field.is_zero(x) & (sign == 1)
        storeN(zext(is_canonical & is_on_curve & ~is_minus_zero, 64), valid)

        x = field.select(field.to_words(x)[0] & 1 == sign, x, -x)
        self.put([x, field.constant(1), field.constant(1), y], point)

    def compress(self, strings: Value, point: Value, valid: Value) -> None:
        """A lane that is not valid gets zeros."""
        x, y, z = points.projective(self.get(point, COORDINATES))
        inverse = self._inverse(z)
        sign = self.field.to_words(x * inverse)[0] & 1
        *low, top = self.field.to_words(y * inverse)
        is_valid = self.row(valid) != 0
        self._write(strings, [select(is_valid, word, 0) for word in (*low, top | sign << _SIGN)])

    def _words(self, strings: Value) -> list[Value]:
        rows = alloca(64, WORDS * self.lanes)

        def spread(lane: Value) -> None:
            for i, word in enumerate(split(loadN(strings, BYTES, lane * BYTES), 64)):
                storeN(word, rows, lane + i * self.lanes)

        loop(self.lanes, spread)
        return [self.row(rows, i) for i in range(WORDS)]

    def _write(self, strings: Value, words: Sequence[Value]) -> None:
        rows = alloca(64, WORDS * self.lanes)
        for i, word in enumerate(words):
            storeN(word, rows, i * self.lanes)

        def gather(lane: Value) -> None:
            joined = concat([loadN(rows, 1, lane + i * self.lanes) for i in range(WORDS)])
            storeN(trunc(joined, 8 * BYTES), strings, lane * BYTES)

        loop(self.lanes, gather)

    def _inverse(self, z: Element) -> Element:
        """The catalogue's divsteps in scalar code, and z^(P - 2) in lanes."""
        if self.lanes == 1:
            plain = self.code.temporary()
            storeN(concat(self.field.to_words(z)), plain)
            self.code.call("inv", plain, plain)
            return self.field.from_words(split(loadN(plain, WORDS), 64))
        power = self._quarter_power(z)
        square = power * power
        return square * square * z

    def _quarter_power(self, x: Element) -> Element:
        """x^((P - 3) / 4)."""
        room = self.field.room()
        self.field.put(x, room)
        self.call(self._raise, room)
        return self.field.get(room)

    def _raise(self, room: Value) -> None:
        field = self.field

        def copy(z: Value, x: Value) -> None:
            field.put(field.get(x), z)

        def square_times(z: Value, x: Value, n: Value | int) -> None:
            copy(z, x)
            loop(n, lambda _: self.call(self._square, z))

        def multiply(z: Value, x: Value, y: Value) -> None:
            self.call(self._multiply, z, x, y)

        memory = Memory(field.room, field.size * self.lanes, copy, multiply, square_times)
        power_in_memory(room, room, (P - 3) // 4, memory)

    def _multiply(self, z: Value, x: Value, y: Value) -> None:
        self.field.put(self.field.get(x) * self.field.get(y), z)

    def _square(self, z: Value) -> None:
        x = self.field.get(z)
        self.field.put(x * x, z)
