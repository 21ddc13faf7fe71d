"""A first look at mcldsl from Python.

python examples/field.py          elements and arrays
python examples/field.py DIR      also the C functions that `mcldsl gen bls12-381-p -o DIR` wrote
"""

import sys

import mcldsl

F = mcldsl.Field("bls12-381-p")
a, b = F(3), F(-5)
print(f"{F} on the {F.backend} path")
print("a * b + 16 =", a * b + 16)
print("a / b * b =", a / b * b)
print("sqrt(a + 1) =", (a + 1).sqrt())

xs = F.array(range(1000))
print("xs * xs + a =", xs * xs + a)
print("xs.dot(xs) =", xs.dot(xs))

if len(sys.argv) > 1:
    lib = mcldsl.load(sys.argv[1], name="fp")
    x, y = lib.ffi.new("fp_t *"), lib.ffi.new("fp_t *")
    out = lib.ffi.new("uint8_t[]", lib.FP_BYTES)
    lib.fp_from_bytes(x, (3).to_bytes(lib.FP_BYTES, "big"))
    lib.fp_from_bytes(y, (5).to_bytes(lib.FP_BYTES, "big"))
    lib.fp_mul(x, x, y)
    lib.fp_to_bytes(out, x)
    print("in C, 3 * 5 =", int.from_bytes(out, "big"))
