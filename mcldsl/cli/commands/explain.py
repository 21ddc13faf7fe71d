"""Show the chosen variants, their instruction counts and their predicted cycles."""

import argparse

from ...errors import InputError
from .. import measuring, options

_COUNTED = ("x86_64", "aarch64", "riscv64")


def configure(parser: argparse.ArgumentParser) -> None:
    measuring.add_selection(parser)
    measuring.add_variants(parser)
    options.add_target(parser)


def run(args: argparse.Namespace) -> None:
    from ...measure.cost import cost_of
    from ...measure.selection import one_machine
    from ...progress import working
    from ...toolchain.targets import object_format
    from ..tables import figure, show

    machine = one_machine(args.target, args.cpu)
    if machine.architecture not in _COUNTED or object_format(machine.triple) == "macho":
        raise InputError(f"explain cannot count instructions for {machine.triple}: use {', '.join(_COUNTED)}")
    works = measuring.workloads(args, machine)
    print(f"target:  {measuring.describe(machine)}\n")
    with working("compiling and counting"):
        costs = [cost_of(work, machine) for work in works]
    rows = []
    for work, cost in zip(works, costs, strict=True):
        others = sum(cost.arithmetic.values()) - cost.multiplies
        numbers = (cost.multiplies, others, cost.instructions, cost.cycles())
        rows.append([work.variant.operation, cost.variant, *map(figure, numbers)])
    show(
        ["Operation", "Variant", ">Multiplies", ">Other arithmetic", ">Instructions", ">Predicted cycles"],
        rows,
    )
    print(
        "\nInstructions executed for one element. The cycles are modelled: each arithmetic instruction at a\n"
        "typical issue rate, with no latency or memory. `mcldsl bench` measures both on this CPU."
    )
