"""List the named primes."""

import argparse


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--values", action="store_true", help="print each name and its value in hex, one to a line"
    )


def run(args: argparse.Namespace) -> None:
    from ...primes import NAMED
    from ..tables import show

    if args.values:
        for prime in NAMED:
            print(prime.name, hex(prime.value))
        return
    rows = ([p.name, str(p.value.bit_length()), p.description, " ".join(p.aliases)] for p in NAMED)
    show(["Name", ">Bits", "Use", "Other names"], rows)
