"""Tables on standard output."""

from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.table import Column, Table


def show(titles: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """A title that begins with `>` heads a column of numbers."""
    columns = (Column(title.lstrip(">"), justify="right" if title[0] == ">" else "left") for title in titles)
    table = Table(*columns, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*row)
    console = Console(markup=False, highlight=False)
    if not console.is_terminal:
        console.width = 240  # one line to a row, for grep
    console.print(table)


def figure(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:,.0f}" if value >= 100 or value == int(value) else f"{value:.3g}"
