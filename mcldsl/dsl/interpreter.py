"""Runs the graph on Python integers, checking every access to memory and every range as it goes."""

from __future__ import annotations

import operator
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, NamedTuple

from ..errors import CheckError
from .callback import CallbackType, signature_of
from .graph import Node, Routine
from .memory import index_of
from .ranges import MADD_BITS
from .site import error
from .values import listed, residue, whole


class Buffer:
    """Memory for a pointer argument: `bits` bits, holding the integer `value`, or uninitialised."""

    def __init__(self, bits: int, value: int | None = None) -> None:
        self.bits = whole(bits, "the size of a buffer", least=0)
        self.value = 0 if value is None else residue(value, self.bits)
        self._written = 0 if value is None else (1 << self.bits) - 1

    def read(self, offset: int, bits: int) -> int:
        mask = self._mask(offset, bits)
        if self._written & mask != mask:
            raise CheckError("a load reads memory that was never written")
        return (self.value & mask) >> offset

    def write(self, offset: int, bits: int, value: int) -> None:
        mask = self._mask(offset, bits)
        self.value = self.value & ~mask | value << offset
        self._written |= mask

    def _mask(self, offset: int, bits: int) -> int:
        if offset < 0 or offset + bits > self.bits:
            raise CheckError(f"bits {offset} to {offset + bits} lie outside a buffer of {self.bits}")
        return ((1 << bits) - 1) << offset


class _Pointer(NamedTuple):
    buffer: Buffer
    offset: int


Lanes = tuple[int, ...]
Argument = int | Sequence[int] | Buffer | Callable[..., object]
Visit = Callable[[object], None]


def interpret(
    routine: Routine, *args: Argument, features: Collection[str] = (), visit: Visit = lambda place: None
) -> Any:
    """Run a function on integers, sequences of lanes and Buffers, as a CPU with `features` would.

    A callback is a Python function, which gets each pointer as a `buffer` and an `offset` in bits.
    `visit` is shown each body as it begins, and each label that control passes.
    Raises CheckError if an assumption is false, or if memory is misused.
    """
    if not isinstance(routine, Routine) or not (routine.body or routine.alternatives):
        raise error(f"expected a Function that has a body, not {routine!r:.80}")
    if len(args) != len(routine.params):
        raise error(f"{routine.name} takes {len(routine.params)} arguments, not {len(args)}")
    values = [
        _given(arg, param, f"argument {name} of {routine.name}")
        for arg, param, name in zip(args, routine.params, routine.param_names, strict=True)
    ]
    result = _call(routine, values, frozenset(listed(features, "features")), visit)
    if isinstance(result, _Pointer):
        return result.buffer
    return result[0] if result is not None and len(result) == 1 else result


def _given(arg: object, param: Node, what: str) -> Any:
    if signature_of(param):
        if not callable(arg):
            raise error(f"{what} must be a Python function, not {arg!r:.80}")
        return arg
    if param.type.pointer:
        if not isinstance(arg, Buffer):
            raise error(f"{what} must be a Buffer, not {arg!r:.80}")
        return _Pointer(arg, 0)
    lanes = listed(arg, what) if param.lanes > 1 else [arg]
    if len(lanes) != param.lanes:
        raise error(f"{what} has {param.lanes} lanes, not {len(lanes)}")
    return tuple(whole(lane, what) % (1 << param.bit) for lane in lanes)


def _call(routine: Routine, args: Sequence[Any], features: frozenset[str], visit: Visit) -> Any:
    if isinstance(routine, CallbackType):
        args[-1](*(arg if isinstance(arg, _Pointer) else arg[0] for arg in args[:-1]))
        return None
    if routine.alternatives:
        usable = [choice for choice in routine.alternatives if choice.needs <= features]
        if not usable:
            raise CheckError(f"no alternative of {routine.name} runs with the features {sorted(features)}")
        routine = routine.traced(usable[0])
    frame = _Frame(features, visit)
    frame.bind(routine.params, args)
    return frame.run(routine.body)


def _join(values: Iterable[int], bits: int) -> int:
    return sum(value << (i * bits) for i, value in enumerate(values))


def _cut(value: int, node: Node) -> Lanes:
    return tuple(value >> (i * node.bit) & ((1 << node.bit) - 1) for i in range(node.lanes))


def _signed(value: int, bits: int) -> int:
    return value - (value >> (bits - 1) << bits)


