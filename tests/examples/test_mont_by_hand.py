"""The example that spells out mont."""

import gmpy2
import pytest

from mcldsl.primes import by_name
from mcldsl.toolchain.script import libraries_in
from tests.support import paths
from tests.support.needs import ROOT
from tests.support.operands import limbs, number, pairs


@pytest.mark.parametrize("path", paths.PINNED, ids=str)
def test_it_is_montgomery_multiplication(path):
    (library,) = libraries_in(ROOT / "examples" / "mont_by_hand.py")
    p = by_name("bls12-381-p").value
    calls = [("by_hand_mont", [limbs(0, 6), limbs(x, 6), limbs(y, 6)]) for x, y in pairs(p)]
    path.runner(library).run(calls)
    assert [number(args[0]) for _, args in calls] == [gmpy2.divm(x * y, 2**384, p) for x, y in pairs(p)]
