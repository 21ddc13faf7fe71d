"""A formula on arrays, which broadcast against one another and against elements."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ...kernels.formula import Formula
from ...kernels.formula.misuse import misuse
from .. import array, chunks, storage
from ..element import Element
from ..native import call_released
from ..storage import Rows

if TYPE_CHECKING:
    from ..field import Ring


def rows_of(field: Ring, value: object) -> Rows | None:
    """The rows of an array of the field's or of NumPy's, or None. A mask is an array of 0 and 1."""
    if isinstance(value, np.ndarray):
        value = field.array(value.astype(np.uint8) if value.dtype == np.bool_ else value)
    return array.rows_in(field, value) if type(value) is array.Array else None


def of_scalars(scalars: Sequence[bytes], bits: int) -> Rows:
    return np.frombuffer(b"".join(scalars), np.uint8).reshape(len(scalars), (bits + 7) // 8)


def _rows(leaf: Any) -> Rows:
    if type(leaf) is bytes:
        return of_scalars([leaf], 8 * len(leaf))
    return storage.row(leaf) if type(leaf) is Element else leaf


def run(
    field: Ring, function: int, formula: Formula, leaves: Sequence[Any], products: float
) -> list[array.Array]:
    """`function` is from `entries.for_arrays`, and takes about as long as `products` products for each item."""
    given = list(map(_rows, leaves))
    try:
        n = storage.common_length(*map(len, given))
    except ValueError as failure:
        raise misuse(f"{formula.name} cannot take these: {failure}") from None
    inputs = [storage.stretch(rows, n) for rows in given]
    outputs = [storage.empty(field, n) for _ in formula.program.outputs]

    def task(part: slice) -> None:
        pieces = [np.ascontiguousarray(rows[part]) for rows in (*outputs, *inputs)]
        places = np.array([piece.__array_interface__["data"][0] for piece in pieces], np.uint64)
        call_released(function, 0, places, part.stop - part.start)

    chunks.run(task, n, (products + len(leaves) + 1) * storage.product_ns(field))
    return [array.wrap(field, rows) for rows in outputs]
