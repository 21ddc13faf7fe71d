"""The library of curve41417.py on the field of the curve's paper, to study and to compare.

    mcldsl build gen/curve41417_published.py -o out        (or: python gen/curve41417_published.py out)

An element is 16 limbs in radix 2^25.875. A product is two levels of reduced refined Karatsuba, of 144
multiplies of 32 bits, and is carried along four chains.
"""

import sys

from edwards import P
from edwards.arithmetic import Path
from edwards.interface import describe

import mcldsl
from mcldsl.kernels.plans import ReducedRefined, levels
from mcldsl.kernels.redundant import Halves, Redundant


def path(name: str, needs: tuple[str, ...], lanes: int) -> Path:
    field = Redundant(P, Halves(lanes), 16, plan=levels(ReducedRefined, 2), chains=4, inline=False)
    return Path(name, needs, field, lanes)


library = describe(lambda _: [path("avx2", ("avx2",), 4), path("neon", ("neon",), 2), path("halves", (), 1)])

if __name__ == "__main__":
    print(mcldsl.write(library, *sys.argv[1:2]))
