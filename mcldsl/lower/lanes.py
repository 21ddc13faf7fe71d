"""Lane vectors, as LLVM's. Every operation has a form that any CPU can run."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ..dsl import ranges
from ..dsl.graph import Node, Type
from ..dsl.ranges import MADD_BITS
from .chains import Chains
from .ir import type_of
from .machine import VECTOR_FEATURES
from .words import Limb


def constant(values: Sequence[int], bits: int) -> str:
    return f"<{', '.join(f'i{bits} {value}' for value in values)}>"


def _repeated(value: int, type: Type) -> str:
    return f"<{', '.join([f'i{type.bits} {value}'] * type.lanes)}>"


def _is_minimum(select: Node) -> bool:
    """Whether a select is `t if t < m else t - m`. Since t - m wraps when t < m, that is the lesser arm."""
    c, x, y = select.args
    if c.op != "icmp" or c.attr != "ult" or y.op != "sub" or not (c.args[0] is x is y.args[0]):
        return False
    m, taken = c.args[1], y.args[1]
    return m is taken or (m.op == taken.op == "const" and m.attr == taken.attr)


def _extremum(select: Node) -> str | None:
    """umin, umax, smin or smax, if a select chooses between the two values that its condition compares."""
    c, x, y = select.args
    if (
        c.op != "icmp"
        or c.attr not in ("ult", "slt")
        or {arg.serial for arg in c.args} != {x.serial, y.serial}
    ):
        return None
    return f"{c.attr[0]}{'min' if c.args[0] is x else 'max'}"


def _doubled_high_factors(trunc: Node) -> list[Node | int] | None:
    """x and y, if a trunc is the upper word of the signed 2 x y, and the ranges show that it fits."""
    bits, (shifted,) = trunc.bit, trunc.args
    if bits not in (16, 32) or bits * trunc.lanes not in (64, 128) or shifted.bit != 2 * bits:
        return None
    if shifted.op != "ashr" or shifted.args[1].constant != bits - 1 or shifted.args[0].op != "mul":
        return None
    factors: list[Node | int] = []
    for wide in shifted.args[0].args:
        if wide.op == "sext" and wide.args[0].bit == bits:
            factors.append(wide.args[0])
        elif wide.constant is not None and abs(ranges.signed(wide).lo) < 1 << bits - 1:
            factors.append(ranges.signed(wide).lo % (1 << bits))
    return factors if len(factors) == 2 and ranges.signed(shifted).hi < 1 << bits - 1 else None


class Lanes:
    def __init__(
        self, cpu: Chains, vector_of: Callable[[Node], str], words_of: Callable[[Node], list[Limb]]
    ) -> None:
        self.cpu = cpu
        self.body = cpu.body
        self.of = vector_of
        self.words_of = words_of
        self._made: dict[tuple[str, int, Type, str], str] = {}

    def lower(self, node: Node) -> str | list[Limb]:
        """A node whose result or first operand is a vector."""
        value, args, type = self.body.value, node.args, type_of(node.type)
        match node.op:
            case "mul":
                return self._multiply(node)
            case "add" | "sub" | "and" | "or" | "xor":
                return self._binary(node.op, node.type, self.of(args[0]), self.of(args[1]))
            case "shl" | "lshr" | "ashr":
                return self._shift(node)
            case "trunc" if "neon" in self.cpu.features and (factors := _doubled_high_factors(node)):
                name = f"aarch64.neon.sqdmulh.v{node.lanes}i{node.bit}"
                words = (_repeated(x, node.type) if isinstance(x, int) else self.of(x) for x in factors)
                return self.body.intrinsic(name, type, *((type, word) for word in words))
            case "zext" | "sext" if args[0].bit == 1:
                return self._widened(node.op, args[0], node.type)
            case "zext" | "sext" | "trunc":
                return value(f"{node.op} {self._typed(args[0])} to {type}")
            case "icmp":
                return value(f"icmp {node.attr} {self._typed(args[0])}, {self.of(args[1])}")
            case "select":
                return self._select(node)
            case "splat":
                return self._splat(self.words_of(args[0]), node.type)
            case "lane":
                return self._lane(args[0], node.attr)
            case "shuffle":
                return self._shuffle(args[0].type, self.of(args[0]), self.of(args[1]), node.attr)
            case "bitcast":
                cast = value(f"bitcast {self._typed(args[0])} to {type}")
                return cast if node.lanes > 1 else self.cpu.unpack(cast, node.bit)
            case "madd52":
                return self._madd52(node)
        return self.of(args[0])

    def _typed(self, node: Node) -> str:
        value = self.of(node) if node.lanes > 1 else self.cpu.pack(self.words_of(node), node.bit)
        return f"{type_of(node.type)} {value}"

    def _binary(self, name: str, type: Type, x: str, y: str | int) -> str:
        return self.body.value(
            f"{name} {type_of(type)} {x}, {_repeated(y, type) if isinstance(y, int) else y}"
        )

    def _shuffle(self, type: Type, x: str, y: str, picks: Sequence[int]) -> str:
        vector = type_of(type)
        mask = f"<{len(picks)} x i32> {constant(picks, 32)}"
        return self.body.value(f"shufflevector {vector} {x}, {vector} {y}, {mask}")

    def _inserted(self, vector: str, type: Type, words: Sequence[Limb], i: int) -> str:
        element = f"i{type.bits} {self.cpu.pack(words, type.bits)}"
        return self.body.value(f"insertelement {type_of(type)} {vector}, {element}, i32 {i}")

    def _splat(self, words: Sequence[Limb], type: Type) -> str:
        return self._shuffle(type, self._inserted("undef", type, words, 0), "undef", [0] * type.lanes)

    def _lane(self, vector: Node, i: int) -> list[Limb]:
        return self.cpu.unpack(self.body.value(f"extractelement {self._typed(vector)}, i32 {i}"), vector.bit)

    def _multiply(self, node: Node) -> str:
        x, y = map(self.of, node.args)
        if node.bit == 64 and all(ranges.unsigned(arg).hi >> 32 == 0 for arg in node.args):
            # LLVM does not know the ranges. The masks tell it, and vanish into a 32 x 32-bit multiply.
            x, y = map(self._low_half, node.args)
        return self._binary("mul", node.type, x, y)

    def _low_half(self, node: Node) -> str:
        if node.op == "zext" or (node.op == "const" and "neon" not in self.cpu.features):
            return self.of(node)

        def make() -> str:
            if "neon" not in self.cpu.features:
                return self._binary("and", node.type, self.of(node), (1 << 32) - 1)
            half = type_of(Type(32, node.lanes))
            narrowed = self.body.value(f"trunc {self._typed(node)} to {half}")
            return self.body.value(f"zext {half} {narrowed} to {type_of(node.type)}")

        return self._once("low half", node, node.type, make)

    def _once(self, what: str, node: Node, type: Type, make: Callable[[], str]) -> str:
        """`make()`, once in each block, since LLVM selects instructions a block at a time."""
        key = (what, node.serial, type, self.body.block)
        if key not in self._made:
            self._made[key] = make()
        return self._made[key]

    def _shift(self, node: Node) -> str:
        cpu, (x, count) = self.cpu, node.args
        if count.constant is not None:
            return self._binary(node.op, node.type, self.of(x), count.constant)
        # LLVM leaves a shift by the whole width undefined, so the last bit is a shift of its own.
        amount, n = self.words_of(count), cpu.count(node.bit)
        within = cpu.less(amount, [node.bit])
        first = cpu.choose(within, amount[:1], [node.bit - 1])
        shifted = self._binary(node.op, node.type, self.of(x), self._splat(first[:n], node.type))
        if within == 1 or node.op == "ashr" or ranges.unsigned(count).hi < node.bit:
            return shifted
        return self._binary(node.op, node.type, shifted, self._splat([cpu.op("xor", within, 1)], node.type))

    def _select(self, node: Node) -> str:
        cpu, type, (c, x, y) = self.cpu, node.type, node.args
        if c.lanes == 1:
            mask = self._splat([cpu.mask(self.words_of(c)[0])] * cpu.count(type.bits), type)
            return self._blend(mask, x, y)
        extremum = "umin" if _is_minimum(node) else _extremum(node)
        if extremum and self._has_extrema(type):
            vector, name = type_of(type), f"{extremum}.v{type.lanes}i{type.bits}"
            return self.body.intrinsic(name, vector, (vector, self.of(x)), (vector, self.of(y)))
        if cpu.features & VECTOR_FEATURES and type.bits in (8, 16, 32, 64):
            if "avx512" in cpu.features:
                return self._blend(self._widened("sext", c, type), x, y)
            chosen = self.body.value(f"select {self._typed(c)}, {self._typed(x)}, {self._typed(y)}")
            return self._opaque(chosen, type)
        vector = "undef"  # LLVM would take the select apart into branches
        for i in range(type.lanes):
            bit = cpu.opaque(self._lane(c, i)[0])
            vector = self._inserted(vector, type, cpu.choose(bit, self._lane(x, i), self._lane(y, i)), i)
        return vector

    def _has_extrema(self, type: Type) -> bool:
        """Whether a minimum or a maximum of such lanes stays in vector registers. Every x86-64 has SSE2."""
        if type.bits == 64:
            return "avx512" in self.cpu.features
        return type.bits in (8, 16, 32) and bool(self.cpu.features & {*VECTOR_FEATURES, "x86_64"})

    def _blend(self, mask: str, x: Node, y: Node) -> str:
        difference = self._binary("xor", x.type, self.of(x), self.of(y))
        return self._binary("xor", x.type, self.of(y), self._binary("and", x.type, difference, mask))

    def _widened(self, op: str, c: Node, type: Type) -> str:
        """The zext or sext of a condition."""

        def make() -> str:
            return self._opaque(self.body.value(f"{op} {self._typed(c)} to {type_of(type)}"), type)

        return self._once(op, c, type, make)

    def _opaque(self, vector: str, type: Type) -> str:
        """The same lanes, hidden from LLVM on a CPU with masked loads and stores.

        LLVM would fold a condition into such an access, and a secret would decide what memory is touched.
        """
        features = self.cpu.features
        if "avx2" not in features or type.bits not in (8, 16, 32, 64):
            return vector
        if type.bits * type.lanes in (128, 256, 512 if "avx512" in features else 256):
            name = type_of(type)
            return self.body.value(f'call {name} asm "", "=v,0"({name} {vector})')
        # Other lengths go as two halves, each a power of two that fills a register at least.
        half = Type(type.bits, max(128 // type.bits, 1 << (type.lanes - 1).bit_length() - 1))
        picks = [min(i, type.lanes - 1) for i in range(2 * half.lanes)]
        low, high = (
            self._opaque(self._shuffle(type, vector, "undef", picks[i : i + half.lanes]), half)
            if i < type.lanes
            else "undef"
            for i in (0, half.lanes)
        )
        return self._shuffle(half, low, high, range(type.lanes))

    def _madd52(self, node: Node) -> str:
        type, (total, x, y) = node.type, map(self.of, node.args)
        if "ifma" in self.cpu.features and type.lanes in (2, 4, 8):
            vector, name = type_of(type), f"x86.avx512.vpmadd52{node.attr[0]}.uq.{64 * type.lanes}"
            return self.body.intrinsic(name, vector, (vector, total), (vector, x), (vector, y))

        def op(name: str, a: str, b: str | int) -> str:
            return self._binary(name, type, a, b)

        half = MADD_BITS // 2
        mask = (1 << half) - 1
        (x0, x1), (y0, y1) = ((op("and", v, mask), op("and", op("lshr", v, half), mask)) for v in (x, y))
        middle = op("add", op("mul", x0, y1), op("mul", x1, y0))
        low = op("add", op("mul", x0, y0), op("shl", op("and", middle, mask), half))
        if node.attr == "low":
            return op("add", total, op("and", low, (1 << MADD_BITS) - 1))
        high = op("add", op("mul", x1, y1), op("add", op("lshr", middle, half), op("lshr", low, MADD_BITS)))
        return op("add", total, high)
