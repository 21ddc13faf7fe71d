"""The cells of AArch64's registers, and its operands as capstone prints them."""

import re
from dataclasses import dataclass
from functools import lru_cache

from mcldsl.verify.audit.steps import Expr, Reg, UnknownInstructionError, cell, cells_of

GENERAL = tuple(cell(number) for number in range(31))
SP = cell(31)
FLAGS = {name: 1 << 32 + index for index, name in enumerate("NZCV")}
ALL_FLAGS = sum(FLAGS.values())
DISCARD = cell(36)  # takes what is written to the zero register
TEMPORARY = cell(37)
VECTORS = tuple((cell(38 + 2 * number), cell(39 + 2 * number)) for number in range(32))
ALL_CELLS = (VECTORS[-1][-1].cells << 1) - 1

ELEMENT_BYTES = {"b": 1, "h": 2, "s": 4, "d": 8, "q": 16}


@dataclass(frozen=True, slots=True)
class Operand:
    """`kind` is r (general), z (zero), v (vector, or a list of them), e (element), i (immediate), or w (a
    word, such as a condition, or a shift whose amount is `value`).

    Reading it reads `cells`, writing it writes `writes`. `size` is in bytes, for all of a list.
    """

    kind: str
    size: int = 0
    cells: int = 0
    writes: int = 0
    value: Expr = 0
    lanes: tuple[Reg, ...] = ()
    word: str = ""


_PARTS = re.compile(r"\{[^}]*\}(?:\[\w+\])?|\[[^\]]*\]!?|[^,\s][^,]*")
_GENERAL = re.compile(r"([wx])(\d+|zr)|(w?)sp|fp|lr")
_SCALAR = re.compile(r"([bhsdq])(\d+)")
_VECTOR = re.compile(r"v(\d+)\.(\d*)([bhsdq])")
_ELEMENT = re.compile(r"(.*)\[(\w+)\]")
_WORD = re.compile(
    r"(lsl|lsr|asr|ror|msl|[su]xt[bhwx]|eq|ne|hs|lo|mi|pl|vs|vc|hi|ls|ge|lt|gt|le)(?: #(\w+))?"
)


def split(text: str) -> list[str]:
    return _PARTS.findall(text) if "[" in text or "{" in text else text.split(", ")


@lru_cache(maxsize=1 << 14)
def parse(text: str) -> Operand:
    if text.startswith("#"):
        return Operand("i", value=("range", 0, (1 << 64) - 1) if "." in text else _immediate(text[1:]))
    if match := _GENERAL.fullmatch(text):
        return _general(text, match[2])
    if match := _SCALAR.fullmatch(text):
        return _vectors([int(match[2])], ELEMENT_BYTES[match[1]])
    if match := _WORD.fullmatch(text):
        return Operand("w", value=int(match[2] or "0", 0), word=match[1])
    element = _ELEMENT.fullmatch(text)
    members = [
        _VECTOR.fullmatch(name.strip()) for name in (element[1] if element else text).strip("{}").split(",")
    ]
    numbers = [int(member[1]) for member in members if member]
    if not members[0] or len(numbers) < len(members):
        raise UnknownInstructionError
    size = int(members[0][2] or 1) * ELEMENT_BYTES[members[0][3]]
    if element is None:
        return _vectors(numbers, size)
    lanes = tuple(VECTORS[number][int(element[2], 0) * size // 8] for number in numbers)
    value = lanes[0] if size == 8 else ("range", 0, (1 << 8 * size) - 1)
    return Operand("e", size * len(lanes), cells_of(*lanes), cells_of(*lanes), value, lanes)


def _immediate(text: str) -> int:
    try:
        return int(text, 16) if text.startswith("00") else int(text, 0)
    except ValueError:
        raise UnknownInstructionError from None


def _general(name: str, number: str | None) -> Operand:
    size = 4 if name[0] == "w" else 8
    if number == "zr":
        return Operand("z", size, 0, DISCARD.cells, 0, (DISCARD,))
    whole = (GENERAL[int(number)] if number else {"fp": GENERAL[29], "lr": GENERAL[30]}.get(name, SP)).cells
    register = Reg(whole, whole, 8 * size)
    return Operand("r", size, whole, whole, register, (register,))


def _vectors(numbers: list[int], size: int) -> Operand:
    """Writing less than a whole vector clears the rest of it."""
    lanes = tuple(lane for number in numbers for lane in VECTORS[number][: 1 + (size > 8)])
    writes = cells_of(*(lane for number in numbers for lane in VECTORS[number]))
    value = lanes[0] if size >= 8 else ("zext", lanes[0], 8 * size)
    return Operand("v", size * len(numbers), cells_of(*lanes), writes, value, lanes)


_SHIFTS = {"lsl": "shl", "lsr": "shr", "asr": "sar"}
_EXTENDED_BITS = {"b": 8, "h": 16, "w": 32, "x": 64}


def modified(value: Expr, modifier: Operand) -> Expr:
    """A value after the shift or the extension that follows it among the operands."""
    if modifier.word in _SHIFTS:
        return _SHIFTS[modifier.word], value, modifier.value
    if modifier.word[1:3] != "xt":
        return "range", 0, (1 << 64) - 1
    extension = "sext" if modifier.word[0] == "s" else "zext"
    return "shl", (extension, value, _EXTENDED_BITS[modifier.word[3]]), modifier.value
