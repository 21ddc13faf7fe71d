"""Pointers, and the words that use them. Memory is little-endian, and any two pointers may alias."""

from collections.abc import Iterable

from . import names
from .graph import VOID, Data, Declared, Node, Type
from .site import error, site
from .values import Imm, Operand, Value, argument, constant, emit, integer, residue, scalar, whole, width


def IntPtr(
    bits: int,
    *,
    public: bool = False,
    name: str | None = None,
    ctype: str | None = None,
    count: int | str | None = None,
    const: bool | None = None,
) -> Value:
    """A pointer argument. `public` speaks of its data.

    `ctype` and `count`, a number of items of that C type, declare it in the header. It is const there if
    nothing stores through it, unless `const` says which.
    """
    if count is not None and not isinstance(count, str):
        count = whole(count, "count", least=1)
    return argument(Type(width(bits), pointer=True), name, Declared(public, ctype, count, const))


def pointer(ptr: object) -> Value:
    if not isinstance(ptr, Value) or not ptr.type.pointer:
        raise error(f"expected a pointer, not {ptr!r}")
    return ptr


def is_constant(ptr: Node) -> bool:
    return ptr.root.op == "data" or (ptr.root.op == "arg" and ptr.root.attr.const is True)


def makeVar(name: str, bits: int, values: int | Iterable[int]) -> Value:
    """A pointer to public constant data: one integer of `bits` bits, or a table of them."""
    names.check(name, "the name of constant data", private=True)
    listed = list(values) if isinstance(values, Iterable) and getattr(values, "ndim", 1) > 0 else [values]
    bits = width(bits)
    if not listed:
        raise error(f"{name} has no values")
    data = Data(name, bits, tuple(residue(value, bits) for value in listed))
    node = Value("data", Type(data.bits, pointer=True), attr=data)
    node.where, node.name = site()[0], name
    return node


def alloca(bits: int, n: int = 1) -> Value:
    """A pointer to `n` uninitialised integers that live until the function returns."""
    return emit("alloca", Type(width(bits), pointer=True), attr=whole(n, "the size of an alloca", least=1))


def getelementptr(ptr: Value, i: Operand) -> Value:
    """The pointer `i` elements further on. An index narrower than 64 bits is unsigned."""
    index = scalar(i) if isinstance(i, Value) else Imm(i)
    if index.bit > 64:
        raise error(f"an index has at most 64 bits, not {index.bit}")
    return pointer(ptr) if index.constant == 0 else emit("gep", pointer(ptr).type, (ptr, index))


def cast(ptr: Value, bits: int) -> Value:
    """The same address, as a pointer to integers of `bits` bits."""
    type = Type(width(bits), pointer=True)
    return ptr if pointer(ptr).bit == type.bits else emit("cast", type, (ptr,))


def load(ptr: Value) -> Value:
    return loadN(ptr, 1)


def loadN(ptr: Value, n: int, offset: Operand = 0) -> Value:
    """`n` elements as one integer, beginning `offset` elements on."""
    type = Type(width(pointer(ptr).bit * whole(n, "a number of elements", least=1)))
    ptr = getelementptr(ptr, offset)
    start = _checked_offset(ptr, type)
    if ptr.root.op == "data" and start is not None:
        return constant(_read(ptr.root.attr, start, type.bits), type)
    return load_as(ptr, type)


def load_as(ptr: Value, type: Type) -> Value:
    _checked_offset(ptr, type)
    return emit("load", type, (ptr,))


def store(value: Operand, ptr: Value) -> None:
    """Store one element."""
    stored = integer(value) if isinstance(value, Value) else Imm(value, pointer(ptr).bit)
    if stored.bit != pointer(ptr).bit:
        raise error(f"width mismatch: cannot store {stored.type} through {ptr.type}; storeN stores several")
    storeN(stored, ptr)


def storeN(value: Value, ptr: Value, offset: Operand = 0) -> None:
    """Store an integer or a vector as consecutive elements, beginning `offset` elements on."""
    if integer(value).bit * value.lanes % pointer(ptr).bit:
        raise error(f"width mismatch: {value.type} is not a whole number of elements of {ptr.type}")
    if is_constant(ptr):
        raise error(f"cannot store through {ptr.root!r}, which is constant")
    ptr = getelementptr(ptr, offset)
    _checked_offset(ptr, value.type)
    emit("store", VOID, (value, ptr))


def index_of(index: Node, value: int) -> int:
    """The number of elements that an index with this unsigned value stands for."""
    return value - (value >> 63 << 64) if index.bit == 64 else value


def _checked_offset(ptr: Node, type: Type) -> int | None:
    """The offset in bits from the pointer's root, if it is constant. An access out of bounds is an error."""
    offset = 0
    while ptr.op in ("gep", "cast"):
        if ptr.op == "gep":
            index = ptr.args[1]
            if index.constant is None:
                return None
            offset += index_of(index, index.constant) * ptr.bit
        ptr = ptr.args[0]
    if ptr.op != "arg":
        size = ptr.bit * (ptr.attr if ptr.op == "alloca" else len(ptr.attr.values))
        if offset < 0 or offset + type.bits * type.lanes > size:
            raise error(f"{type} at bit {offset} lies outside {ptr!r}, which has {size} bits")
    return offset


def _read(data: Data, start: int, bits: int) -> int:
    first, last = start // data.bits, (start + bits - 1) // data.bits
    joined = sum(value << (i * data.bits) for i, value in enumerate(data.values[first : last + 1]))
    return joined >> (start % data.bits) & ((1 << bits) - 1)
