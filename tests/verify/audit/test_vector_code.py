"""The audit knows what both compilers emit for vector code, for each kind of lane and of CPU."""

import pytest

from mcldsl.verify.audit import audit
from tests.support.audit import COMPILERS, c_to_ir, compile_ir, entry

CPUS = [
    ("x86_64", "-march=x86-64", 16),
    ("x86_64", "-march=nehalem", 16),
    ("x86_64", "-march=haswell", 32),
    ("x86_64", "-march=icelake-server", 64),
    ("aarch64", "-march=armv8-a", 16),
]
INTEGERS = ["unsigned char", "short", "unsigned short", "int", "unsigned", "long", "unsigned long"]
WIDE = "__builtin_convertvector"
ON_INTEGERS = [
    "a * b + c - (a >> 3) + (b << 5)",
    "(a & b) ^ (c | ~a) ^ -b",
    "(a << (b & 7)) | (c >> (b & 7))",
    "(V)(a < b) + (V)(a == c) - (V)(b >= c)",
    "((V)(a > b) & a) | ((V)(a <= b) & c)",
    "a / 7 + b % 13",
    "a + x[0][1] * (V){1, 2}",
    f"{WIDE}({WIDE}(a, W) * {WIDE}(b, W) >> 4 * sizeof(T), V)",
    f"{WIDE}({WIDE}(a, N) + {WIDE}(b, N), V)",
    "__builtin_shufflevector(a, b, REVERSED) + __builtin_shufflevector(b, c, ZIPPED)",
    "__builtin_shufflevector(a, b, EVEN) - __builtin_shufflevector(b, c, SHIFTED)",
    "__builtin_elementwise_max(a, b) + __builtin_reduce_xor(c)",
]
ON_FLOATS = ["a * b + c", "-a * b - c", "(V)((I)a & (a < b))", f"{WIDE}({WIDE}(a, I), V)", ON_INTEGERS[-2]]


def kernels(element, count, expressions, name):
    lanes = range(count)
    orders = {
        "REVERSED": reversed(lanes),
        "ZIPPED": (lane // 2 + lane % 2 * count for lane in lanes),
        "EVEN": (2 * lane for lane in lanes),
        "SHIFTED": (lane + 1 for lane in lanes),
    }
    types = {"V": element, "W": "long", "N": "short", "I": "long" if element == "double" else "int"}
    local = f"typedef {element} T;" + "".join(
        f"typedef {base} {alias} __attribute__((vector_size({count} * sizeof({base}))));"
        for alias, base in types.items()
    )
    for number, expression in enumerate(expressions):
        for word, order in orders.items():
            if word in expression:
                expression = expression.replace(word, ",".join(map(str, order)))
        yield (
            f"{name}_{number}",
            f"""(void *out, void *in, unsigned long n) {{
            {local} V *z = out, *x = in;
            for (unsigned long i = 0; i < (n + 7) / 8; i++) {{
              V a = x[3 * i], b = x[3 * i + 1], c = x[3 * i + 2];
              z[i] = {expression};
            }} }}""",
        )


@pytest.mark.parametrize("compiler", COMPILERS)
@pytest.mark.parametrize(("target", "flag", "size"), CPUS)
def test_vector_kernels_pass(target, flag, size, compiler):
    sizes = {"char": 1, "short": 2, "int": 4, "unsigned": 4, "long": 8, "float": 4, "double": 8}
    functions = {}
    for element in (*INTEGERS, "float", "double"):
        expressions = ON_INTEGERS if element in INTEGERS else ON_FLOATS
        functions.update(
            kernels(element, size // sizes[element.split()[-1]], expressions, element.replace(" ", "_"))
        )
    source = "\n".join(f"void {name}{body}" for name, body in functions.items())
    obj = compile_ir(
        c_to_ir(source, target, flag, "-fno-unroll-loops", "-mprefer-vector-width=512"), target, compiler
    )
    report = audit([obj], [entry(name, "SSp") for name in functions])
    assert report.ok, "\n".join(map(str, report.findings))
