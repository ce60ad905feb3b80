# SPDX-License-Identifier: BSD-3-Clause
"""The workloads that have a target, and a few that stand beside them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from .drivers import Contestant, Field, Parameters
from .report import ABSENT, figure_text, median_text, verdict, write_csv
from .session import Experiment, Figure, Section, Session, Table, figure_of, least, ratio_of

UFFD, UNFENCED, ANNOUNCED = "pindown uffd", "pindown unfenced", "pindown announced"
UCX, NO_CACHE, IOCTL = "the faster UCX", "no cache", "the bare ioctl"

# grdma's lookup walks its regions, so that filling it takes time in their square.
MOST_FOR_GRDMA = 10_000


@dataclass(frozen=True)
class Target:
    """A limit on a contestant's ratio to a reference or, without one, on its own figure."""

    contestant: str
    reference: str
    limit: float
    at_least: bool = False


def everyone(field: Field) -> list[Contestant]:
    ours = [field.uffd, field.unfenced, field.announced, *field.kernel]
    return [*ours, *field.ucx, *field.grdma, field.none]


def caches(field: Field) -> list[Contestant]:
    return [contestant for contestant in everyone(field) if contestant != field.none]


def but_grdma(field: Field) -> list[Contestant]:
    return [contestant for contestant in caches(field) if contestant not in field.grdma]


def and_ioctl(field: Field) -> list[Contestant]:
    return [*caches(field), field.none.but(IOCTL, workload="ioctl")]


def default_and_ucx(field: Field) -> list[Contestant]:
    return [field.uffd, *field.ucx]


def overflowing(field: Field) -> list[Contestant]:
    return [
        contestant.but(
            options=f"{contestant.parameters['options']},queue_depth=8,queue_depth_max=8",
            overflow=1,
        )
        if "options" in contestant.parameters
        else contestant
        for contestant in everyone(field)
    ]


def owning(field: Field) -> list[Contestant]:
    return [field.uffd, *(peer.but(workload="hit") for peer in field.ucx)]


@dataclass(frozen=True)
class Row:
    name: str
    title: str
    workload: str
    contestants: Callable[[Field], list[Contestant]]
    targets: Sequence[Target] = ()
    setup: Parameters = field(default_factory=dict)
    metric: str = "ns"

    def measure(self, session: Session) -> None:
        session.measure(self.name, self.workload, self.contestants(session.field), self.setup)

    def values(self, session: Session, label: str) -> list[float]:
        if label != UCX:
            return session.values(self.name, label, metric=self.metric)
        return least(self.values(session, peer.label) for peer in session.field.ucx)

    def outcome(self, session: Session, target: Target) -> Figure | None:
        ours = self.values(session, target.contestant)
        if not target.reference:
            return figure_of(ours) if ours else None
        theirs = self.values(session, target.reference)
        return ratio_of(ours, theirs) if ours and theirs else None


FAST_HIT = Target(UNFENCED, UCX, 0.6)
# fmt: off
ROWS = [
    Row("hit", "hit, one buffer", "hit", and_ioctl, [FAST_HIT, Target(UFFD, IOCTL, 1.1)]),
    Row("hit-1k", "hit among 1,000", "hit", caches, [FAST_HIT], {"regions": 1000}),
    Row("hit-100k", "hit among 100,000", "hit", but_grdma, [FAST_HIT], {"regions": 100_000}),
    Row("hit-dense", "hit among 100,000 alternate pages", "hit", but_grdma,
        setup={"regions": 100_000, "spacing": 0}),
    Row("hit-inside", "hit on 64 KiB inside 1 GiB", "inside", caches,
        [Target(UNFENCED, UCX, 0.75)]),
    Row("hit-mixed", "hit among 1,000 of 11 sizes", "mixed", caches),
    Row("hit-heap", "hit on the brk heap", "heap", default_and_ucx),
    Row("hit-data", "hit on the executable's data", "data", default_and_ucx),
    Row("hit-stack", "hit on the main stack", "stack", default_and_ucx),
    Row("hit-owned", "hit on owned memory", "owned", owning),
    Row("threads", "2 threads' throughput over 1's", "threads", caches,
        [Target(UNFENCED, "", 1.8, at_least=True)], metric="speedup"),
    Row("miss", "miss, 1 MiB", "miss", everyone,
        [Target(UFFD, UCX, 1.2), Target(ANNOUNCED, UCX, 0.5)]),
    Row("remap", "mmap, acquire, release, munmap", "remap", everyone, [Target(UFFD, UCX, 3.5)]),
    Row("remap-unbound", "the same, free to use 2 CPUs", "remap", everyone, setup={"cpus": 2}),
    Row("unrelated", "mmap and munmap of other memory", "unrelated", everyone,
        [Target(UFFD, NO_CACHE, 1)]),
    Row("memory", "resident bytes per region", "memory", but_grdma, [Target(UFFD, UCX, 0.75)],
        metric="bytes"),
    Row("memory-dense", "resident bytes, alternate pages", "memory", but_grdma, setup={"spacing": 0},
        metric="bytes"),
    Row("memory-10k", "resident bytes, 10,000 regions", "memory", caches,
        setup={"regions": MOST_FOR_GRDMA}, metric="bytes"),
    Row("window", "sliding window, registered over asked", "window", everyone,
        [Target(UFFD, "", 1)], metric="times"),
    Row("abusive", "abusive loop, real pins", "abusive", overflowing, [Target(UFFD, NO_CACHE, 1)],
        {"pins": "uring"}),
]
# fmt: on


def judge(target: Target, figure: Figure | None) -> str:
    if not figure:
        return "not measured"
    if target.at_least:
        return verdict(figure.median >= target.limit)
    # Equal work gives a ratio on either side of 1, by chance.
    if target.reference == NO_CACHE and figure.low <= target.limit < figure.median:
        return "a tie"
    return verdict(figure.median <= target.limit)


def verdicts(session: Session, rows: Sequence[Row]) -> Table:
    table = [["workload", "cache", "against", "ratio (quartiles)", "target", "result"]]
    lines: list[Sequence[object]] = [
        ["experiment", "contestant", "reference", "ratio"]
        + ["lower_quartile", "upper_quartile", "target", "result"]
    ]
    for row in rows:
        for target in row.targets:
            figure = row.outcome(session, target)
            who = [target.contestant, target.reference]
            result = [f"at {'least' if target.at_least else 'most'} {target.limit:g}"]
            result.append(judge(target, figure))
            table.append([row.title, *who, figure_text(figure) if figure else ABSENT, *result])
            numbers = [f"{value:.4g}" for value in figure] if figure else [""] * 3
            lines.append([row.name, *who, *numbers, *result])
    write_csv(session.output / "targets.csv", lines)
    return Table("targets", "Targets", table)


def medians(session: Session, rows: Sequence[Row]) -> Table:
    labels = [contestant.label for contestant in everyone(session.field)] + [IOCTL]
    labels = [label for label in labels if any(row.values(session, label) for row in rows)]
    table = [["workload", *labels]]
    for row in rows:
        title = f"{row.title}, ns" if row.metric == "ns" else row.title
        table.append([title, *(median_text(row.values(session, label)) for label in labels)])
    return Table("medians", "Medians", table)


def present(session: Session, names: Sequence[str]) -> list[Table]:
    rows = [row for row in ROWS if row.name in names]
    return [medians(session, rows), verdicts(session, rows)]


SECTION = Section("targets", [Experiment(r.name, r.title, r.measure) for r in ROWS], present)
