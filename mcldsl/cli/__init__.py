"""The command line. Each module of `commands` has a docstring, `configure(parser)` and `run(args)`."""

from __future__ import annotations

import argparse
import importlib
import os
import pkgutil
import sys
from collections.abc import Sequence
from typing import NoReturn

from ..errors import CheckError, InputError, McldslError
from ..version import __version__
from . import commands


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see `{self.prog} --help`)")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="mcldsl", description="Generate fast, constant-time modular arithmetic.")
    parser.add_argument("--version", action="version", version=f"mcldsl {__version__}")
    choices = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for found in pkgutil.iter_modules(commands.__path__):
        command = importlib.import_module(f"{commands.__name__}.{found.name}")
        summary = (command.__doc__ or "").partition("\n")[0]
        subparser = choices.add_parser(found.name, help=summary, description=summary, allow_abbrev=False)
        command.configure(subparser)
        subparser.set_defaults(run=command.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Returns 0; 1 when a check fails; 2 for bad input."""
    try:
        args = _parser().parse_args(argv)
        status = int(args.run(args) or 0)
        sys.stdout.flush()
        return status
    except McldslError as failure:
        print(f"mcldsl: error: {failure}", file=sys.stderr)
        return 1 if isinstance(failure, CheckError) else 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python complains as it exits
        return 141
