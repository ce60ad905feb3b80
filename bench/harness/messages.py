# SPDX-License-Identifier: BSD-3-Clause
"""Time per message through real pins, against size and reuse, with a cache and without."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from .charts import Panel, draw
from .drivers import Contestant, Parameters
from .report import ABSENT, median_text, number, size_text
from .session import Figure, Session, Table, figure_of, ratio_of
from .targets import NO_CACHE

KIB, MIB = 1 << 10, 1 << 20


@dataclass(frozen=True)
class Messages:
    name: str
    title: str
    pins: str
    sizes: Sequence[int]
    reuses: Sequence[int]

    def grid(self, session: Session) -> tuple[Sequence[int], Sequence[int]]:
        return (self.sizes[:2], (0, 100)) if session.effort.quick else (self.sizes, self.reuses)

    def measure(self, session: Session, cached: Sequence[Contestant], launches: int) -> None:
        sizes, reuses = self.grid(session)
        points = [{"size": size, "reuse": reuse} for size in sizes for reuse in reuses]
        setup: Parameters = {"pins": self.pins, "ms": max(1, session.effort.milliseconds // 4)}
        contestants = [*cached, session.field.none]
        session.measure(self.name, "message", contestants, setup, points, launches)

    def labels(self, session: Session) -> list[str]:
        found = {key.contestant for key in session.samples if key.experiment == self.name}
        return sorted(found - {NO_CACHE}, key=lambda label: (label != "pindown uffd", label))

    def values(self, session: Session, label: str, size: int, reuse: int) -> list[float]:
        return session.values(self.name, label, {"size": size, "reuse": reuse})

    def ratios(self, session: Session, label: str, size: int) -> dict[int, Figure]:
        pairs = {
            reuse: [self.values(session, who, size, reuse) for who in (label, NO_CACHE)]
            for reuse in self.grid(session)[1]
        }
        return {reuse: ratio_of(*pair) for reuse, pair in pairs.items() if all(pair)}

    def table(self, session: Session) -> Table:
        sizes, reuses = self.grid(session)
        rows = [
            ["cache", "size", "no cache, µs at 0%", "at 100%"]
            + [f"ratio at {reuses[0]}%", *(f"{reuse}%" for reuse in reuses[1:]), "wins from"]
        ]
        for label in self.labels(session):
            for size in sizes:
                ratios = self.ratios(session, label, size)
                rows.append(
                    [label, size_text(size)]
                    + [median_text(self.values(session, NO_CACHE, size, r), 1000) for r in (0, 100)]
                    + [number(ratios[r].median) if r in ratios else ABSENT for r in reuses]
                    + [wins_from(ratios)]
                )
        return Table(self.name, f"{self.title}: time per message over no cache's, by reuse", rows)

    def size_panel(self, session: Session, reuse: int) -> Panel:
        sizes = self.grid(session)[0]
        curves = {
            label: {
                size: figure_of(values)
                for size in sizes
                if (values := self.values(session, label, size, reuse))
            }
            for label in (*self.labels(session), NO_CACHE)
        }
        ticks = {size: size_text(size) for size in sizes}
        return Panel(f"{self.title}, {reuse}% reused", "message size", curves, ticks)

    def reuse_panel(self, session: Session, size: int) -> Panel:
        return Panel(
            f"{self.title}, {size_text(size)}",
            "buffers reused",
            {label: self.ratios(session, label, size) for label in self.labels(session)},
            {reuse: f"{reuse}%" for reuse in range(0, 101, 25)},
            log_x=False,
            ratio_to=NO_CACHE,
        )

    def present(self, session: Session) -> Table:
        sizes = self.grid(session)[0]
        panels = [self.size_panel(session, reuse) for reuse in (100, 0)]
        panels += [self.reuse_panel(session, size) for size in (sizes[0], min(sizes[-1], MIB))]
        draw(session, self.name, panels)
        return self.table(session)


def wins_from(ratios: dict[int, Figure]) -> str:
    """The least reuse from which on the cache is faster in three rounds of four."""
    least = "never" if ratios else ABSENT
    for reuse in sorted(ratios, reverse=True):
        if max(ratios[reuse]) >= 1:
            break
        least = f"{reuse}%"
    return least


URING = Messages(
    "uring",
    "io_uring pins",
    "uring",
    sizes=(4 * KIB, 16 * KIB, 64 * KIB, 256 * KIB, MIB, 4 * MIB),
    reuses=(0, 25, 50, 75, 90, 95, 100),
)
SOFT_ROCE = Messages(
    "soft-roce",
    "Soft-RoCE, emulated",
    "verbs",
    sizes=(4 * KIB, 64 * KIB, MIB),
    reuses=(0, 50, 75, 90, 100),
)
