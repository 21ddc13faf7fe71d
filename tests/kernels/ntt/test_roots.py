import gmpy2
import pytest

from mcldsl import Field
from mcldsl.kernels.ntt import roots


# gnark-crypto 0.22's multiplicative generators.
@pytest.mark.parametrize(
    ("modulus", "generator", "twos"),
    [
        ("bls12-381-r", 7, 32),
        ("bn254-r", 5, 28),
        ("bls12-377-r", 22, 47),
        ("bls12-377-p", 15, 46),
        ("goldilocks", 7, 32),
        ("babybear", 31, 27),
        ("koalabear", 3, 24),
    ],
)
def test_the_usual_generators(modulus, generator, twos):
    p = Field(modulus).modulus
    assert roots.root_of_unity(p, 1 << twos) == pow(generator, (p - 1) >> twos, p)


def test_the_root_that_gnark_crypto_lists_for_bls12_381():
    root = 10238227357739495823651030575849232062558860180284477541189508159991286009131
    assert roots.root_of_unity(Field("bls12-381-r").modulus, 1 << 32) == root


def check_every_order(p):
    top = roots.root_of_unity(p, p - 1)
    assert len({pow(top, i, p) for i in range(p - 1)}) == p - 1
    for n in (n for n in range(1, p) if (p - 1) % n == 0):
        assert roots.root_of_unity(p, n) == pow(top, (p - 1) // n, p)


PRIMES = [p for p in range(3, 400) if gmpy2.is_prime(p)]


def test_orders_are_exact_and_consistent():
    for p in PRIMES:
        check_every_order(p)


def test_a_base_that_is_a_power_for_a_large_prime_is_mended(monkeypatch):
    """With only 2 taken for small, the rare case is common."""
    monkeypatch.setattr(roots, "SMALL_PRIMES", 2)
    for name in ("root_of_unity", "_base"):
        monkeypatch.setattr(roots, name, getattr(roots, name).__wrapped__)
    assert roots.root_of_unity(43, 42) != roots._base(43) == 2
    for p in PRIMES:
        check_every_order(p)


def test_large_orders_are_factored():
    factors = [2, 3, 11, 19, 10177, 125527, 859267, 906349, 2508409, 2529403, 52437899, 254760293]
    assert roots.prime_factors(Field("bls12-381-r").modulus - 1) == factors


def test_only_the_order_is_factored_and_the_effort_is_bounded(monkeypatch):
    monkeypatch.setattr(roots, "_RHO_STEPS", 1000)
    hard = int(gmpy2.next_prime(1 << 100) * gmpy2.next_prime(1 << 101))
    F = Field(next(p for k in range(1, 9999) if gmpy2.is_prime(p := 32 * k * hard + 1)))
    assert pow(roots.root_of_unity(F.modulus, 32), 16, F.modulus) == F.modulus - 1
    with pytest.raises(ValueError, match="composite factor of 202 bits"):
        F.root_of_unity(hard)
