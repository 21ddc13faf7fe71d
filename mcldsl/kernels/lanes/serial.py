"""Batches as loops over the scalar operations, for CPUs and moduli that no vector path serves."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from mcldsl.dsl import Value, extract, loadN, loop, select, storeN

from .arrays import Elements

if TYPE_CHECKING:
    from ..field import FieldCode

# A batch inversion keeps running products on the stack, and inverts once for each roomful.
INVERSION_ROOM_BITS = 8 * 32768


def in_pieces(n: Value, size: int, step: Callable[[Value, Value], object]) -> None:
    """Run `step(start, count)` over n items, with `count` at most `size`, which is a power of two."""
    shift = size.bit_length() - 1

    def piece(i: Value) -> None:
        start = i << shift
        rest = n - start
        step(start, select(rest < size, rest, size))

    loop((n + (size - 1)) >> shift, piece)


class Serial:
    """Each method is the body of a batch operation, and takes its C arguments.

    A narrow item x, widened as it is, is the element x / R. An operation that is linear in that item
    needs no conversion of it or of the result.
    """

    def __init__(self, code: FieldCode, items: Elements) -> None:
        self.code = code
        self.layout = code.layout
        self.items = items

    def add(self, z: Value, x: Value, y: Value, n: Value) -> None:
        self._each("add", z, n, lambda i: (self._stored(x, i), self._stored(y, i)))

    def sub(self, z: Value, x: Value, y: Value, n: Value) -> None:
        self._each("sub", z, n, lambda i: (self._stored(x, i), self._stored(y, i)))

    def neg(self, z: Value, x: Value, n: Value) -> None:
        self._each("neg", z, n, lambda i: (self._stored(x, i),))

    def mul(self, z: Value, x: Value, y: Value, n: Value) -> None:
        self._each("mul", z, n, lambda i: (self._stored(x, i), self._element(y, i)))

    def sqr(self, z: Value, x: Value, n: Value) -> None:
        if self.items.narrow:
            self.mul(z, x, x, n)
        else:
            self._each("sqr", z, n, lambda i: (self._stored(x, i),))

    def scale(self, z: Value, x: Value, y: Value, n: Value) -> None:
        factor = self._copy(y, self.code.temporary())
        self._each("mul", z, n, lambda i: (self._stored(x, i), factor))

    def offset(self, z: Value, x: Value, y: Value, n: Value) -> None:
        term = self._copy(y, self.code.temporary())
        if self.items.narrow:
            self.code.call("leave", term, term)
        self._each("add", z, n, lambda i: (self._stored(x, i), term))

    def sum(self, z: Value, x: Value, n: Value) -> None:
        self._total(z, n, lambda i: self._stored(x, i))

    def dot(self, z: Value, x: Value, y: Value, n: Value) -> None:
        def product(i: Value) -> Value:
            term = self.code.temporary()
            self.code.call("mul", term, self._stored(x, i), self._element(y, i))
            return term

        self._total(z, n, product)

    def pow(self, z: Value, x: Value, e: Value, e_bytes: Value, n: Value) -> None:
        self._each("pow", z, n, lambda i: (self._element(x, i), e, e_bytes), linear=False)

    def inv_each(self, z: Value, x: Value, n: Value) -> None:
        self._each("inv", z, n, lambda i: (self._element(x, i),), linear=False)

    def inv(self, z: Value, x: Value, n: Value) -> None:
        """Montgomery's trick, with 1 in the place of each 0. It needs a prime."""
        code, f = self.code, self.layout
        size = 1 << min(INVERSION_ROOM_BITS // f.width, 1024).bit_length() - 1
        products, running, factor = code.temporary(size), code.temporary(), code.temporary()
        one, zero = code.constant("one", f.one), code.constant("zero", 0)

        def take(i: Value) -> Value:
            item = self._element(x, i)
            is_zero = code.call("is_zero", item)
            code.call("select", factor, is_zero, one, item)
            return is_zero

        def piece(start: Value, count: Value) -> None:
            def forward(i: Value) -> None:
                take(start + i)
                self._copy(running, Elements().at(f, products, i))
                code.call("mul", running, running, factor)

            def backward(done: Value) -> None:
                i = count - 1 - done
                is_zero = take(start + i)
                with self._result(z, start + i, linear=False) as inverse:
                    code.call("mul", inverse, running, Elements().at(f, products, i))
                    code.call("select", inverse, is_zero, zero, inverse)
                code.call("mul", running, running, factor)

            self._copy(one, running)
            loop(count, forward)
            code.call("inv", running, running)
            loop(count, backward)

        in_pieces(n, size, piece)

    def _each(
        self,
        name: str,
        z: Value,
        n: Value,
        operands: Callable[[Value], tuple[Value, ...]],
        linear: bool = True,
    ) -> None:
        def step(i: Value) -> None:
            with self._result(z, i, linear) as result:
                self.code.call(name, result, *operands(i))

        loop(n, step)

    def _total(self, z: Value, n: Value, term: Callable[[Value], Value]) -> None:
        code = self.code
        total = self._copy(code.constant("zero", 0), code.temporary())
        loop(n, lambda i: code.call("add", total, total, term(i)))
        if self.items.narrow:
            code.call("enter", total, total)
        self._copy(total, z)

    def _copy(self, source: Value, target: Value) -> Value:
        storeN(loadN(source, self.layout.limbs), target)
        return target

    def _stored(self, array: Value, i: Value) -> Value:
        item = self.items.at(self.layout, array, i)
        if not self.items.narrow:
            return item
        widened = self.code.temporary()
        storeN(extract(loadN(item, 1), 0, self.layout.width), widened)
        return widened

    def _element(self, array: Value, i: Value) -> Value:
        item = self._stored(array, i)
        if self.items.narrow:
            self.code.call("enter", item, item)
        return item

    @contextmanager
    def _result(self, array: Value, i: Value, linear: bool) -> Iterator[Value]:
        item = self.items.at(self.layout, array, i)
        if not self.items.narrow:
            yield item
            return
        result = self.code.temporary()
        yield result
        if not linear:
            self.code.call("leave", result, result)
        storeN(extract(loadN(result, self.layout.limbs), 0, array.bit), item)
