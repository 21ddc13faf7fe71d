"""How much of each value is used, so that lowering makes no word that nothing reads."""

from collections import Counter
from collections.abc import Sequence

from ..dsl.graph import Node
from ..dsl.interval import Range

_WIDEST_WORD = 64
_EFFECTS = frozenset({"store", "call", "ret", "br", "label", "loop"})
_LOW_BITS_ONLY = frozenset(
    {"add", "sub", "mul", "and", "or", "xor", "zext", "sext", "trunc", "assume", "ensure", "declassify"}
)


class Demand:
    """`bits[n.serial]` low bits of node n are used, by `users[n.serial]` nodes. An unused node is absent."""

    def __init__(self, body: Sequence[Node]) -> None:
        self.bits: dict[int, int] = {}
        self.users: Counter[int] = Counter()
        self._visit(body)

    def _visit(self, body: Sequence[Node]) -> None:
        for node in reversed(body):
            if node.op in _EFFECTS:
                self.bits[node.serial] = node.bit
            elif node.serial not in self.bits:
                continue
            if node.op == "loop":
                for value in node.attr.yields:
                    self._want(value, value.bit)
                self._visit(node.attr.body)
            for position, arg in enumerate(node.args[:1] if node.op in ("assume", "ensure") else node.args):
                self._want(arg, min(arg.bit, self._needed(node, position)))

    def _needed(self, node: Node, position: int) -> int:
        wanted = self.bits[node.serial]
        if node.args[position].lanes > 1:
            return node.args[position].bit
        if node.op == "trunc" and wanted == node.bit and node.args[0].range.within(Range.full(node.bit)):
            # No mask will clear the rest of the top word, so those bits must be the zeros of the range.
            return wanted + -wanted % _WIDEST_WORD
        if node.op in _LOW_BITS_ONLY or (node.op == "select" and position):
            return wanted
        if node.op in ("shl", "lshr") and not position and (count := node.args[1].constant) is not None:
            return wanted if node.op == "shl" else wanted + count
        return node.args[position].bit

    def _want(self, node: Node, bits: int) -> None:
        self.bits[node.serial] = max(bits, self.bits.get(node.serial, 0))
        self.users[node.serial] += 1
