"""Walks over blocks: what is reachable, how loops nest, and which registers a function uses."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple

from mcldsl.verify.audit.callbacks import clobbered
from mcldsl.verify.audit.program import Block
from mcldsl.verify.audit.steps import Flow, Guard, Kind, Load, Machine, cells_of


class Loop(NamedTuple):
    """Every cycle among `members` that avoids `head` lies in a loop of `body`."""

    head: Block
    body: list[Block | Loop]
    members: frozenset[Block]


def postorder(roots: Iterable[Block], edges: Callable[[Block], Iterable[Block]]) -> list[Block]:
    order: list[Block] = []
    seen: set[Block] = set()
    stack: list[tuple[Block | None, Iterable[Block]]] = [(None, iter(roots))]
    while stack:
        block, rest = stack[-1]
        for child in rest:
            if child not in seen:
                seen.add(child)
                stack.append((child, iter(edges(child))))
                break
        else:
            stack.pop()
            if block is not None:
                order.append(block)
    return order


def reachable(entry: Block) -> list[Block]:
    """All the blocks that can run, those of callees too, the entry first."""
    return postorder([entry], lambda block: filter(None, (block.target, block.following)))[::-1]


def schedule(entry: Block) -> list[Block | Loop]:
    """An order in which every edge leads forward, or to the head of a loop that it is in."""
    return _nest([entry], frozenset(postorder([entry], lambda block: block.successors)))


def _nest(roots: list[Block], blocks: frozenset[Block]) -> list[Block | Loop]:
    """Kosaraju's strongly connected components, again within each one without its head."""
    order = postorder(roots, lambda block: filter(blocks.__contains__, block.successors))[::-1]
    predecessors: dict[Block, list[Block]] = {block: [] for block in order}
    for block in order:
        for after in block.successors:
            if after in blocks:
                predecessors[after].append(block)
    placed: set[Block] = set()
    nested: list[Block | Loop] = []
    for head in order:
        if head in placed:
            continue
        placed.add(head)
        found = [head]
        for block in found:
            for before in predecessors[block]:
                if before not in placed:
                    placed.add(before)
                    found.append(before)
        members = frozenset(found)
        if len(members) == 1 and head not in head.successors:
            nested.append(head)
        else:
            inner = members - {head}
            nested.append(Loop(head, _nest([b for b in head.successors if b in inner], inner), members))
    return nested


class Usage(NamedTuple):
    """The cells that a function may write, and those whose content on entry may matter to it.

    A cell that is wrongly missing from `inputs` is taken for secret, so only `writes` has to be complete.
    """

    inputs: int
    writes: int


class Usages:
    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._saved = cells_of(*machine.saved, machine.link, machine.stack_pointer)
        self._of_functions: dict[Block, Usage] = {}
        self._of_blocks: dict[Block, tuple[int, int, int]] = {}
        self._live: dict[Block, int] = {}

    def live(self, block: Block) -> int:
        """The cells that may matter from this block on, once the usage of its function is known."""
        return self._live[block] | self._saved

    def of(self, entry: Block) -> Usage:
        if entry not in self._of_functions:
            for function in postorder([entry], self._new_callees):
                self._of_functions[function] = self._solve(function)
        return self._of_functions[entry]

    def _new_callees(self, entry: Block) -> list[Block]:
        callees = (block.callee for block in postorder([entry], lambda block: block.successors))
        return [callee for callee in callees if callee is not None and callee not in self._of_functions]

    def _solve(self, entry: Block) -> Usage:
        blocks = postorder([entry], lambda block: block.successors)
        effects = {block: self._block(block) for block in blocks}
        writes = 0
        for _, _, written in effects.values():
            writes |= written
        live = dict.fromkeys(blocks, 0)
        changed = True
        while changed:
            changed = False
            for block in blocks:
                returns = block.transfer is not None and block.transfer.kind is Kind.RETURN
                after = self._machine.results & writes if returns else 0
                for successor in block.successors:
                    after |= live[successor]
                reads, replaced, _ = effects[block]
                before = reads | after & ~replaced
                changed |= before != live[block]
                live[block] = before
        for block, cells in live.items():
            self._live[block] = self._live.get(block, 0) | cells
        return Usage(live[entry] & ~self._saved & ~self._machine.flags, writes)

    def _block(self, block: Block) -> tuple[int, int, int]:
        """The cells that a block reads before it replaces them, that it replaces, and that it may write."""
        if block in self._of_blocks:
            return self._of_blocks[block]
        reads = replaced = writes = 0
        for step in block.steps:
            if isinstance(step, Flow):
                reads |= step.reads & ~replaced
                if step.keeps:
                    replaced |= step.writes & ~step.keeps
                    writes |= step.writes
                else:
                    replaced |= step.writes
            elif isinstance(step, Guard):
                reads |= step.cells & ~replaced
            elif isinstance(step, Load):
                reads |= step.address.cells & ~replaced
                replaced |= step.cells | step.zeroes
            else:
                reads |= (step.address.cells | step.cells) & ~replaced
        if block.transfer is not None:
            reads |= block.transfer.reads & ~replaced
        if block.calls_back:
            reads |= cells_of(*self._machine.arguments) & ~replaced
            replaced |= clobbered(self._machine)
        if block.callee is not None:
            callee = self._of_functions.get(block.callee, Usage(0, self._machine.cells))  # or it recurses
            reads |= callee.inputs & ~replaced
            replaced |= callee.writes | self._machine.link.cells
        self._of_blocks[block] = reads, replaced, writes | replaced
        return self._of_blocks[block]
