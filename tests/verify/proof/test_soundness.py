"""On inputs so narrow that all can be tried, whatever the prover derives must be true."""

import itertools
import random

import pytest

from mcldsl import dsl
from mcldsl.dsl import Function, Int, interpret, ret
from mcldsl.verify.proof import search
from mcldsl.verify.proof.atoms import HINTS, Atom, Atoms, Role, Unproved
from mcldsl.verify.proof.executor import Executor

BITS, WIDE, P = 4, 9, 7
INPUTS = list(itertools.product(range(1 << BITS), repeat=2))


def random_function(rng):
    x, y = Int(BITS), Int(BITS)
    with Function("f", Int(WIDE), x, y, private=True) as f:
        values = [dsl.zext(x, WIDE), dsl.zext(y, WIDE)]
        for _ in range(rng.randint(2, 9)):
            values.append(random_step(rng, values))
        ret(values[-1])
    return f


def random_step(rng, values):
    a, b, c = (rng.choice(values[-4:]) for _ in range(3))
    k, constant = rng.randrange(1, WIDE), rng.choice([P, 2 * P, 15, 511, 504, rng.randrange(1 << WIDE)])
    other = rng.choice([b, b, constant])
    predicate = rng.choice(["ult", "ult", "slt", "eq", "uge"])
    steps = [
        lambda: a + other,
        lambda: a - other,
        lambda: a * other,
        lambda: a & other,
        lambda: a | other,
        lambda: a ^ other,
        lambda: a << k,
        lambda: a >> k,
        lambda: dsl.ashr(a, k),
        lambda: dsl.zext(dsl.trunc(a, k), WIDE),
        lambda: dsl.sext(dsl.trunc(a, k), WIDE),
        lambda: dsl.concat([dsl.trunc(a, k), dsl.trunc(b, WIDE - k)]),
        lambda: dsl.select(a < constant, a, a - constant),
        lambda: dsl.select(dsl.icmp(predicate, a, other), b, c),
        lambda: dsl.zext(a + b < a, WIDE),
        lambda: a ^ ((a ^ b) & dsl.ashr(c, WIDE - 1)),
        lambda: (a + dsl.zext(dsl.trunc(a * 9, 3), WIDE) * P) >> 3,  # 9 * 7 = -1 mod 8
    ]
    return rng.choice(steps)()


def value_of(poly, values):
    total = 0
    for monomial, c in poly.terms.items():
        for number in monomial:
            c *= values[number]
        total += c
    return total


def assignment(atoms, inputs):
    """Every atom's true value, checking its bounds; or None if one is an unknown with no definition."""
    values = list(inputs)
    for atom in atoms.all[len(inputs) :]:
        if atom.role is Role.FREE:
            return None
        value = value_of(atom.definition, values)
        values.append(value % (1 << atom.bits) if atom.role is Role.LOW else value)
        assert values[-1] == int(values[-1])
        assert atom.lo <= values[-1] <= atom.hi
    return values


def check(seed):
    """Returns whether the prover found the exact greatest value."""
    rng = random.Random(seed)
    f = random_function(rng)
    atoms = Atoms(10**7)
    atoms.modulus += P
    # Hints that are all alike suggest a great deal that is false.
    draws = [
        [rng.randrange(1 << BITS)] * HINTS if seed % 2 else rng.sample(range(1 << BITS), HINTS) for _ in "xy"
    ]
    executor = Executor(atoms, None)
    try:
        (lazy,) = executor.run(f, [(atoms.add(Atom(0, (1 << BITS) - 1, tuple(hints))),) for hints in draws])
    except Unproved:  # the range of some select
        return False
    result = executor.integers.unsigned(lazy, WIDE)
    truths = [interpret(f, *inputs) for inputs in INPUTS]
    for inputs, truth in rng.sample(list(zip(INPUTS, truths, strict=True)), 40):
        if values := assignment(atoms, inputs):
            assert value_of(result, values) == truth
    assert not search.at_most(atoms, result, max(truths) - 1)
    assert not search.at_most(atoms, -result, -min(truths) - 1)
    if search.vanishes_mod_p(atoms, result - truths[0]):
        assert len({truth % P for truth in truths}) == 1
    if search.divisible(atoms, result - truths[0], 2):
        assert len({truth % 4 for truth in truths}) == 1
    return search.at_most(atoms, result, max(truths))


def test_nothing_false_is_derived_from_random_programs():
    assert sum(map(check, range(150))) > 75


@pytest.mark.sweep
def test_many_more_random_programs():
    assert sum(map(check, range(150, 10_000))) > 4500
