"""The peers' entry points that work on many elements at once. Each may raise Unavailable."""

import random

from bench import native
from bench.native import ffi
from bench.peers import GNARK, builds
from bench.timing import Contender
from mcldsl.modulus import parse_modulus

_CRYPTO_MB = """
int mbx_exp_BufferSize(int bits);
uint32_t mbx_exp2048_mb8(char **out, char **base, char **exponent, int exponent_bits,
                         char **modulus, int modulus_bits, char *scratch, int scratch_size);
"""


def gnark_vector_mul(length: int) -> Contender:
    """Vector.Mul over BN254's r. The figure is for one product."""
    p = parse_modulus("bn254-r").value
    codec, library = native.limb_codec(p, montgomery=True), GNARK.library()
    draw = random.Random(p).randrange
    pairs = [(draw(p), draw(p)) for _ in range(length)]
    z, x, y = (native.aligned(codec.size * length) for _ in range(3))
    for i, (a, b) in enumerate(pairs):
        codec.load(x + codec.size * i, a)
        codec.load(y + codec.size * i, b)

    def run(calls: int) -> None:
        library.loop_bn254_r_vector_mul(z, x, y, length, calls)

    def check() -> bool:
        run(1)
        return all(codec.store(z + codec.size * i) == a * b % p for i, (a, b) in enumerate(pairs))

    return Contender("gnark-crypto Vector.Mul", run, check, work=length)


def crypto_mb_exp2048(modulus: int) -> Contender:
    """Eight powers with 2048-bit exponents, modulo a 2048-bit odd number. The figure is for one power."""
    library = native.open_library(builds.crypto_mb(), _CRYPTO_MB)
    draw = random.Random(modulus).randrange
    bases, exponents = ([draw(modulus) for _ in range(8)] for _ in range(2))
    columns = [
        [ffi.new("char[]", value.to_bytes(256, "little")) for value in values]
        for values in ([0] * 8, bases, exponents, [modulus] * 8)
    ]
    scratch = native.aligned(library.mbx_exp_BufferSize(2048))

    def call() -> int:
        out, base, exponent, moduli = columns
        return int(library.mbx_exp2048_mb8(out, base, exponent, 2048, moduli, 2048, scratch, len(scratch)))

    def check() -> bool:
        status = call()
        answers = [int.from_bytes(ffi.buffer(out, 256), "little") for out in columns[0]]
        return status == 0 and answers == [pow(b, e, modulus) for b, e in zip(bases, exponents, strict=True)]

    # One call takes milliseconds, beside which a loop in Python costs nothing.
    return Contender("crypto_mb", lambda calls: [call() for _ in range(calls)], check, 8, constant_time=True)
