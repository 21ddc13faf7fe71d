"""Rows as lines for the terminal, as Markdown and as JSON."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict

from bench.rows import Figure, Row, fastest

JSON_VERSION = 1
LEGEND = (
    "A ratio is ours over the rival's, so less is better; in brackets is its range over blocks of rounds. "
    "The fastest peer is in bold. (ct) marks a constant-time peer, and (vt) one that is not."
)


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 or value == int(value) else f"{value:.2f}"


def _value(figure: Figure, unit: str = "") -> str:
    if figure.value is None:
        return "WRONG ANSWER" if figure.wrong else "not measured"
    return f"{_number(figure.value)} {unit}".rstrip()


def _ratio(row: Row) -> str:
    if row.ratio is None:
        return ""
    return f"{row.ratio:.3f}" + (" ({:.2f} to {:.2f})".format(*row.spread) if row.spread else "")


def _rival(row: Row) -> str:
    return f"{row.against}: {row.rival.name}" if row.rival and row.rival.name != row.against else row.against


def _target(row: Row) -> str:
    if row.target is None:
        return ""
    return f"{row.target:.2f}" if row.against else f"{row.target:g} {row.unit}".rstrip()


def _verdict(row: Row) -> str:
    close = row.target is not None and row.spread and row.spread[0] <= row.target < row.spread[1]
    return f"{row.verdict}, within the spread" if close else row.verdict


def _peers(row: Row, bold: str) -> str:
    best = fastest(row.peers)

    def cell(peer: Figure) -> str:
        mark = {True: " (ct)", False: " (vt)", None: ""}[peer.constant_time]
        text = f"{peer.name} {_value(peer)}{mark}"
        return f"{bold}{text}{bold}" if peer is best else text

    return ", ".join(map(cell, sorted(row.peers, key=lambda peer: (peer.value is None, peer.value))))


def tally(rows: Sequence[Row]) -> str:
    return ", ".join(f"{count} {verdict}" for verdict, count in Counter(row.verdict for row in rows).items())


def lines(row: Row) -> str:
    """A row for the terminal."""
    ratio = _ratio(row) and f"{_ratio(row)} of {_rival(row)}"
    target = _target(row) and f"target {_target(row)}"
    summary = " | ".join(filter(None, (ratio, target, _verdict(row))))
    details = [_peers(row, "*")] if row.peers else []
    details += [f"{f.name}: {f.note}" for f in (row.ours, *row.peers) if f.value is None]
    return "\n    ".join(
        [f"{row.label:26} {row.measure:12} {_value(row.ours, row.unit):>12} | {summary}", *details]
    )


def _notes(rows: Sequence[Row]) -> list[str]:
    labels: dict[str, dict[str, None]] = {}
    for row in rows:
        for figure in (row.ours, *row.peers):
            if figure.note:
                state = f", {_value(figure)}" if figure.value is None else ""
                labels.setdefault(f"{figure.name}{state}: {figure.note}", {})[row.label] = None
    return [
        f"- {note} ({', '.join(where) if len(where) <= 6 else f'{len(where)} cases'})"
        for note, where in labels.items()
    ]


def markdown(suite: str, method: str, setting: Mapping[str, str], rows: Sequence[Row]) -> str:
    table = [
        ("Case", "Measure", "Ours", "Against", "Ratio", "Target, at most", "Result", "Peers"),
        ("---",) * 8,
    ]
    for row in rows:
        ours = _value(row.ours, row.unit)
        table.append(
            (
                row.label,
                row.measure,
                ours,
                _rival(row),
                _ratio(row),
                _target(row),
                _verdict(row),
                _peers(row, "**"),
            )
        )
    sections = [
        f"# {suite}",
        method.strip(),
        "\n".join(f"- {key}: {value}" for key, value in setting.items()),
        f"Rows: {tally(rows)}.",
        LEGEND if any(row.peers for row in rows) else "",
        "\n".join(f"| {' | '.join(cells)} |" for cells in table),
        "\n".join(_notes(rows)),
    ]
    return "\n\n".join(filter(None, sections)) + "\n"


def as_json(suite: str, setting: Mapping[str, str], rows: Sequence[Row]) -> str:
    records = [
        {**asdict(row), "ratio": row.ratio, "spread": row.spread, "verdict": row.verdict} for row in rows
    ]
    return (
        json.dumps({"version": JSON_VERSION, "suite": suite, "setting": setting, "rows": records}, indent=1)
        + "\n"
    )
