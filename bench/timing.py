"""Check the contenders' answers, then time them in turn, in many short rounds."""

import random
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from time import perf_counter_ns

from bench.rows import Figure

ROUND_NS = 200_000
BLOCKS = 5


@dataclass(frozen=True)
class Contender:
    """`run(n)` makes n calls, of `work` operations each. `check()` runs the same code against an oracle."""

    name: str
    run: Callable[[int], object]
    check: Callable[[], bool]
    work: int = 1
    constant_time: bool | None = None
    note: str = ""


Entry = Contender | Figure  # a Figure stands for one that cannot run, and says why


def race(
    entries: Iterable[Entry], *, quick: bool, clock: Callable[[], int] = perf_counter_ns
) -> list[Figure]:
    """One figure for each entry, in order, in nanoseconds for one operation."""
    checked = [_checked(entry) for entry in entries]
    runners = [entry for entry in checked if isinstance(entry, Contender)]

    def elapsed(contender: Contender, calls: int) -> int:
        start = clock()
        contender.run(calls)
        return clock() - start

    calls = [_calibrate(runner, elapsed) for runner in runners]
    lap_ns = sum(elapsed(runner, n) for runner, n in zip(runners, calls, strict=True))
    # A few operations outlast a round on their own, and get fewer rounds.
    planned = 10 if quick else 40
    rounds = max(2, min(planned, 2 * planned * ROUND_NS * len(runners) // max(lap_ns, 1)))

    samples: list[list[float]] = [[] for _ in runners]
    order, shuffler = list(range(len(runners))), random.Random(0)
    for _ in range(BLOCKS * rounds):
        shuffler.shuffle(order)  # so that nobody always inherits one rival's caches and clock speed
        for i in order:
            samples[i].append(elapsed(runners[i], calls[i]) / (calls[i] * runners[i].work))

    figures = (_summary(runner, times, rounds) for runner, times in zip(runners, samples, strict=True))
    return [next(figures) if isinstance(entry, Contender) else entry for entry in checked]


def _checked(entry: Entry) -> Entry:
    if isinstance(entry, Figure) or entry.check():
        return entry
    return Figure(entry.name, None, "its answer differs from Python's", wrong=True)


def _calibrate(contender: Contender, elapsed: Callable[[Contender, int], int]) -> int:
    """The number of calls that fills a round."""
    calls = 1
    while (spent := min(elapsed(contender, calls) for _ in range(3))) < ROUND_NS // 4:
        calls *= 4
    return max(1, calls * ROUND_NS // spent)


def _summary(contender: Contender, times: list[float], rounds: int) -> Figure:
    # Noise only ever adds time, so the best round is the estimate, and the blocks show how well it repeats.
    blocks = tuple(min(times[start : start + rounds]) for start in range(0, len(times), rounds))
    return Figure(contender.name, min(blocks), contender.note, contender.constant_time, blocks)
