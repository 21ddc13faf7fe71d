import dataclasses
import pickle
import subprocess
import sys

import gmpy2
import numpy as np
import pytest

from mcldsl.errors import ModulusError
from mcldsl.modulus import Modulus, parse_modulus

P25519 = 2**255 - 19


def test_every_kind_of_argument_gives_one_equal_modulus():
    expected = Modulus(2**31 - 1, True, "mersenne31")
    for spec in ("M31", "2^31-1", 2**31 - 1, gmpy2.mpz(2**31 - 1), np.uint32(2**31 - 1), expected):
        modulus = parse_modulus(spec)
        assert {modulus} == {expected}
        assert type(modulus.value) is int


@pytest.mark.parametrize("spec", [7.0, True, None, b"7", [7], np.float64(7), np.True_, gmpy2.mpfr(7)])
def test_other_types_are_type_errors(spec):
    with pytest.raises(TypeError):
        parse_modulus(spec)


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        (2, "too small"),
        (1, "too small"),
        (0, "too small"),
        ("-7", "-7 is too small"),
        (4, "4 is even"),
        ("2^255-18", "even"),
        ("2^8192+1", "too large.*8193 bits"),
        pytest.param(2**10**6 + 1, "too large", id="a million bits"),
        pytest.param(-(2**10**6), "too large", id="a million bits, negative"),
    ],
)
@pytest.mark.parametrize("allow_composite", [False, True])
def test_unusable_values_are_refused_by_cause(spec, cause, allow_composite):
    with pytest.raises(ModulusError, match=cause):
        parse_modulus(spec, allow_composite=allow_composite)


@pytest.mark.parametrize(
    ("spec", "named"), [(2 ^ 255 - 19, True), (2 ^ 16 + 9, True), ("238", False), (2**255, False)]
)
def test_pythons_xor_is_named_where_it_can_be_the_cause(spec, named):
    with pytest.raises(ModulusError) as refusal:
        parse_modulus(spec)
    assert ("^ is xor" in str(refusal.value)) == named


def test_a_path_is_told_how_to_be_read(tmp_path):
    with pytest.raises(TypeError, match="@"):
        parse_modulus(tmp_path / "prime.txt")


# 561 is a Carmichael number; the next is a strong pseudoprime to every prime base up to 37.
@pytest.mark.parametrize(
    "value", [9, 561, 318665857834031151167461, 2**255 - 17, 2**8192 - 1], ids=int.bit_length
)
def test_a_composite_must_be_asked_for(value):
    ring = parse_modulus(value, allow_composite=True)
    assert ring == Modulus(value, False, None)
    for spec in (value, ring):
        with pytest.raises(ModulusError, match=r"composite.*--allow-composite.*Ring") as refusal:
            parse_modulus(spec)
        assert len(str(refusal.value)) < 200


def test_small_primes_agree_with_trial_division():
    for n in range(3, 2000, 2):
        assert parse_modulus(n, allow_composite=True).is_prime == all(n % d for d in range(3, n, 2))


@pytest.mark.parametrize(
    ("spec", "bits", "limbs", "size", "two_adicity"),
    [
        (3, 2, 1, 1, 1),
        ("goldilocks", 64, 1, 8, 32),
        (2**64 + 13, 65, 2, 9, 2),
        ("bls12-381-p", 381, 6, 48, 1),
        ("bls12-377-r", 253, 4, 32, 47),
        ("p521", 521, 9, 66, 1),
    ],
)
def test_sizes(spec, bits, limbs, size, two_adicity):
    modulus = parse_modulus(spec)
    assert (modulus.bits, modulus.limbs, modulus.bytes, modulus.two_adicity) == (
        bits,
        limbs,
        size,
        two_adicity,
    )


@pytest.mark.parametrize(
    ("value", "shape"),
    [
        (P25519, (255, 19)),
        (2**96 - 1, (96, 1)),
        (2**95 - 1, None),
        (2**200 - 2**40 + 1, (200, 2**40 - 1)),
        (2**200 - 2**40 - 1, None),
        (2**200 + 1, None),
    ],
)
def test_pseudo_mersenne_rule_at_its_edges(value, shape):
    assert parse_modulus(value, allow_composite=True).pseudo_mersenne == shape


@pytest.mark.parametrize(
    ("spec", "line"),
    [
        (P25519, "curve25519-p = 2^255 - 19 (255-bit prime)"),
        (101, "101 (7-bit prime)"),
        (15, "15 (4-bit composite)"),
        ("bls12-381-p", "bls12-381-p = 0x1a0111ea397fe69a...b9feffffffffaaab (381-bit prime)"),
    ],
)
def test_describe(spec, line):
    assert parse_modulus(spec, allow_composite=True).describe() == line


def test_a_modulus_is_frozen_and_pickles():
    modulus = parse_modulus(P25519)
    assert pickle.loads(pickle.dumps(modulus)) == modulus
    with pytest.raises(dataclasses.FrozenInstanceError):
        modulus.value = 7


def test_a_named_prime_does_not_import_gmpy2():
    script = "import sys, mcldsl.modulus as m; m.parse_modulus('2^255-19'); print('gmpy2' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"
