"""Operation counts, read from the graph."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from mcldsl.dsl import Function, IntPtr, Value, Void, assume, loadN, storeN
from mcldsl.dsl.graph import Node, Routine
from mcldsl.errors import InputError

from .arithmetic import Widening
from .plan import Plan


@dataclass
class Counts:
    """A vector operation counts once.

    `scalings` are shifts and products by constants. `adds` counts additions and subtractions by their width.
    `fusable` of those take a product that nothing else uses, so a multiply-add does them for nothing.
    """

    multiplies: int = 0
    scalings: int = 0
    adds: Counter[int] = field(default_factory=Counter)
    fusable: int = 0


def count(routine: Routine) -> Counts:
    """The secret arithmetic that one call runs, with that of its loops and callees."""
    counts = Counts()
    _add_routine(counts, routine, 1)
    return counts


def traced_counts(plan: Plan, n: int, wrap: int | None = None) -> Counts:
    """The counts for n coefficients of 32 bits, multiplied into 64; mod t^n - wrap if that is given."""
    z, x, y = IntPtr(64), IntPtr(32), IntPtr(32)
    with Function("product", Void, z, x, y, private=True) as function:
        a, b = ([assume(loadN(operand, 1, i), 2) for i in range(n)] for operand in (x, y))
        arithmetic = Widening(64, signed=True)
        result: Sequence[Value] = (
            plan.product(a, b, arithmetic) if wrap is None else plan.wrapped_product(a, b, wrap, arithmetic)
        )
        for i, coefficient in enumerate(result):
            storeN(coefficient, z, i)
    return count(function)


def _add_routine(counts: Counts, routine: Routine, times: int) -> None:
    if routine.alternatives:
        routine = routine.traced(routine.alternatives[0])
    _add_body(counts, routine.body, times)


def _add_body(counts: Counts, body: Sequence[Node], times: int) -> None:
    uses = Counter(arg.serial for node in body for arg in node.args)
    for node in body:
        if node.op == "loop":
            passes = node.args[0].constant
            if passes is None:
                raise InputError(f"{node.where}: cannot count a loop whose length is known only at run time")
            _add_body(counts, node.attr.body, times * passes)
        elif node.op == "call":
            _add_routine(counts, node.attr, times)
        elif not node.secret:
            continue
        elif _is_product(node):
            counts.multiplies += times
        elif node.op in ("mul", "shl", "lshr", "ashr"):
            counts.scalings += times
        elif node.op in ("add", "sub"):
            counts.adds[node.bit] += times
            counts.fusable += times * any(_is_product(arg) and uses[arg.serial] == 1 for arg in node.args)


def _is_product(node: Node) -> bool:
    return node.op == "madd52" or (node.op == "mul" and all(arg.op != "const" for arg in node.args))
