"""Build the peers for batches and run-time moduli, check their answers, and time them alone."""

import sys
from collections.abc import Callable

from bench import native, peers, report
from bench.building import Unavailable
from bench.moduli import modulus
from bench.peers import batch
from bench.rows import Figure, Row
from bench.timing import Entry, race


def _ntl_mul(p: int) -> Entry:
    return next(peers.entries(p, "mul", "throughput", native.random_operands(p, "mul"), [peers.NTL]))


CASES: dict[str, Callable[[], Entry]] = {
    "gnark-crypto bn254-r mul": lambda: batch.gnark_vector_mul(1024),
    "crypto_mb random-2048 pow": lambda: batch.crypto_mb_exp2048(modulus("random-2048")),
    "NTL bls12-381-p mul": lambda: _ntl_mul(modulus("bls12-381-p")),
    "NTL random-4096 mul": lambda: _ntl_mul(modulus("random-4096")),
}


def main() -> int:
    wrong = False
    for label, make in CASES.items():
        try:
            entry = make()
        except Unavailable as reason:
            entry = Figure(label, None, str(reason))
        (figure,) = race([entry], quick=True)
        print(report.lines(Row(label, "throughput", figure)))
        wrong |= figure.wrong
    return int(wrong)


if __name__ == "__main__":
    sys.exit(main())
