"""Functions in the DSL against their Equations: right ones are proved, and wrong ones are refused."""

import operator

import pytest

from mcldsl.dsl import (
    Alternative,
    Callback,
    Dispatch,
    Function,
    Imm,
    Int,
    IntPtr,
    Size,
    Vec,
    Void,
    alloca,
    assume,
    call,
    doubles,
    getelementptr,
    lane,
    load,
    loadN,
    loop,
    mul_wide,
    ret,
    select,
    splat,
    split,
    store,
    storeN,
    trunc,
    when,
    zext,
)
from mcldsl.errors import InputError
from mcldsl.kernels import fp_add, fp_sub, long_mont, mont
from mcldsl.modulus import parse_modulus
from mcldsl.verify import Equation
from mcldsl.verify.proof import Prover

BLS, SECP = (parse_modulus(name).value for name in ("bls12-381-p", "secp256k1-p"))


def proof_of(body, equation, *extra, prover=None):
    args = [IntPtr(64, name=name) for name in "zxy"] + list(extra)
    with Function("f", Void, *args, contract=equation) as f:
        body(*args)
    return (prover or Prover()).prove(f, f)


def on_values(kernel, p, model, shift=0):
    n = -(-p.bit_length() // 64)

    def body(z, x, y):
        storeN(kernel(loadN(x, n), loadN(y, n), p), z)

    return proof_of(body, Equation(model, n, p, shift))


def subtract_testing(sign_of):
    def kernel(x, y, p):
        d = x - y
        return select(trunc(sign_of(d, p) >> (x.bit - 1), 1), d + p, d)

    return kernel


def test_the_subtraction_that_tests_the_sign_of_d_plus_p_is_refused():
    assert on_values(subtract_testing(lambda d, p: d), BLS, operator.sub).proved
    assert not on_values(subtract_testing(lambda d, p: d + p), BLS, operator.sub).proved


def mont_with_one_extra_limb(x, y, p):
    bits, ip = x.bit + 64, -pow(p, -1, 1 << 64) % (1 << 64)
    t = Imm(0, bits)
    for limb in split(y, 64):
        t += mul_wide(x, limb)
        t = (t + mul_wide(Imm(p, x.bit), trunc(t, 64) * ip)) >> 64
    t = trunc(t, x.bit)
    return select(trunc((t - p) >> (x.bit - 1), 1), t, t - p)


def test_the_mont_that_needs_a_spare_bit_is_refused_without_one():
    assert on_values(mont_with_one_extra_limb, BLS, operator.mul, 384).proved
    assert not on_values(mont_with_one_extra_limb, SECP, operator.mul, 256).proved


def test_one_wrong_input_in_all_is_enough():
    def kernel(x, y, p):
        return select(
            (x == 0x123456789ABCDEF123456789) & (y == p - 0xFEDCBA987654321), x, fp_add(*bounded(x, y, p), p)
        )

    assert not on_values(kernel, BLS, operator.add).proved


def bounded(x, y, p):
    return assume(x, p), assume(y, p)


def test_a_result_left_in_p_to_2p_is_refused():
    proof = on_values(lambda x, y, p: x + y, BLS, operator.add)
    assert proof == (False, "cannot show that z is reduced")


def test_negating_zero_to_p_is_refused():
    assert not on_values(lambda x, y, p: p - x, BLS, lambda x, y: -x).proved


def test_an_assumption_beyond_the_contract_must_be_proved():
    proof = on_values(lambda x, y, p: fp_add(assume(x, p - 1), assume(y, p), p), BLS, operator.add)
    assert not proof.proved
    assert "test_contracts.py" in proof.detail


def with_modulus(kernel, n):
    def body(z, x, y, p, *ip):
        modulus = loadN(p, n)
        storeN(kernel(*bounded(loadN(x, n), loadN(y, n), modulus), modulus, *ip), z)

    return body


@pytest.mark.parametrize("n", [1, 4, 9])
def test_a_modulus_that_comes_at_run_time(n):
    def proved(body, model, ip=False, shift=0):
        extra = [IntPtr(64, name="p"), *[Int(64, name="ip")] * ip]
        return proof_of(body, Equation(model, n, "p", shift, "ip" if ip else None), *extra).proved

    assert proved(with_modulus(fp_add, n), operator.add)
    assert proved(with_modulus(fp_sub, n), operator.sub)
    assert proved(with_modulus(mont, n), operator.mul, True, 64 * n)
    assert n < 9 or proved(lambda z, *rest: storeN(long_mont(*rest, n), z), operator.mul, True, 64 * n)
    assert not proved(with_modulus(fp_add, n), operator.sub)
    assert not proved(with_modulus(mont, n), operator.mul, True, 64 * n - 1)
    assert not proved(with_modulus(lambda x, y, p, ip: mont(x, y, p, -ip), n), operator.mul, True, 64 * n)
    # With no spare bit, the sum needs another limb.
    assert not proved(with_modulus(lambda x, y, p: select(x + y < p, x + y, x + y - p), n), operator.add)


def test_an_equation_for_each_item_of_arrays():
    def products(step):
        def body(z, x, y, n):
            loop(n, lambda i: storeN(mul_wide(loadN(x, 1, i), loadN(y, 1, i * step)), z, 2 * i))

        return proof_of(body, Equation(operator.mul, 1, each="n", output_limbs=2), Size(name="n"))

    assert products(1) == (True, "for n = 0, 1, 3")
    assert not products(0).proved


FIRST = Equation(lambda x, y: x, limbs=2)


def test_an_output_written_before_an_input_is_read():
    def body(z, x, y):
        storeN(Imm(0, 128), z)
        storeN(loadN(x, 2), z)

    assert proof_of(body, FIRST) == (False, "where z is x: cannot show that z obeys the equation")


def test_an_input_read_again_after_a_harmless_write():
    def body(z, x, y):
        storeN(loadN(x, 2), z)
        storeN(loadN(x, 2), z)

    assert proof_of(body, FIRST).proved


@pytest.mark.parametrize("count", [2, 1], ids=["one size", "two sizes"])
def test_an_output_that_is_two_operands_at_once(count):
    def proof(weight):
        z, x, y = IntPtr(64, name="z"), IntPtr(64, name="x"), IntPtr(64, name="y", count=count)
        with Function("f", Void, z, x, y, contract=FIRST) as f:
            result, both = loadN(x, 2), Imm(weight)
            for operand, before in [(x, load(x)), (y, load(y))]:
                store(before + 1, z)
                both *= load(operand) - before  # 1 if z is this operand, and else 0
            storeN(result + zext(both, 128), z)
        return Prover().prove(f, f)

    assert proof(0).proved
    assert proof(1) == (False, "where z is x and z is y: cannot show that z obeys the equation")


def copying(count):
    return lambda z, x, y: loop(count, lambda i: store(load(getelementptr(x, i)), getelementptr(z, i)))


def _branching(z, x, y):
    with when(load(y) == 0):
        store(0, z)
    copying(2)(z, x, y)


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (copying(3), "bits 128 to 192 of x, which has 128"),
        (copying(1), "a part of z that was never written"),
        (lambda z, x, y: storeN(loadN(alloca(64, 2), 2), z), "never written"),
        (lambda z, x, y: (copying(2)(z, x, y), store(0, y)), "writes to y, which is only an input"),
        (lambda z, x, y: storeN(loadN(x, 2, zext(trunc(load(y), 1), 64)), z), "an address depends"),
        (_branching, "a branch depends"),
    ],
)
def test_misuse_of_memory_and_control(body, reason):
    assert proof_of(copying(2), FIRST).proved
    proof = proof_of(body, FIRST)
    assert not proof.proved
    assert reason in proof.detail


