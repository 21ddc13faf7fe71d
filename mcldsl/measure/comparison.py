"""Predicted cycles beside measured ones, at this CPU's own issue rates."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ..lower.machine import Machine
from .clock import Loop, race
from .cost import Cost, cost_of
from .instructions import Unit
from .rates import CYCLE, PER_REPEAT, issue_loops
from .workload import Workload


class Measured(NamedTuple):
    """For one element. `latency_ns` is None for an operation that does not chain."""

    operation: str
    cost: Cost
    ns: float
    latency_ns: float | None


class Comparison(NamedTuple):
    """`ghz` is None, and `rates` empty, on an architecture whose rates cannot be measured."""

    ghz: float | None
    rates: dict[Unit, float]
    rows: list[Measured]


def compare(works: Sequence[Workload], machine: Machine) -> Comparison:
    """The rates and the operations are timed in one race, so that they see the same clock."""
    costs = [cost_of(work, machine) for work in works]
    units = issue_loops({unit for cost in costs for unit in cost.arithmetic}, machine)
    loops: dict[object, Loop] = dict(units.items())
    for work in works:
        loops |= {(work, kind): loop for kind, loop in work.loops(machine).items()}
    ns = race(loops)
    rows = [
        Measured(
            work.variant.operation, cost, ns[work, "throughput"] / work.elements, ns.get((work, "latency"))
        )
        for work, cost in zip(works, costs, strict=True)
    ]
    rates = {unit: ns[unit] / ns[CYCLE] for unit in units if unit != CYCLE}
    return Comparison(PER_REPEAT / ns[CYCLE] if units else None, rates, rows)
