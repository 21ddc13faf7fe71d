"""Lane vectors. The words of arithmetic, `select` and `storeN` act on them lane by lane."""

from collections.abc import Sequence

from .graph import Declared, Type
from .interval import Range
from .memory import getelementptr, load_as, pointer
from .site import error
from .values import (
    Operand,
    Value,
    argument,
    emit,
    integer,
    like,
    listed,
    residue,
    scalar,
    vector_type,
    whole,
    width,
)


def _vector(x: object) -> Value:
    value = integer(x)
    if value.lanes == 1:
        raise error(f"expected a lane vector, not {value.type}")
    return value


def Vec(lanes: int, bits: int, *, public: bool = False) -> Value:
    """A vector argument of a private function, or the type of its result."""
    return argument(vector_type(lanes, bits), None, Declared(public))


def VecImm(values: Sequence[int], bits: int) -> Value:
    """A constant vector."""
    values = listed(values, "the values of a vector")
    type = vector_type(len(values), bits)
    node = Value("const", type, attr=tuple(residue(value, type.bits) for value in values))
    node.range = Range(min(node.attr), max(node.attr))
    return node


def loadVec(ptr: Value, lanes: int, offset: Operand = 0) -> Value:
    """`lanes` consecutive elements, beginning `offset` elements on."""
    return load_as(getelementptr(ptr, offset), vector_type(lanes, pointer(ptr).bit))


def splat(x: Value, lanes: int) -> Value:
    """`x` in every lane."""
    return emit("splat", vector_type(lanes, scalar(x).bit), (x,))


def lane(x: Value, i: int) -> Value:
    """One lane, as an integer."""
    if whole(i, "a lane", least=0) >= _vector(x).lanes:
        raise error(f"{x.type} has no lane {i}")
    return emit("lane", Type(x.bit), (x,), int(i))


def shuffle(x: Value, y: Operand, picks: Sequence[int]) -> Value:
    """The lanes `picks` of `x` followed by `y`."""
    chosen = tuple(whole(i, "a lane", least=0) for i in listed(picks, "the picks of a shuffle"))
    type = vector_type(len(chosen), _vector(x).bit)
    if max(chosen) >= 2 * x.lanes:
        raise error(f"two of {x.type} have no lane {max(chosen)}")
    return emit("shuffle", type, (x, like(x, y)), chosen)


def bitcast(x: Value, bits: int) -> Value:
    """The same bits, as lanes of `bits` bits. One lane is an integer."""
    total, bits = integer(x).bit * x.lanes, width(bits)
    if total % bits:
        raise error(f"{x.type} does not divide into lanes of {bits} bits")
    type = Type(bits) if bits == total else vector_type(total // bits, bits)
    return x if bits == x.bit else emit("bitcast", type, (x,))


def _madd52(half: str, total: Value, x: Operand, y: Operand) -> Value:
    if _vector(total).bit != 64:
        raise error(f"madd52 needs lanes of 64 bits, not {total.type}")
    return emit("madd52", total.type, (total, like(total, x), like(total, y)), half)


def madd52lo(total: Value, x: Operand, y: Operand) -> Value:
    """`total` plus the low 52 bits of the product of the low 52 bits of `x` and of `y`."""
    return _madd52("low", total, x, y)


def madd52hi(total: Value, x: Operand, y: Operand) -> Value:
    """`total` plus the high 52 bits of the product of the low 52 bits of `x` and of `y`."""
    return _madd52("high", total, x, y)