def test_every_alternative_of_a_callee_that_the_target_can_run_counts():
    def body(z, x, y):
        alternatives = [
            Alternative("wrong", lambda z, x: storeN(loadN(x, 2) + 1, z), frozenset({"adx"})),
            Alternative("right", lambda z, x: storeN(loadN(x, 2), z)),
        ]
        call(Dispatch("g", Void, IntPtr(64), IntPtr(64), alternatives=alternatives, private=True), z, x)

    assert proof_of(body, FIRST).proved
    assert not proof_of(body, FIRST, prover=Prover(optional={"adx"})).proved


@pytest.mark.parametrize("added", [1, 2])
def test_two_callers_may_get_different_alternatives_of_a_callee_that_takes_vectors(added):
    """The wide caller is compiled for AVX-512, and the narrow one is not."""
    alternatives = [
        Alternative("wide", lambda v: v + added, frozenset({"avx512"})),
        Alternative("plain", lambda v: v + 1),
    ]
    g = Dispatch("g", Vec(2, 64), Vec(2, 64), alternatives=alternatives, private=True)
    word = Int(64)
    with Function("wide", Int(64), word, private=True, inline=False) as wide:
        ret(lane(call(g, splat(lane(splat(word, 8) + 1, 7) - 1, 2)), 0))

    def body(z, x, y):
        first = load(x)
        store(first + call(wide, first) - lane(call(g, splat(first, 2)), 0), z)

    prover = Prover(optional={"avx2", "avx512"})
    assert proof_of(body, Equation(lambda x, y: x, limbs=1), prover=prover).proved == (added == 1)


