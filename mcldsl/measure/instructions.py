"""Which kind of arithmetic an instruction is, and what each kind costs on a typical core."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import NamedTuple


class Unit(NamedTuple):
    """A kind of arithmetic instruction, at a vector width in bits; 0 is scalar."""

    kind: str
    width: int = 0

    @property
    def multiplies(self) -> bool:
        return "multiply" in self.kind

    def __str__(self) -> str:
        return f"{self.width}-bit vector {self.kind}" if self.width else self.kind


WIDE, LOW, FUSED, FLOAT = "full multiply", "multiply", "52-bit multiply-add", "floating multiply"
SIMPLE, SHIFT = "add or logic", "shift or shuffle"

# The first pattern that matches decides. Moves, loads, stores and control match none.
_SCALAR = {
    "x86_64": [
        (WIDE, r"mulx?[lq]"),
        (LOW, r"imul[lq]"),
        (SHIFT, r"(sh[lr][dx]?|sarx?|ro[lr]x?|bswap)[bwlq]"),
        (SIMPLE, r"(ad[dc]|ad[co]x|sub|sbb|andn?|x?or|ne[g]|not|inc|dec|cmp|test|lea)[bwlq]|cmov\w+|set\w+"),
    ],
    "aarch64": [
        (LOW, r"[us]?m(ul[hl]?|addl?|subl?|neg)"),
        (SHIFT, r"ls[lr]|asr|ror|extr|[us]bf\w+|bf\w+|rev\w*"),
        (SIMPLE, r"(ad[dc]|sub|sbc|ngc|neg|and|bic)s?|or[rn]|eo[rn]|mvn|cm[pn]|tst|cs\w+|cin[cv]|cneg"),
    ],
    "riscv64": [
        (LOW, r"mul\w*"),
        (SHIFT, r"s(ll|r[la])i?w?"),
        (SIMPLE, r"(add|sub|and|x?or)i?w?|slti?u?|s(eq|ne|gt|lt)z|negw?|not"),
    ],
}
_VECTOR = {
    "x86_64": [
        (FUSED, r"vpmadd52\w+"),
        (LOW, r"v?p(mul|madd)\w+"),
        (FLOAT, r"vfn?m\w+|v?mulp[sd]"),
        (
            SHIFT,
            r"v?(ps[lr]\w+|p?shuf\w+|p?unpck\w+|perm\w+|p?align\w+|pack\w+|insert\w+|extract\w+|pmov[sz]x\w+)",
        ),
        (SIMPLE, r"v?p?(add|sub|and|x?or|min|max|cmp|test|blend|ternlog|abs|round|rndscale|cvt)\w*"),
    ],
    "aarch64": [
        (FLOAT, r"fm(ul|l[as])"),
        (LOW, r"[us]?m(ul|l[as])l?2?|sqr?dm\w+"),
        (SHIFT, r"[us]?sh\w+|[us]sra|s[lr]i|zip.|uzp.|trn.|ext|tbl|xtn2?|rev\w+"),
        (SIMPLE, r"[usf]?(add|sub|min|max)\w*|and|bi[cft]|bsl|or[rn]|eor|mvn|neg|cm\w+"),
    ],
    "riscv64": [],
}
_WIDTHS = {"%zmm": 512, "%ymm": 256, "%xmm": 128}


def unit_of(architecture: str, mnemonic: str, operands: str) -> Unit | None:
    """None for an instruction that is not arithmetic."""
    width = next((bits for register, bits in _WIDTHS.items() if register in operands), 0)
    if architecture == "aarch64" and re.search(r"\bv\d+\.", operands):
        width = 128
    if architecture == "x86_64" and mnemonic == "imulq" and "," not in re.sub(r"\(.*\)", "", operands):
        return Unit(WIDE)
    patterns = (_VECTOR if width else _SCALAR)[architecture]
    return next((Unit(kind, width) for kind, pattern in patterns if re.fullmatch(pattern, mnemonic)), None)


Rates = Mapping[Unit, float]


def nominal_rate(architecture: str, unit: Unit) -> float:
    """Cycles between two issues on a typical core of the architecture: a round figure, not a measurement."""
    if architecture == "riscv64":
        return 1.0 if unit.multiplies else 0.5  # two at a time, in order
    if unit.width:
        return 0.5 if unit.kind != SIMPLE or architecture == "aarch64" else 1 / 3
    return {WIDE: 1.0, LOW: 1.0, SHIFT: 0.5, SIMPLE: 0.25}[unit.kind]
