"""Running code that takes whole vectors over arrays of any length."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from mcldsl.dsl import (
    Function,
    Imm,
    Int,
    IntPtr,
    Value,
    Void,
    alloca,
    call,
    getelementptr,
    load,
    loop,
    store,
    when,
)

from .arrays import ELEMENTS, Elements

if TYPE_CHECKING:
    from ..field import FieldCode


def call_shared(code: FieldCode, key: tuple[object, ...], body: Callable[..., object], *args: Value) -> None:
    """Call `body`, traced once for each key as a private function that has its caller's CPU features.

    The key begins with a name. `body` can use no traced value but its arguments, which are pointers and
    public integers.
    """

    def define() -> Function:
        params = [
            IntPtr(arg.bit, name=f"at{i}") if arg.type.pointer else Int(arg.bit, public=True, name=f"n{i}")
            for i, arg in enumerate(args)
        ]
        function = Function(f"{code.library.name}_{key[0]}", Void, *params, private=True, inline=False)
        function.inherits_features = True
        with function:
            body(*params)
        return function

    call(code.shared(key, define), *args)


class Array(NamedTuple):
    """An array with `group` items for each position, which is `written` or else read."""

    pointer: Value
    items: Elements = ELEMENTS
    written: bool = False
    group: int = 1


def in_blocks(
    code: FieldCode,
    key: tuple[object, ...],
    lanes: int,
    arrays: Sequence[Array],
    n: Value,
    body: Callable[..., object],
    others: Sequence[Value] = (),
) -> None:
    """Cover n positions by `body(*pointers, *others, blocks)`, which takes `blocks` > 0 whole vectors.

    The positions left over are copied into a block of zeros and back, so no byte past an array is touched.
    `key` and `body` are as for `call_shared`.
    """
    layout = code.layout
    blocks, rest = n >> lanes.bit_length() - 1, n & lanes - 1
    with when(blocks != 0):
        call_shared(code, key, body, *(array.pointer for array in arrays), *others, blocks)
    with when(rest != 0):
        words = [array.group * array.items.item_bits(layout) // array.pointer.bit for array in arrays]
        tails = [getelementptr(array.pointer, (n - rest) * w) for array, w in zip(arrays, words, strict=True)]
        staged = [alloca(array.pointer.bit, lanes * w) for array, w in zip(arrays, words, strict=True)]
        rows = list(zip(arrays, words, tails, staged, strict=True))
        for array, w, tail, block in rows:
            if not array.written:
                _copy(block, tail, rest * w)
                _clear(getelementptr(block, rest * w), (lanes - rest) * w)
        call_shared(code, key, body, *staged, *others, Imm(1))
        for array, w, tail, block in rows:
            if array.written:
                _copy(tail, block, rest * w)


def _copy(target: Value, source: Value, count: Value) -> None:
    loop(count, lambda i: store(load(getelementptr(source, i)), getelementptr(target, i)))


def _clear(target: Value, count: Value) -> None:
    loop(count, lambda i: store(0, getelementptr(target, i)))