def test_an_alternative_cannot_hide_behind_another_of_its_name():
    alternatives = [
        Alternative("copy", lambda z, x: storeN(loadN(x, 2) + 1, z), frozenset({"adx"})),
        Alternative("copy", lambda z, x: storeN(loadN(x, 2), z)),
    ]
    g = Dispatch("g", Void, IntPtr(64), IntPtr(64), alternatives=alternatives, private=True)
    with pytest.raises(InputError, match="g has two alternatives called copy"):
        proof_of(lambda z, x, y: call(g, z, x), FIRST, prover=Prover(optional={"adx"}))


def calling(kernel, prepare):
    def body(z, x, y):
        args = [IntPtr(64) for _ in range(3)]
        with Function(
            "g", Void, *args, private=True, inline=False, contract=Equation(operator.add, 6, BLS)
        ) as g:
            storeN(kernel(*bounded(loadN(args[1], 6), loadN(args[2], 6), BLS), BLS), args[0])
        room = alloca(64, 6)
        storeN(prepare(loadN(x, 6)), room)
        call(g, z, room, y)

    return proof_of(body, Equation(operator.add, 6, BLS))


def test_a_callee_s_contract_needs_its_proof_and_its_precondition():
    assert calling(fp_add, lambda x: x).proved
    assert calling(fp_sub, lambda x: x) == (False, "it calls g, which is not proved")
    assert not calling(fp_add, lambda x: x + BLS).proved


@pytest.mark.parametrize(
    ("equation", "cause"),
    [
        (Equation(operator.add), "the size of z is unknown"),
        (Equation(operator.add, 2, "m"), "it has no input 'm'"),
        (Equation(operator.add, 2, 10), "must be odd"),
        (Equation(operator.add, 1, 2**64 + 1), "does not fit"),
        (Equation(operator.add, 2, shift=64), "shift needs a modulus"),
        (Equation(lambda x: x, 2, "y", negated_inverse="y"), "must be different arguments"),
        (Equation(operator.neg, 2), "the model must take x, y"),
    ],
)
def test_an_equation_that_does_not_fit(equation, cause):
    with pytest.raises(InputError, match=cause):
        proof_of(copying(1), equation)


@pytest.mark.parametrize(
    ("argument", "cause"),
    [
        (Vec(4, 64), "must be an integer or point to integers"),
        (doubles.Pointer(), "must be an integer or point to integers"),
        (Callback("fill", IntPtr(64, name="out", count=1)), "must be an integer or point to integers"),
        (Int(32, ctype="int32_t"), "reads .* as unsigned"),
        (IntPtr(16, ctype="int16_t"), "reads .* as unsigned"),
        (IntPtr(64, ctype="uint8_t", count=2), "counts .* in other words"),
        (IntPtr(128, count=2), "counts .* in smaller words"),
    ],
)
def test_an_argument_that_an_equation_would_misread(argument, cause):
    z = IntPtr(64)
    with Function("f", Void, z, argument, private=True, contract=Equation(lambda _: 0, limbs=1)) as f:
        store(0, z)
    with pytest.raises(InputError, match=cause):
        Prover().prove(f, f)


def test_a_short_private_function_with_a_contract_is_called_and_so_checked():
    z, x, y = (IntPtr(64) for _ in range(3))
    with Function("wrong", Void, z, x, y, private=True, contract=Equation(operator.add, 1, 7)) as wrong:
        store(load(x), z)
    proof = proof_of(lambda *args: call(wrong, *args), Equation(operator.add, 1, 7))
    assert "it calls wrong, which is not proved" in proof.detail
