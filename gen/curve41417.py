"""libcurve41417.a: scalar multiplication on Curve41417, with the fastest field for each CPU.

    mcldsl build gen/curve41417.py -o out        (or: python gen/curve41417.py out)

This file chooses the fields. The curve is in edwards/, written once for all of them.
"""

import sys

from edwards import P
from edwards.arithmetic import Path
from edwards.interface import describe
from edwards.saturated import Saturated

import mcldsl
from mcldsl.kernels import FieldCode
from mcldsl.kernels.redundant import Fused, Halves, Redundant, Words


def paths(code: FieldCode) -> list[Path]:
    return [
        Path("ifma", ("ifma",), Redundant(P, Fused(8), 8, inline=False), lanes=8),
        Path("avx512", ("avx512",), Redundant(P, Halves(8), inline=False), lanes=8),
        Path("saturated", ("carry",), Saturated(code)),
        Path("redundant", (), Redundant(P, Words(), 7)),  # a carry is dear without a flag for it
    ]


library = describe(paths)

if __name__ == "__main__":
    print(mcldsl.write(library, *sys.argv[1:2]))
