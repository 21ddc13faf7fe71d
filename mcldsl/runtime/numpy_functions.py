"""What NumPy's functions do with an array of elements."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from .array import Array

# NumPy would run these on a copy of the words, and its sums and products wrap at the word and not at p.
_ARITHMETIC = frozenset(
    """average convolve correlate cross cumprod cumsum cumulative_prod cumulative_sum diff dot ediff1d einsum
    fft ifft inner kron mean outer polyadd polydiv polymul polysub polyval prod sum tensordot vander vdot
    vecdot""".split()  # noqa: SIM905
)


def apply(
    array: Array, function: Callable[..., Any], args: Sequence[Any], keywords: Mapping[str, Any]
) -> Any:
    """Sums and dot products are the field's. Other arithmetic is refused, and the rest sees `to_numpy()`."""
    name = function.__name__
    if name == "sum" and len(args) == 1 and not keywords:
        return array.sum()
    if name in ("dot", "inner", "vdot") and len(args) == 2 and not keywords:
        return array.dot(args[1] if args[0] is array else args[0])
    if name in _ARITHMETIC:
        raise TypeError(f"numpy.{name} does not compute in a field: use the array's operators and methods")
    return np.empty(0).__array_function__(function, (np.ndarray,), args, keywords)
