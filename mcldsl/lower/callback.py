"""A call through a pointer that the library's caller gave."""

from collections.abc import Sequence

from ..dsl.graph import Routine
from .ir import Body
from .signature import Signature


def call_back(body: Body, signature: Routine, values: Sequence[str]) -> None:
    """`values` are the arguments as C passes them, and then the pointer."""
    *arguments, pointer = values
    types = Signature(signature, body.module.machine).types
    function = body.value(f"bitcast i8* {pointer} to void ({', '.join(types)})*")
    body.do(f"call void {function}({', '.join(map(' '.join, zip(types, arguments, strict=True)))})")
