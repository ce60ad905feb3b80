# SPDX-License-Identifier: BSD-3-Clause
"""How costs grow with the number of regions and of mappings."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from .charts import Panel, draw
from .drivers import Contestant, Field, Parameters
from .report import median_text, number, verdict
from .session import Experiment, Figure, Section, Session, Table, figure_of
from .targets import MOST_FOR_GRDMA, UFFD, caches

COUNTS = {
    "regions": [10, 100, 1000, 10_000, 100_000, 1_000_000],
    "mappings": [100, 1000, 10_000, 50_000],
}
NO_QUERY = f"{UFFD}, no query"
LOAD = "no cache, one load"
ONE_EVENT = "queue_depth=1,queue_depth_max=1"


def hitting(field: Field) -> list[Contestant]:
    return [contestant for contestant in caches(field) if contestant != field.announced]


def and_load(field: Field) -> list[Contestant]:
    return [*hitting(field), field.none.but(LOAD, workload="load")]


def missing(field: Field) -> list[Contestant]:
    return [contestant for contestant in caches(field) if contestant != field.unfenced]


def rebuilding(field: Field) -> list[Contestant]:
    return [
        contestant.but(options=f"{contestant.parameters['options']},{ONE_EVENT}")
        for contestant in (field.uffd, field.announced, *field.kernel)
    ]


def querying(field: Field) -> list[Contestant]:
    return [field.uffd, field.uffd.but(NO_QUERY, query=0), *field.kernel, *field.ucx]


@dataclass(frozen=True)
class Series:
    name: str
    title: str
    workload: str
    contestants: Callable[[Field], list[Contestant]]
    setup: Parameters = field(default_factory=dict)
    over: str = "regions"

    def counts(self, session: Session) -> list[int]:
        return COUNTS[self.over][: 2 if session.effort.quick else None]

    def measure(self, session: Session) -> None:
        for count in self.counts(session):
            point = {self.over: count}
            contestants = [
                contestant
                for contestant in self.contestants(session.field)
                if count <= MOST_FOR_GRDMA or contestant not in session.field.grdma
            ]
            setup = {**self.setup, **point}
            session.measure(self.name, self.workload, contestants, setup, [point], launches=1)

    def values(self, session: Session, label: str, count: int, metric: str = "ns") -> list[float]:
        return session.values(self.name, label, {self.over: count}, metric)

    def curve(self, session: Session, label: str, metric: str = "ns") -> dict[int, Figure]:
        found = {n: self.values(session, label, n, metric) for n in self.counts(session)}
        return {count: figure_of(values) for count, values in found.items() if values}

    def curves(self, session: Session) -> dict[str, dict[int, Figure]]:
        return {c.label: self.curve(session, c.label) for c in self.contestants(session.field)}

    def ticks(self, session: Session) -> dict[int, str]:
        return {
            n: f"{n:,}".replace(",000,000", "M").replace(",000", "k") for n in self.counts(session)
        }

    def panel(self, session: Session) -> Panel:
        return Panel(self.title, self.over, self.curves(session), self.ticks(session))


REBUILD = Series("grow-rebuild", "rebuild, per region", "rebuild", rebuilding)
# fmt: off
SERIES = [
    Series("grow-hit", "hit on any region", "hit", and_load),
    Series("grow-hot", "hit on one of 10 hot regions", "hit", hitting, {"hot": 10}),
    Series("grow-miss", "miss, 4 KiB", "miss", missing, {"size": 4096}),
    Series("grow-invalidate", "invalidation", "invalidate", missing),
    REBUILD,
    Series("grow-known", "miss in a known mapping", "mappings", querying, over="mappings"),
    Series("grow-fresh", "miss in a new mapping", "mappings", querying, {"fresh": 1}, "mappings"),
]
# fmt: on


def has_target(series: Series, label: str) -> bool:
    """Without the query, only reading /proc/self/maps up to a new mapping tells its bounds."""
    return label.startswith("pindown") and (series.name, label) != ("grow-fresh", NO_QUERY)


def judge(curve: dict[int, Figure], load: dict[int, Figure]) -> str:
    """No cache can hit without one load from the region, however slow the machine makes that."""
    first, last = min(curve), max(curve)
    if curve[last].median / curve[first].median <= math.log(last, first):
        return verdict(True)
    if load and curve[last].median - curve[first].median <= load[last].median - load[first].median:
        return "over, by less than one load"
    return verdict(False)


def slopes(session: Session, chosen: Sequence[Series]) -> Table:
    table = [["cost", "cache", "over", "first, ns", "last, ns", "growth", "logarithm's", "result"]]
    for series in chosen:
        curves = series.curves(session)
        for label, curve in curves.items():
            if len(curve) < 2:
                continue
            first, last = min(curve), max(curve)
            growth, allowed = curve[last].median / curve[first].median, math.log(last, first)
            table.append(
                [series.title, label, f"{first:,} to {last:,} {series.over}"]
                + [median_text(series.values(session, label, count)) for count in (first, last)]
                + [number(growth), number(allowed)]
                + [judge(curve, curves.get(LOAD, {})) if has_target(series, label) else ""]
            )
    return Table("growth", "Growth", table)


def bystander(session: Session) -> Table:
    table = [
        ["regions", "rebuild, µs", "hits meanwhile", "worst hit, µs"]
        + ["worst of all rounds, µs", "worst hit with no rebuild, µs"]
    ]
    for count in REBUILD.curve(session, UFFD):
        took, hits, worst, control = (
            REBUILD.values(session, UFFD, count, metric)
            for metric in ("ns", "hits", "worst_ns", "control_ns")
        )
        table.append(
            [f"{count:,}", median_text(took, 1000 / count), f"{figure_of(hits).median:,.0f}"]
            + [median_text(worst, 1000), number(max(worst) / 1000), median_text(control, 1000)]
        )
    return Table("bystander", "Hits on another thread during a rebuild, under uffd", table)


def bystander_panel(session: Session) -> Panel:
    curves = {
        c.label: REBUILD.curve(session, c.label, "worst_ns") for c in rebuilding(session.field)
    }
    curves[f"{UFFD}, no rebuild"] = REBUILD.curve(session, UFFD, "control_ns")
    title = "worst hit on another thread during a rebuild"
    return Panel(title, "regions", curves, REBUILD.ticks(session))


def present(session: Session, names: Sequence[str]) -> list[Table]:
    chosen = [series for series in SERIES if series.name in names]
    for over in COUNTS:
        panels = [series.panel(session) for series in chosen if series.over == over]
        draw(session, over, panels + ([bystander_panel(session)] if over == "regions" else []))
    return [slopes(session, chosen), bystander(session)]


SECTION = Section("growth", [Experiment(s.name, s.title, s.measure) for s in SERIES], present)
