"""The results: figures, and the rows that hold them against a target."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    """One contender's result. With no value it was not measured, and `note` is the reason."""

    name: str
    value: float | None
    note: str = ""
    constant_time: bool | None = None
    blocks: tuple[float, ...] = ()  # the best round of each block of rounds
    wrong: bool = False


@dataclass(frozen=True)
class Row:
    """Our figure beside its peers', where less is better.

    With `against`, the target bounds our figure over the rival's. Without, it bounds our figure itself.
    """

    label: str
    measure: str
    ours: Figure
    target: float | None = None
    unit: str = "ns"
    peers: tuple[Figure, ...] = ()
    against: str = ""
    rival: Figure | None = None

    @property
    def ratio(self) -> float | None:
        if self.ours.value is None or self.rival is None or self.rival.value is None:
            return None
        return self.ours.value / self.rival.value

    @property
    def spread(self) -> tuple[float, float] | None:
        """The least and the greatest ratio that one block alone would have given."""
        theirs = self.rival.blocks if self.rival else ()
        ratios = [a / b for a, b in zip(self.ours.blocks, theirs, strict=False)]
        return (min(ratios), max(ratios)) if ratios else None

    @property
    def verdict(self) -> str:
        if any(figure.wrong for figure in (self.ours, *self.peers)):
            return "WRONG ANSWER"
        result = self.ratio if self.against else self.ours.value
        if result is None:
            return "not measured"
        if self.target is None:
            return "no target"
        return "met" if result <= self.target else "MISSED"


@dataclass(frozen=True)
class Rival:
    """Which peers a target is against. The fastest of them counts."""

    title: str
    admits: Callable[[Figure], bool]

    @staticmethod
    def named(name: str) -> "Rival":
        return Rival(name, lambda figure: figure.name == name)


FASTEST = Rival("fastest", lambda figure: True)
FASTEST_CONSTANT_TIME = Rival("fastest constant-time", lambda figure: bool(figure.constant_time))


def fastest(figures: Sequence[Figure]) -> Figure | None:
    measured = [figure for figure in figures if figure.value is not None]
    return min(measured, key=lambda figure: figure.value or 0, default=None)


def compare(label: str, measure: str, figures: Sequence[Figure], rival: Rival, target: float | None) -> Row:
    """A row for a race whose first figure is ours."""
    ours, *peers = figures
    best = fastest([peer for peer in peers if rival.admits(peer)])
    return Row(label, measure, ours, target, peers=tuple(peers), against=rival.title, rival=best)
