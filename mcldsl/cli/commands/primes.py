"""List the named primes."""

import argparse


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--values", action="store_true", help="print each name and its value in hex, one to a line"
    )


def run(args: argparse.Namespace) -> None:
    from rich.console import Console
    from rich.table import Column, Table

    from ...primes import NAMED

    if args.values:
        for prime in NAMED:
            print(prime.name, hex(prime.value))
        return
    table = Table(
        Column("Name", no_wrap=True), Column("Bits", justify="right"), "Use", "Other names", box=None
    )
    for prime in NAMED:
        table.add_row(prime.name, str(prime.value.bit_length()), prime.description, " ".join(prime.aliases))
    console = Console(markup=False, highlight=False)
    if not console.is_terminal:
        console.width = 240  # one line to a prime, for grep
    console.print(table)
