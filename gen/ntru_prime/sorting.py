"""A bitonic sorting network. Which items it compares does not depend on their values.

Item i lies in row i mod `rows` and lane i div `rows`, so that most comparisons are between whole rows.
A stage compares each item i with item i ^ mask, and leaves the lesser at the lower place.
"""

from collections.abc import Iterator, Sequence

from mcldsl.dsl import Value, getelementptr, loop, select, shuffle, storeN

from .arrays import read

_ROWS_IN_REGISTERS = 8


def sort_columns(items: Value, rows: int, lanes: int) -> None:
    """Sort `rows` vectors of unsigned integers, lane 0 getting the least. Both counts are powers of 2."""
    for masks in _passes(rows, lanes):
        _run_pass(items, rows, lanes, masks)


def _stages(count: int) -> Iterator[int]:
    """Two sorted runs are merged by folding one over the other, and then halving the distance."""
    for level in range(1, count.bit_length()):
        yield (1 << level) - 1
        yield from (1 << bit for bit in reversed(range(level - 1)))


def _linked(masks: Sequence[int], rows: int) -> list[int]:
    """These stages mix a row r only with the rows r ^ s, for each s in the result."""
    span = {0}
    for mask in masks:
        span |= {row ^ mask % rows for row in span}
    return sorted(span)


def _passes(rows: int, lanes: int) -> Iterator[list[int]]:
    """The stages, in runs that each need only one trip through memory."""
    masks: list[int] = []
    for mask in _stages(rows * lanes):
        if len(_linked([*masks, mask], rows)) > _ROWS_IN_REGISTERS:
            yield masks
            masks = []
        masks.append(mask)
    yield masks


def _top_bit(mask: int) -> int:
    return 1 << mask.bit_length() - 1


def _run_pass(items: Value, rows: int, lanes: int, masks: Sequence[int]) -> None:
    linked = _linked(masks, rows)
    # Each set of linked rows has one row in which these bits are all 0, and s alone then orders its rows.
    leading = sorted({_top_bit(s) for s in linked[1:]})
    fixed = sum(leading)

    def step(first: Value) -> None:
        for bit in leading:
            first += first & rows - bit
        starts = {flip: getelementptr(items, (first ^ flip) * lanes) for flip in {s & ~fixed for s in linked}}
        places = {s: getelementptr(starts[s & ~fixed], (s & fixed) * lanes) for s in linked}
        values = {s: read(place, lanes, 0) for s, place in places.items()}
        for mask in masks:
            values = _compared(values, *divmod(mask, rows))
        for s, place in places.items():
            storeN(values[s], place)

    loop(rows // len(linked), step)


def _compared(values: dict[int, Value], lane_mask: int, row_mask: int) -> dict[int, Value]:
    result = {}
    for s, x in values.items():
        y = values[s ^ row_mask]
        if lane_mask:
            lanes = range(x.lanes)
            picks = [i + x.lanes * bool(i & _top_bit(lane_mask)) for i in lanes]
            result[s] = shuffle(*_in_order(x, shuffle(y, y, [i ^ lane_mask for i in lanes])), picks)
        elif s < s ^ row_mask:
            result[s], result[s ^ row_mask] = _in_order(x, y)
    return result


def _in_order(x: Value, y: Value) -> tuple[Value, Value]:
    less = x < y
    return select(less, x, y), select(less, y, x)
