"""Run a script, and write every Library that it defines."""

import argparse

from .. import options


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("script", help="a Python file that uses mcldsl.dsl")
    options.add_output(parser)


def run(args: argparse.Namespace) -> None:
    from ...progress import working
    from ...toolchain.script import libraries_in

    with working("tracing the script"):
        libraries = libraries_in(args.script)
    options.write_output(libraries, args)
