"""Measure this CPU's issue rates, and each operation beside its prediction."""

import argparse

from .. import measuring


def configure(parser: argparse.ArgumentParser) -> None:
    measuring.add_selection(parser)
    measuring.add_variants(parser)


def run(args: argparse.Namespace) -> None:
    from ...measure.comparison import compare
    from ...measure.selection import one_machine
    from ...progress import working
    from ..tables import figure, show

    machine = one_machine()
    works = measuring.workloads(args, machine)
    with working("compiling, checking and timing"):
        ghz, rates, measured = compare(works, machine)
    clock = f"at {ghz:.2f} GHz" if ghz else "whose clock and rates cannot be measured: typical rates stand in"
    print(f"CPU:     {measuring.describe(machine)}, {clock}\n")
    if rates:
        show(
            ["Instruction", ">Cycles between issues"],
            [[str(unit), f"{rate:.2f}"] for unit, rate in rates.items()],
        )
        print()
    rows = []
    for operation, cost, ns, latency_ns in measured:
        cycles, limit = ns * ghz if ghz else None, cost.cycles(rates, multiplies_only=True)
        numbers = (latency_ns, ns, cost.cycles(rates), cycles, limit or None)
        share = f"{limit / cycles:.0%}" if limit and cycles else "-"
        rows.append([operation, cost.variant, *map(figure, numbers), share])
    show(["Operation", "Variant", ">Latency ns", ">ns", ">Predicted", ">Measured", ">Limit", ">Share"], rows)
    print(
        "\nFor one element. Predicted, measured and limit are cycles of throughput. The prediction adds up\n"
        "all arithmetic; the limit is the multiplies alone; the share is the limit over what was measured."
    )
