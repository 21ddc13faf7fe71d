"""Walking over arrays a vector at a time, never past their ends."""

from collections.abc import Callable

from mcldsl.dsl import Imm, Value, VecImm, loadN, loadVec, loop, select, shuffle, storeN

Index = Value | int


def read(array: Value, lanes: int, at: Index) -> Value:
    """A vector, or a plain integer if there is one lane."""
    return loadVec(array, lanes, at) if lanes > 1 else loadN(array, 1, at)


def repeated(value: int, lanes: int, bits: int) -> Value:
    return VecImm([value] * lanes, bits) if lanes > 1 else Imm(value, bits)


def least(x: Value, y: Index) -> Value:
    return select(x < y, x, y)


def sweep(count: int, lanes: int, step: Callable[[Index, int], object]) -> None:
    """Cover `count` items with calls of `step(first, lanes)`, taking fewer lanes if there are few items.

    The last vector overlaps the one before it, so doing an item twice must be harmless.
    """
    if not count:
        return
    lanes = min(lanes, 1 << count.bit_length() - 1)
    if count >= 2 * lanes:
        loop(count // lanes, lambda i: step(i * lanes, lanes))
    else:
        step(0, lanes)
    if count % lanes:
        step(count - lanes, lanes)


def fill(out: Value, count: int, lanes: int, value: int) -> None:
    sweep(count, lanes, lambda at, n: storeN(repeated(value, n, out.bit), out, at))


def each(out: Value, array: Value, count: int, lanes: int, change: Callable[[Value], Value]) -> None:
    """out[i] = change(array[i]), for arrays that do not overlap."""
    sweep(count, lanes, lambda at, n: storeN(change(read(array, n, at)), out, at))


def each_reversed(out: Value, array: Value, count: int, lanes: int, change: Callable[[Value], Value]) -> None:
    """out[i] = change(array[count - 1 - i]), for arrays that do not overlap."""

    def step(at: Index, n: int) -> None:
        x = loadVec(array, n, count - n - at)
        storeN(change(shuffle(x, x, range(n)[::-1])), out, at)

    sweep(count, lanes, step)
