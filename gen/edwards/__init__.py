"""What curve41417.py and curve41417_published.py share. `interface` puts the parts together."""

# The curve is x^2 + y^2 = 1 + D x^2 y^2 mod P. D is no square, so one formula adds any two points.
BITS = 414
P = 2**BITS - 17
D = 3617
BASE = (
    0x1A334905141443300218C0631C326E5FCD46369F44C03EC7F57FF35498A4AB4D6D6BA111301A73FAA8537C64C4FD3812F3CBC595,
    34,
)

BYTES = 52  # of a scalar, and of a point: y, with the parity of x in the last bit
WORDS = 7  # of 64 bits, in either
SIGN_BIT = 8 * BYTES - 1

# A scalar is clamped: a multiple of the cofactor 8, whose highest bit is always the same.
CLAMP_KEEPS, CLAMP_SETS = 2**BITS - 8, 2 ** (BITS - 1)
