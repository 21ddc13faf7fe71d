"""Run benchmark suites, print their rows, and write Markdown and JSON under build/bench/."""

import argparse
import importlib
import pkgutil
import shlex
import sys
from importlib.metadata import version
from pathlib import Path

from bench import building, machine, report, suites
from bench.options import Options
from bench.peers.builds import pinned_versions
from bench.rows import Row


def _parser(known: list[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"any of {', '.join(known)}; default: all")
    parser.add_argument("--quick", action="store_true", help="a quarter of the rounds")
    parser.add_argument(
        "--filter",
        action="append",
        default=[],
        metavar="WORDS",
        help="only cases with all of these words, such as 'bls12-381-* mul,sqr'; may be repeated",
    )
    ours = parser.add_mutually_exclusive_group()
    ours.add_argument("--library", type=Path, metavar="DIR", help="time the libraries in DIR; generate none")
    ours.add_argument("--cpu", help="time libraries pinned to this CPU, in place of the run-time dispatch")
    return parser


def _run_suite(name: str, options: Options, setting: dict[str, str]) -> list[Row]:
    suite = importlib.import_module(f"{suites.__name__}.{name}")
    rows: list[Row] = []
    for row in suite.rows(options):
        if not rows:
            print(f"\n== {name}")
        print(report.lines(row), flush=True)
        rows.append(row)
    if rows:
        # A narrowed or hurried run never replaces the report of a whole one.
        stem = building.OUTPUT / (name if options == Options() else f"{name}-partial")
        stem.parent.mkdir(parents=True, exist_ok=True)
        stem.with_suffix(".md").write_text(report.markdown(name, suite.__doc__ or "", setting, rows))
        stem.with_suffix(".json").write_text(report.as_json(name, setting, rows))
        print(f"{report.tally(rows)}; written to {stem}.md and .json")
    return rows


def main(argv: list[str]) -> int:
    """Returns 1 if any answer was wrong. A missed target is a result, not a failure."""
    known = [module.name for module in pkgutil.iter_modules(suites.__path__)]
    parser = _parser(known)
    args = parser.parse_args(argv)
    if unknown := [name for name in args.suites if name not in known]:
        parser.error(f"no suite {unknown[0]!r}: there are {', '.join(known)}")
    if args.library and not args.library.is_dir():
        parser.error(f"no folder {str(args.library)!r}")
    options = Options(args.quick, tuple(args.filter), args.library, args.cpu)
    releases = {name: version(name) for name in ("mcldsl", "llvmlite")} | pinned_versions()
    setting = {
        "CPU": machine.describe(),
        "Releases": ", ".join(f"{name} {release}" for name, release in releases.items()),
        "Command": shlex.join(["python", "-m", "bench", *argv]),
    }
    print(f"CPU: {setting['CPU']}")
    rows = [row for name in args.suites or known for row in _run_suite(name, options, setting)]
    if not rows:
        parser.error("no case matches the filter")
    return int(any(row.verdict == "WRONG ANSWER" for row in rows))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
