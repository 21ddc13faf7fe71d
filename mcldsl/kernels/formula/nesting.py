"""Nested sequences, taken apart into a flat row of leaves and put together again."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

_TEXT = (str, bytes, bytearray, memoryview)
Pattern = Any  # None for one leaf, or a list or a tuple of patterns


def is_sequence(value: object) -> bool:
    """Whether a value nests others. An array of a field does not: it stands for one leaf, many times over."""
    if value is None or isinstance(value, (list, tuple)):
        return value is not None
    return not hasattr(value, "field") and isinstance(value, Sequence) and not isinstance(value, _TEXT)


def leaves(value: Any) -> Iterator[Any]:
    if is_sequence(value):
        for item in value:
            yield from leaves(item)
    else:
        yield value


def pattern_of(value: Any) -> Pattern:
    return filled(value, iter(lambda: None, 0))


def filled(pattern: Pattern, row: Iterable[Any], make_list: Callable[[list[Any]], Any] = list) -> Any:
    """The pattern with the items of `row` in place of its leaves. Tuples stay tuples, named ones too."""
    items = iter(row)

    def fill(part: Pattern) -> Any:
        if not is_sequence(part):
            return next(items)
        inner = [fill(item) for item in part]
        return getattr(part, "_make", tuple)(inner) if isinstance(part, tuple) else make_list(inner)

    return fill(pattern)


def filler(pattern: Pattern) -> Callable[[list[Any]], Any]:
    """`filled` for one pattern, which is quicker where that is flat."""
    if type(pattern) in (list, tuple) and all(part is None for part in pattern):
        return list if type(pattern) is list else tuple
    return lambda row: filled(pattern, row)


def rectangle(sizes: Sequence[int]) -> Pattern:
    return [rectangle(sizes[1:])] * sizes[0] if sizes else None


def same_shape(one: Any, other: Any) -> bool:
    if is_sequence(one) and is_sequence(other):
        return len(one) == len(other) and all(map(same_shape, one, other))
    return is_sequence(one) == is_sequence(other)


def describe(value: Any) -> str:
    """A shape in words, such as `a sequence of 2 sequences of 3`."""

    def inside(sequence: Any) -> str:
        if not any(map(is_sequence, sequence)):
            return str(len(sequence))
        if all(same_shape(item, sequence[0]) for item in sequence):
            return f"{len(sequence)} sequences of {inside(sequence[0])}"
        return f"{len(sequence)} ({', '.join(map(describe, sequence)):.120})"

    return f"a sequence of {inside(value)}" if is_sequence(value) else "one value"
