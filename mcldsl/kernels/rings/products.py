"""A ring's product as a function of the DSL, by the plan of the caller's choice."""

from __future__ import annotations

import functools

from mcldsl.dsl import Alternative, Dispatch, IntPtr, Value, Void

from . import assembly
from .method import Task
from .ntt import transform_for
from .ring import Quotient
from .vectors import UNITS, Unit


def product(
    ring: Quotient,
    name: str = "ring_mul",
    *,
    plan: str | None = None,
    small: int | None = None,
    private: bool = True,
    doc: str = "",
) -> Dispatch:
    terms = dict(ring.terms)
    task = Task(ring.q, ring.n, small, (-terms.get(0, 0), -terms.get(1, 0)))
    method = transform_for(task)

    def body(unit: Unit, z: Value, x: Value, y: Value) -> None:
        assembly.multiply(task, method, unit, z, x, y)

    widths = {"h": ring.bits, "f": ring.bits, "g": 8 if small else ring.bits}
    args = [IntPtr(b, name=n, ctype=f"int{b}_t", count=ring.n, const=n != "h") for n, b in widths.items()]
    alternatives = [Alternative(u.name, functools.partial(body, u), frozenset(u.needs)) for u in UNITS]
    return Dispatch(name, Void, *args, alternatives=alternatives, private=private, doc=doc)
