"""Arrays of elements as arguments, and the two ways in which they are stored."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from mcldsl.dsl import IntPtr, Library, Value, getelementptr

from ..contract import Kind
from ..layout import Layout

NARROW_BITS = 32


@dataclass(frozen=True)
class Elements(Kind):
    """A pointer to as many items as the parameter `n` says. It means a list of integers below p.

    An item is an element, or if `narrow` the integer itself in 16 or 32 bits.
    """

    narrow: bool = False
    length = "n"

    def item_bits(self, layout: Layout) -> int:
        if not self.narrow:
            return layout.width
        return 16 if layout.modulus.bits <= 16 else NARROW_BITS

    def word_bits(self, layout: Layout) -> int:
        return self.item_bits(layout) if self.narrow else layout.limb

    def factor(self, layout: Layout) -> int:
        """An item holds x times this, mod p."""
        return 1 if self.narrow else layout.one

    def at(self, layout: Layout, array: Value, i: Value | int) -> Value:
        """The pointer to item i."""
        return getelementptr(array, i * (self.item_bits(layout) // array.bit))

    def declare(self, layout: Layout, library: Library, name: str, const: bool) -> Value:
        ctype = None if self.narrow else f"{library.name}_t"
        return IntPtr(self.word_bits(layout), name=name, ctype=ctype, const=const)

    def encode(self, layout: Layout, meaning: Any) -> int:
        bits, factor = self.item_bits(layout), self.factor(layout)
        return sum(x * factor % layout.p << bits * i for i, x in enumerate(meaning))

    def decode(self, layout: Layout, stored: int) -> Any:
        raise NotImplementedError("an array's length cannot be told from its bits: compare encodings")

    def promise(self, layout: Layout) -> str:
        return "n integers below p" if self.narrow else "n elements, fully reduced"


@dataclass(frozen=True)
class Exponents(Kind):
    """A pointer to `count` big-endian integers, each of as many bytes as the parameter `e_bytes` says."""

    count: int = 1
    length = "e_bytes"

    def declare(self, layout: Layout, library: Library, name: str, const: bool) -> Value:
        return IntPtr(8, name=name, const=const)

    def promise(self, layout: Layout) -> str:
        return f"{'' if self.count == 1 else f'{self.count} integers, each of '}e_bytes bytes, big-endian"


ELEMENTS = Elements()
NARROW = Elements(narrow=True)
