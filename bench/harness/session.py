# SPDX-License-Identifier: BSD-3-Clause
"""Takes samples with the contestants interleaved, and keeps them."""

from __future__ import annotations

import statistics
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from .drivers import Contestant, Driver, Field, Parameters, Unavailable, words

SOURCE = Path(__file__).resolve().parents[2]


class Figure(NamedTuple):
    """A middle value, and the quartiles around it."""

    median: float
    low: float
    high: float


def figure_of(values: Sequence[float]) -> Figure:
    if len(values) == 1:
        return Figure(values[0], values[0], values[0])
    low, median, high = statistics.quantiles(values, n=4, method="inclusive")
    return Figure(median, low, high)


def ratio_of(ours: Sequence[float], theirs: Sequence[float]) -> Figure:
    """Divides within each round, whose samples are neighbours in time, so that drift cancels."""
    return figure_of([a / b for a, b in zip(ours, theirs)])


def least(candidates: Iterable[list[float]]) -> list[float]:
    """The samples with the lowest median, of those that were taken."""
    return min(filter(None, candidates), key=statistics.median, default=[])


class Key(NamedTuple):
    experiment: str
    point: str
    contestant: str
    metric: str


@dataclass(frozen=True)
class Effort:
    launches: int = 3
    rounds: int = 7
    milliseconds: int = 20
    quick: bool = False


QUICK = Effort(launches=1, rounds=1, milliseconds=1, quick=True)


@dataclass
class Session:
    build: Path
    output: Path
    effort: Effort
    samples: dict[Key, list[float]] = field(default_factory=dict)
    skipped: list[str] = field(default_factory=list)
    charts: list[Path] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.field = Field(self.build)

    def skip(self, what: str, why: object) -> None:
        line = f"{what}: {why}"
        if line not in self.skipped:
            self.skipped.append(line)
            print(f"skipped {line}", file=sys.stderr)

    def add(self, key: Key, value: float) -> None:
        self.samples.setdefault(key, []).append(value)

    def values(
        self, experiment: str, label: str, point: Parameters = {}, metric: str = "ns"
    ) -> list[float]:
        return self.samples.get(Key(experiment, " ".join(words(point)), label, metric), [])

    def measure(
        self,
        experiment: str,
        workload: str,
        contestants: Sequence[Contestant],
        setup: Parameters = {},
        points: Sequence[Parameters] = ({},),
        launches: int | None = None,
    ) -> None:
        """
        Each launch starts a process for each contestant, which gives it a new address space. In
        each round every contestant takes one sample of every point, and another one goes first.
        """
        setup = {"ms": self.effort.milliseconds, **setup}
        for launch in range(min(launches or self.effort.launches, self.effort.launches)):
            with ExitStack() as stack:
                drivers = {}
                for contestant in contestants:
                    drivers[contestant.label] = Driver(contestant, workload, setup)
                    stack.callback(drivers[contestant.label].stop)
                for label in list(drivers):
                    with self.dropping(experiment, drivers, label):
                        drivers[label].answer()
                for turn in range(launch, launch + self.effort.rounds):
                    for point in points:
                        self.take_round(experiment, point, drivers, turn)

    def take_round(
        self, experiment: str, point: Parameters, drivers: dict[str, Driver], turn: int
    ) -> None:
        labels = list(drivers)
        for place in range(len(labels)):
            label = labels[(place + turn) % len(labels)]
            with self.dropping(experiment, drivers, label):
                for metric, value in drivers[label].sample(point).items():
                    self.add(Key(experiment, " ".join(words(point)), label, metric), value)

    @contextmanager
    def dropping(self, experiment: str, drivers: dict[str, Driver], label: str) -> Iterator[None]:
        """Goes on without a contestant that this machine turns out unable to run."""
        try:
            yield
        except Unavailable as why:
            self.skip(f"{experiment}, {label}", why)
            del drivers[label]


class Table(NamedTuple):
    """name is the table's marker in docs/performance.md. The first row holds the headings."""

    name: str
    title: str
    rows: list[list[str]]


@dataclass(frozen=True)
class Experiment:
    name: str
    title: str
    measure: Callable[[Session], None]


@dataclass(frozen=True)
class Section:
    """present() draws the charts and gives the tables of those experiments that were run."""

    name: str
    experiments: Sequence[Experiment]
    present: Callable[[Session, Sequence[str]], list[Table]]
