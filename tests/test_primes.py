import json
import re

import gmpy2
import pytest

from mcldsl import primes
from tests.support.needs import vectors


def test_the_names_and_values_are_those_of_the_public_list():
    listed = json.loads(vectors("primes.json").read_text())
    expected = {name.lower().replace("_", "-"): int(value, 16) for name, value in listed.items()}
    assert {prime.name: prime.value for prime in primes.NAMED} == expected


@pytest.mark.parametrize("prime", primes.NAMED, ids=lambda prime: prime.name)
def test_each_is_prime_and_is_found_by_every_name_and_by_value(prime):
    assert gmpy2.is_bpsw_prp(prime.value)
    assert primes.by_value(prime.value) is prime
    for name in (prime.name, *prime.aliases):
        assert re.fullmatch(r"[a-z][a-z0-9]*(-[a-z0-9]+)*", name)
        assert primes.by_name(name) is prime
        assert primes.by_name(name.upper().replace("-", "_")) is prime


@pytest.mark.parametrize(
    ("alias", "name"),
    [
        ("P-256", "p256-p"),
        ("prime256v1", "p256-p"),
        ("alt_bn128_r", "bn254-r"),
        ("BLS12-381 Fr", "bls12-381-r"),
        ("bw6-761-r", "bls12-377-p"),
        ("pallas-r", "vesta-p"),
        ("ML-KEM", "kyber-q"),
    ],
)
def test_usual_aliases(alias, name):
    assert primes.by_name(alias).name == name
