"""Write a C library for arithmetic mod one modulus."""

import argparse

from .. import options


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_modulus(parser)
    parser.add_argument("--name", default="fp", help="the prefix of every symbol and file (default: fp)")
    parser.add_argument(
        "--ops", metavar="LIST", action="append", help="only these operations, such as add,sub,mul"
    )
    parser.add_argument(
        "--nonresidue", metavar="N", type=int, help="u^2 in the quadratic extension (default: derived from p)"
    )
    options.add_tuning(parser)
    options.add_output(parser)


def run(args: argparse.Namespace) -> None:
    from ...api import field_code

    code = field_code(
        args.modulus,
        args.name,
        form=args.form,
        ops=args.ops and ",".join(args.ops),
        allow_composite=args.allow_composite,
        nonresidue=args.nonresidue,
        tuning=args.tuning,
    )
    layout = code.layout
    print(f"modulus: {layout.modulus.describe()}; {layout.limbs} x 64 bits, {layout.form} form")
    print(f"p = {layout.p:#x}")
    options.write_output([code.library], args)
