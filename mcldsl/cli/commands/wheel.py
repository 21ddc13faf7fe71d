"""Turn a generated library into a wheel that needs only cffi. This command uses a C compiler."""

import argparse
from pathlib import Path


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", help="what `gen` or `build` wrote")
    parser.add_argument("--name", help="which library, if DIR has several")
    parser.add_argument("--package", help="the name to import (default: the library's)")
    parser.add_argument("--package-version", metavar="V", default="1.0.0", help="(default: 1.0.0)")
    parser.add_argument("-o", "--output", metavar="DIR", default="dist", help="(default: dist)")


def run(args: argparse.Namespace) -> None:
    from ...toolchain.folder import replace_files
    from ...toolchain.manifest import read_library
    from ...toolchain.wheel import make_wheel

    manifest, archive = read_library(args.folder, args.name)
    package = args.package or manifest.name
    file, content = make_wheel(manifest, archive, package, args.package_version)
    replace_files(Path(args.output), {file: content})
    print(f"wrote {str(Path(args.output) / file)!a}; after pip install: from {package} import ffi, lib")
