"""The catalogue's batch variants on redundant limbs. Its scalar ones are tested with every other product."""

import pytest

from tests.support import batches, paths
from tests.support.fields import layout_of

OPERATIONS = ("mul_batch", "sqr_batch", "scale_batch", "dot", "inv_batch", "pow_batch")
MODULI = ("2^127-1", "2^130-5", "2^255-19", "secp256k1-p", "2^414-17", "2^521-1", "2^607-1")


def check(modulus, path, keep, operations=OPERATIONS):
    layout = layout_of(modulus)
    library, names = batches.variants_on_their_units(layout, operations, keep)
    assert all(names.values())
    batches.check(path.runner(library), layout, names, (0, 3, 41))


def test_redundant_batches():
    check("2^130-5", paths.DISPATCH, lambda variant: variant.name in ("ifma_redundant", "avx2_redundant"))


@pytest.mark.sweep
@pytest.mark.parametrize("modulus", MODULI)
def test_redundant_batches_at_every_size(modulus):
    check(modulus, paths.DISPATCH, lambda v: "redundant" in v.name and "neon" not in v.name)
    check(modulus, paths.FOREIGN[0], lambda variant: variant.name == "neon_redundant")
