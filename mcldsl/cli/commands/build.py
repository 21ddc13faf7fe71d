"""Run a script, and write every Library that it defines."""

import argparse

from .. import options


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("script", help="a Python file that uses mcldsl.dsl")
    options.add_output(parser)


def run(args: argparse.Namespace) -> None:
    from ...toolchain.script import libraries_in

    options.write_output(libraries_in(args.script), args)