class _Frame:
    def __init__(self, features: frozenset[str], visit: Visit) -> None:
        self.visit = visit
        self.features = features
        self.values: dict[int, Any] = {}

    def bind(self, nodes: Sequence[Node], values: Sequence[Any]) -> None:
        self.values.update((node.serial, value) for node, value in zip(nodes, values, strict=True))

    def get(self, node: Node) -> Any:
        if node.op == "const":
            return node.attr
        if node.op == "data" and node.serial not in self.values:
            data = node.attr
            self.values[node.serial] = _Pointer(
                Buffer(data.bits * len(data.values), _join(data.values, data.bits)), 0
            )
        return self.values[node.serial]

    def run(self, body: Sequence[Node]) -> Any:
        self.visit(body)
        position = 0
        while position < len(body):
            node = body[position]
            args = [self.get(arg) for arg in node.args]
            position += 1
            if node.op == "ret":
                return args[0] if args else None
            if node.op == "br":
                label = node.attr[0 if not args or args[0][0] else 1]
                position = next(
                    i for i, other in enumerate(body) if other.op == "label" and other.attr is label
                )
            elif node.op == "label":
                self.visit(node)
            elif node.op == "call":
                self.values[node.serial] = _call(node.attr, args, self.features, self.visit)
            elif node.op == "loop":
                self.values[node.serial] = self._loop(node, args[0][0], args[1:])
            else:
                try:
                    self.values[node.serial] = _checked(node, args, evaluate(node, args))
                except CheckError as failure:
                    raise CheckError(f"{node.where}: {failure}") from None
        return None

    def _loop(self, node: Node, count: int, state: list[Any]) -> list[Any]:
        loop = node.attr
        for i in range(count):
            self.bind((loop.index, *loop.carried), ((i,), *state))
            self.run(loop.body)
            state = [self.get(value) for value in loop.yields]
        return state


def _checked(node: Node, args: Sequence[Any], result: Any) -> Any:
    if node.bit and not node.type.pointer:
        for i, value in enumerate(result):
            limited = node.op in ("assume", "ensure") and len(args) == 2
            if not node.range.holds(value, node.bit) or (limited and value >= args[1][i]):
                kind = "assumed" if node.op == "assume" else "derived"
                raise CheckError(f"{node!r} is {value:#x}, outside its {kind} range")
    return result


_LANEWISE: dict[str, Callable[..., int]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "zext": int,
    "trunc": int,
}


def evaluate(node: Node, args: Sequence[Any]) -> Any:
    """The meaning of each operation that is not one of control. An integer is a tuple of its lanes."""
    match node.op:
        case "label":
            return None
        case "alloca":
            return _Pointer(Buffer(node.bit * node.attr), 0)
        case "gep":
            return _Pointer(args[0].buffer, args[0].offset + index_of(node.args[1], args[1][0]) * node.bit)
        case "load":
            return _cut(args[0].buffer.read(args[0].offset, node.bit * node.lanes), node)
        case "store":
            bits = node.args[0].bit
            return args[1].buffer.write(args[1].offset, bits * len(args[0]), _join(args[0], bits))
        case "cast" | "assume" | "ensure" | "declassify":
            return args[0]
        case "result":
            return args[0][node.attr]
    return tuple(value & ((1 << node.bit) - 1) for value in _arithmetic(node, args))


def _arithmetic(node: Node, args: Sequence[Lanes]) -> Iterable[int]:
    bits = node.args[0].bit
    match node.op:
        case "sext":
            return (_signed(x, bits) for x in args[0])
        case "shl":
            return (x << min(args[1][0], bits) for x in args[0])
        case "lshr":
            return (x >> min(args[1][0], bits) for x in args[0])
        case "ashr":
            return (_signed(x, bits) >> min(args[1][0], bits) for x in args[0])
        case "icmp" if node.attr == "slt":
            return (_signed(x, bits) < _signed(y, bits) for x, y in zip(*args, strict=True))
        case "icmp":
            return map({"eq": operator.eq, "ne": operator.ne, "ult": operator.lt}[node.attr], *args)
        case "select":
            conditions = args[0] * (node.lanes // len(args[0]))
            return (x if c else y for c, x, y in zip(conditions, *args[1:], strict=True))
        case "concat":
            total = 0
            for part, (value,) in zip(reversed(node.args), reversed(args), strict=True):
                total = total << part.bit | value
            return (total,)
        case "bswap":
            return (int.from_bytes(args[0][0].to_bytes(bits // 8, "little"), "big"),)
        case "splat":
            return args[0] * node.lanes
        case "lane":
            return (args[0][node.attr],)
        case "shuffle":
            return ((args[0] + args[1])[i] for i in node.attr)
        case "bitcast":
            return _cut(_join(args[0], bits), node)
        case "madd52":
            mask, shift = (1 << MADD_BITS) - 1, MADD_BITS if node.attr == "high" else 0
            return (t + ((x & mask) * (y & mask) >> shift & mask) for t, x, y in zip(*args, strict=True))
    return map(_LANEWISE[node.op], *args)
