"""The check of a body's labels: each is put once, and every value is made on every path to its use."""

from collections.abc import Iterator, Sequence

from .graph import Node, walk
from .site import error


def check(body: Sequence[Node], last_uses: Sequence[Node] = ()) -> None:
    """`last_uses` are the values needed when the body ends."""
    _check_put_once(body)
    if not any(node.op in ("label", "br") for node in body):
        return
    blocks: list[list[Node]] = [[]]
    position: dict[object, int] = {}
    for node in body:
        if node.op == "label":
            position[node.attr] = len(blocks)
            blocks.append([])
        blocks[-1].append(node)

    dominators = _dominators(blocks, position)
    home = {node.serial: number for number, block in enumerate(blocks) for node in block}
    for number, block in enumerate(blocks):
        uses = [*_uses(block), *((value, "") for value in last_uses if number == len(blocks) - 1)]
        for value, where in uses:
            if value.serial in home and home[value.serial] not in dominators[number]:
                raise error(f"{value!r} is not made on every path to here: pass it in an alloca", where)


def _check_put_once(body: Sequence[Node]) -> None:
    put: set[object] = set()
    for node in walk(body):
        if node.op == "label":
            if node.attr in put:
                raise error("this label was put before", node.where)
            put.add(node.attr)


def _uses(block: Sequence[Node]) -> Iterator[tuple[Node, str]]:
    for node in walk(block):
        for value in (*node.args, *(node.attr.yields if node.op == "loop" else ())):
            yield value, node.where


def _dominators(blocks: Sequence[Sequence[Node]], position: dict[object, int]) -> list[set[int]]:
    sources: list[list[int]] = [[] for _ in blocks]
    for number, block in enumerate(blocks):
        for label in block[-1].attr if block[-1].op == "br" else ():
            if label not in position:
                raise error("this label is never put in the same function or loop", block[-1].where)
            sources[position[label]].append(number)
    everything = set(range(len(blocks)))
    dominators = [{0}] + [everything] * (len(blocks) - 1)
    while True:
        updated = [{0}] + [
            everything.intersection(*(dominators[source] for source in sources[number])) | {number}
            for number in range(1, len(blocks))
        ]
        if updated == dominators:
            return dominators
        dominators = updated
