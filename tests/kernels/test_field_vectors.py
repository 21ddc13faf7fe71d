"""BoringSSL's files of known answers, and operands that were reported against other libraries."""

import collections
import json

import pytest

from tests.support import paths
from tests.support.field_oracle import Oracle
from tests.support.fields import every_variant, layout_of
from tests.support.needs import vectors
from tests.support.operands import limbs

PATHS = [
    paths.X86[2],
    *(pytest.param(path, marks=pytest.mark.sweep) for path in [*paths.X86[:2], *paths.FOREIGN]),
]


def stanzas(name):
    for block in vectors(f"boringssl/{name}_tests.txt").read_text().split("\n\n"):
        lines = [line.split(" = ") for line in block.splitlines() if line and not line.startswith("#")]
        if lines:
            yield {key: int(value, 16) for key, value in lines}


def as_bytes(number):
    return number.to_bytes(-(-number.bit_length() // 8), "big")


def mod_mul(case, m):
    a, b = case["A"] % m, case["B"] % m
    yield from ((name, (a, b), [case["ModMul"]]) for name in ("mul", "wide_mul"))
    yield "sum_of_products", ([a], [b]), [case["ModMul"]]
    yield "reduce_bytes", (as_bytes(case["A"] * case["B"] % (m << 2048)),), [case["ModMul"]]


def mod_exp(case, m):
    yield "pow", (case["A"] % m, as_bytes(case["E"])), [case["ModExp"]]


def mod_inv(case, m):
    yield "inv", (case["A"] % m,), [case["ModInv"]]


def mod_sqrt(case, m):
    root, x = case.get("ModSqrt"), case.get("A", case.get("NotModSquare")) % m
    yield "is_square", (x,), [int(root is not None)]
    yield "sqrt", (x,), [0, 0] if root is None else [m - root if root % 2 else root, 1]


def run_known(layout, path, known):
    """`known` lists (operation, inputs, outputs)."""
    library, names = every_variant(layout, {operation for operation, _, _ in known})
    jobs = [(op, symbol, inputs, outputs) for op, inputs, outputs in known for symbol in names[op]]
    for job, outputs in Oracle(layout).run(path.runner(library), jobs):
        assert outputs == job[3], job


@pytest.mark.parametrize("path", PATHS, ids=str)
@pytest.mark.parametrize("every", [False, pytest.param(True, marks=pytest.mark.sweep)], ids=["some", "all"])
@pytest.mark.parametrize("translate", [mod_mul, mod_exp, mod_inv, mod_sqrt])
def test_boringssl(translate, every, path):
    by_modulus = collections.defaultdict(list)
    for case in stanzas(translate.__name__):
        m = case.get("M", case.get("P"))
        if m % 2 and m > 1:
            by_modulus[m] += translate(case, m)
    moduli = sorted(by_modulus)
    assert len(moduli) > 10
    for m in moduli if every else moduli[-1 :: -(len(moduli) // 3)]:
        run_known(layout_of(m), path, by_modulus[m])


def edge_cases(*operations):
    by_modulus = collections.defaultdict(list)
    for case in json.loads(vectors("edge_cases.json").read_text()):
        if case["op"] in operations:
            expected = int(case.get("expected", "0"), 16)
            by_modulus[int(case["modulus"], 16)].append((case["op"], int(case["operands"][0], 16), expected))
    assert by_modulus
    return by_modulus.items()


@pytest.mark.parametrize("path", PATHS, ids=str)
@pytest.mark.parametrize("form", ["montgomery", "plain"])  # in plain form the steps see the operand itself
def test_edge_cases(form, path):
    for m, cases in edge_cases("inv", "is_square", "reduce"):
        known = [
            ("reduce_bytes", (as_bytes(x),), [z]) if operation == "reduce" else (operation, (x,), [z])
            for operation, x, z in cases
        ]
        run_known(layout_of(m, form), path, known)


def test_reported_encodings_are_refused():
    for m, cases in edge_cases("decode_reject"):
        layout = layout_of(m)
        library, names = every_variant(layout, ["from_bytes"])
        calls = [
            (name, [limbs(1, layout.limbs), bytearray(as_bytes(x))])
            for name in names["from_bytes"]
            for _, x, _ in cases
        ]
        assert paths.DISPATCH.runner(library).run(calls) == [0] * len(calls)
        assert not any(any(args[0]) for _, args in calls)
