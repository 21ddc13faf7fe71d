"""What the two KEMs' C interfaces have in common: their byte strings, and their source of random bytes."""

from mcldsl.dsl import Callback, IntPtr, Library, Size, Value, alloca, call, cast

from . import P
from .small import NOISE_BYTES, PACKED_BYTES, draw_short
from .strings import Bytes

_MACROS = {"pk": "PUBLIC_KEY", "sk": "SECRET_KEY", "ct": "CIPHERTEXT", "key": "KEY"}


def byte_arguments(library: Library, **sizes: int) -> list[Bytes]:
    """An argument of each name and size. Each size also becomes a macro."""
    for name, size in sizes.items():
        library.define(f"{library.name.upper()}_{_MACROS[name]}_BYTES", size)
    return [Bytes(IntPtr(8, count=size, name=name), size) for name, size in sizes.items()]


class Randomness:
    """The two arguments through which a function gets its random bytes."""

    def __init__(self, ctype: str) -> None:
        doc = "Writes n bytes from a cryptographic generator to out. It has no way to fail: abort if it must."
        context, out = IntPtr(8, ctype="void", name="ctx"), IntPtr(8, count="n", name="out")
        self._rng = Callback(ctype, context, Size(name="n"), out, name="rng", doc=doc)
        self._context = IntPtr(8, ctype="void", name="ctx")
        self.arguments = (self._rng, self._context)

    def fill(self, out: Bytes) -> None:
        call(self._rng, self._context, out.size, out.start)

    def noise(self) -> Value:
        """A new array of P random words."""
        words = alloca(32, P)
        self.fill(Bytes(cast(words, 8), NOISE_BYTES))
        return words

    def short(self) -> Bytes:
        """A new short polynomial, packed."""
        packed = Bytes.new(PACKED_BYTES)
        call(draw_short, packed.start, self.noise())
        return packed
