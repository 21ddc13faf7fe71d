"""A forward transform in place, on one core, from natural order to natural order.

Tables are made beforehand on both sides. gnark-crypto's side is its FFT by decimation in frequency and then
its BitReverse. Every figure is for one element.
"""

import random
from collections.abc import Callable, Iterator
from typing import Any

import gmpy2

from bench import native, ours, peers
from bench.building import Unavailable
from bench.native import ffi
from bench.options import Options
from bench.rows import Figure, Rival, Row, compare
from bench.timing import Contender, Entry, race
from mcldsl.modulus import parse_modulus

# The field, the generator whose powers are gnark-crypto's roots, the log of the length, and the target.
CASES = (
    ("bls12-381-r", 7, 20, 0.70),
    ("bls12-381-r", 7, 12, None),
    ("bn254-r", 5, 20, None),
    ("goldilocks", 7, 20, None),
    ("babybear", 31, 20, None),
)
_GNARK = "void ntt_open(const char *name, size_t length); void loop_ntt(void *x, size_t n);"
_CHECKED_VALUES = 3

Run = Callable[[Any, int], object]


def rows(options: Options) -> Iterator[Row]:
    for name, generator, log, target in CASES:
        if options.wants(label := f"{name} ntt 2^{log}"):
            case = _Case(name, generator, 1 << log, options.cpu)
            entries = [
                case.entry("mcldsl", case.ours),
                case.entry("gnark-crypto", case.gnark),
            ]
            figures = race(entries, quick=options.quick)
            yield compare(label, "throughput", figures, Rival.named("gnark-crypto"), target)


class _Case:
    """A transform is linear, so both sides can take the same stored integers, whatever their form."""

    def __init__(self, name: str, generator: int, n: int, cpu: str | None) -> None:
        self.name, self.n, self.p = name, n, parse_modulus(name).value
        self.cpu = cpu
        self.element = native.limb_codec(self.p, montgomery=True)
        self.narrow = self.p < 1 << 32
        self.size = 4 if self.narrow else self.element.size
        self.root = pow(generator, (self.p - 1) // n, self.p)
        draw = random.Random(name).randrange
        values = [draw(self.p) for _ in range(n)]
        self.content = b"".join(value.to_bytes(self.size, "little") for value in values)
        self.expected = {k: self._value_at(values, k) for k in (draw(n) | 1 for _ in range(_CHECKED_VALUES))}

    def entry(self, name: str, prepare: Callable[[], Run]) -> Entry:
        try:
            run = prepare()
        except Unavailable as reason:
            return Figure(name, None, str(reason))
        x = native.aligned(len(self.content))

        def check() -> bool:
            ffi.memmove(x, self.content, len(self.content))
            run(x, 1)
            found = (
                int.from_bytes(ffi.buffer(x + k * self.size, self.size), "little") for k in self.expected
            )
            return list(found) == list(self.expected.values())

        return Contender(name, lambda calls: run(x, calls), check, work=self.n)

    def gnark(self) -> Run:
        library = peers.GNARK.library()
        ffi.cdef(_GNARK, override=True)
        library.ntt_open(self.name.encode(), self.n)
        run: Run = library.loop_ntt
        return run

    def ours(self) -> Run:
        def function(operation: str, signature: str) -> Any:
            folder = ours.one_operation(self.name, self.p, operation, self.cpu)
            return ffi.cast(signature, ours.function(folder / "libfp.a", f"fp_{operation}"))

        table, scratch = (
            native.aligned(self.element.size * function(f"ntt_{part}_length", "size_t (*)(size_t)")(self.n))
            for part in ("table", "scratch")
        )
        root, shift = (native.aligned(self.element.size) for _ in range(2))
        self.element.load(root, self.root)
        self.element.load(shift, 1)
        function("ntt_init", "int (*)(void *, void *, void *, size_t)")(table, root, shift, self.n)
        ntt = function(f"{'narrow_' * self.narrow}ntt", "int (*)(void *, void *, void *, void *, size_t)")
        # One call takes tens of microseconds at the least, beside which a loop in Python costs little.
        return lambda x, calls: [ntt(x, x, table, scratch, self.n) for _ in range(calls)]

    def _value_at(self, coefficients: list[int], k: int) -> int:
        point, value = gmpy2.powmod(self.root, k, self.p), gmpy2.mpz(0)
        for coefficient in reversed(coefficients):
            value = (value * point + coefficient) % self.p
        return int(value)
