"""What NumPy sees of an array of elements, and what its functions do with one.

NumPy would wrap words at their width and take limbs for items. So it gets those only by asking for a dtype,
and otherwise gets the elements as objects, whose own operators then do its arithmetic.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

from .array import Array, rows_in, wrap


def converted(array: Array, dtype: npt.DTypeLike | None) -> npt.NDArray[Any]:
    field = array.field
    wanted: np.dtype[Any] = np.dtype(object if dtype is None else dtype)
    if wanted.kind == "O":
        return np.fromiter(array, object, len(array))
    if wanted.kind not in "iu":
        raise TypeError(f"elements do not become {wanted}: to_numpy() gives their values")
    if np.iinfo(wanted).max < min(field.modulus, 1 << 64) - 1:
        raise OverflowError(f"{wanted} does not hold every element of {field!r:.80}: use to_numpy()")
    return array.to_numpy().astype(wanted, copy=False)


def apply(
    array: Array, function: Callable[..., Any], args: Sequence[Any], keywords: Mapping[str, Any]
) -> Any:
    """A few functions stay in native memory, and the rest run on objects."""
    field = array.field
    if keywords.keys() <= {"axis"} and keywords.get("axis") in (None, 0, -1):
        if function is np.sum and len(args) == 1:
            return array.sum()
        if function in (np.dot, np.inner, np.vdot) and len(args) == 2 and all(map(_is_vector, args)):
            return array.dot(args[1] if args[0] is array else args[0])
        if function is np.concatenate and len(args) == 1 and all(type(part) is Array for part in args[0]):
            return wrap(field, np.concatenate([rows_in(field, part) for part in args[0]]))

    def vector(result: Any) -> Any:
        is_objects = isinstance(result, np.ndarray) and result.dtype == object and result.ndim == 1
        return field.array(result) if is_objects else result

    args, keywords = _each(_objects, args), {key: _each(_objects, value) for key, value in keywords.items()}
    return _each(vector, np.empty(0).__array_function__(function, (np.ndarray,), args, keywords))


def _is_vector(value: Any) -> bool:
    return type(value) is Array or np.ndim(value) == 1


def _each(change: Callable[[Any], Any], value: Any) -> Any:
    return (
        type(value)(_each(change, item) for item in value) if type(value) in (list, tuple) else change(value)
    )


def _objects(value: Any) -> Any:
    """Read-only, so that a function that writes to its argument fails, and does not just change a copy."""
    if type(value) is Array:
        value = converted(value, None)
        value.flags.writeable = False
    return value
