"""The cost model: count the instructions that one call executes, and weigh each by its issue rate.

Constant-time code takes one path whatever its operands, so the interpreter can say how often each block of
the listing runs. The model ignores latency and memory, and that different units work side by side.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ..dsl import Buffer, interpret
from ..dsl.graph import Node
from ..dsl.library import Library
from ..lower.machine import Machine
from ..lower.module import Module, lower
from ..toolchain import llvm
from .instructions import Rates, Unit, nominal_rate, unit_of
from .workload import Workload

_BLOCK = re.compile(r"(?:\.LBB\w+:|(?:#|//) %bb\.\d+:)\s*(?:(?:#|//) %([\w.]+))?")
_INSTRUCTION = re.compile(r"\t([a-z][\w.]*)\s*(.*)")


@dataclass(frozen=True)
class Cost:
    """For one element: the arithmetic instructions by unit, and all instructions."""

    architecture: str
    variant: str
    arithmetic: dict[Unit, float]
    instructions: float

    @property
    def multiplies(self) -> float:
        return sum(count for unit, count in self.arithmetic.items() if unit.multiplies)

    def cycles(self, rates: Rates | None = None, *, multiplies_only: bool = False) -> float:
        """The prediction, at measured `rates` or else nominal ones. The multiplies alone give a limit."""
        return sum(
            count * (rates or {}).get(unit, nominal_rate(self.architecture, unit))
            for unit, count in self.arithmetic.items()
            if unit.multiplies or not multiplies_only
        )


def listing_of(work: Workload, machine: Machine) -> tuple[Module, str]:
    """The IR and the assembly of one variant, with whatever it calls."""
    library = Library(work.library.name)
    library.export(work.function)
    module = lower(library, machine)
    return module, llvm.compile_ir(module.text, machine, assembly=True).decode()


def cost_of(work: Workload, machine: Machine) -> Cost:
    """`machine` leaves no choice to run time."""
    module, listing = listing_of(work, machine)
    visits: Counter[int] = Counter()
    args = [
        Buffer(argument.shape.bits, 0) if argument.pointer else argument.length or 0
        for argument in work.spec.arguments
    ]
    interpret(work.function, *args, features=machine.fixed, visit=lambda place: visits.update([id(place)]))

    executed: Counter[Unit | None] = Counter()
    for symbol, routine in module.bodies.items():
        if calls := visits[id(routine.body)]:
            labels = _labels(module.text, symbol)
            runs = dict(zip(labels, [calls, *_block_runs(routine.body, calls, visits)], strict=True))
            code = listing.partition(f"\n{symbol}:")[2].partition("\n.Lfunc_end")[0]
            for times, mnemonic, operands in _weighted(code, runs):
                executed[unit_of(machine.architecture, mnemonic, operands)] += times
    (version,) = module.versions[work.function.name].values()
    arithmetic = {unit: count / work.elements for unit, count in executed.items() if unit and count}
    return Cost(machine.architecture, version.label, arithmetic, executed.total() / work.elements)


def _labels(text: str, symbol: str) -> list[str]:
    """The names of a function's blocks in the IR, in order."""
    found = re.search(rf"^define [^@\n]*@{re.escape(symbol)}\(.*?^}}", text, re.MULTILINE | re.DOTALL)
    return re.findall(r"^([\w.]+):$", found[0] if found else "", re.MULTILINE)


def _block_runs(body: Sequence[Node], runs: int, visits: Counter[int]) -> Iterator[int]:
    """How often each block after the first runs. A label starts one, and a loop one inside and one after."""
    for node in body:
        if node.op == "label":
            runs = visits[id(node)]
            yield runs
        elif node.op == "loop":
            passes = visits[id(node.attr.body)]
            yield passes
            yield from _block_runs(node.attr.body, passes, visits)
            yield runs


def _weighted(code: str, runs: dict[str, int]) -> Iterator[tuple[int, str, str]]:
    """Each instruction, and how often it runs. A block that LLVM added runs as often as the one before it."""
    times = runs["entry"]
    for line in code.splitlines():
        if block := _BLOCK.match(line):
            times = runs.get(block[1], times)
        elif instruction := _INSTRUCTION.match(line):
            yield times, instruction[1], instruction[2]
