"""Errors in a formula. Each begins with the user's own file and line."""

import os

from mcldsl.dsl.site import user_frame
from mcldsl.errors import TraceError

_PACKAGE = os.path.dirname(os.path.dirname(os.path.dirname(__file__))) + os.sep


class TraceTypeError(TraceError, TypeError):
    """A value of a type, a field or a shape that the formula cannot take."""


class TraceIndexError(TraceError, IndexError):
    """An index that can leave its table."""


def misuse(message: str, kind: type[TraceError] = TraceError) -> TraceError:
    frame = user_frame(_PACKAGE)
    return kind(f"{frame.f_code.co_filename}:{frame.f_lineno}: {message}")


def wrong_type(message: str) -> TraceError:
    return misuse(message, TraceTypeError)
