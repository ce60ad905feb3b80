# SPDX-License-Identifier: BSD-3-Clause
"""Figures as text: tables for the terminal and the manual, and CSV."""

from __future__ import annotations

import csv
import os
import platform
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from .drivers import Failed
from .session import Figure, Session, Table, figure_of, least, ratio_of

ABSENT = "-"


def number(value: float) -> str:
    """Three digits, or all those before the point."""
    return f"{value:,.{0 if value >= 99.95 else 1 if value >= 9.995 else 2}f}"


def size_text(size: int) -> str:
    for unit, shift in ("MiB", 20), ("KiB", 10):
        if size >= 1 << shift:
            return f"{size >> shift} {unit}"
    return f"{size} B"


def median_text(values: Sequence[float], unit: float = 1) -> str:
    """The median, and half the distance between the quartiles as a share of it."""
    if not values:
        return ABSENT
    median, low, high = figure_of(values)
    spread = f" ±{(high - low) / 2 / median:.0%}" if high > low and median else ""
    return number(median / unit) + spread


def figure_text(figure: Figure) -> str:
    spread = f" ({number(figure.low)} to {number(figure.high)})"
    return number(figure.median) + (spread if figure.high > figure.low else "")


def ratio_text(ours: Sequence[float], theirs: Sequence[float]) -> str:
    return figure_text(ratio_of(ours, theirs)) if ours and theirs else ABSENT


def verdict(met: bool) -> str:
    return "met" if met else "MISSED"


def markdown(table: Table) -> str:
    widths = [max(3, *map(len, column)) for column in zip(*table.rows)]
    rows = [table.rows[0], ["-" * width for width in widths], *table.rows[1:]]
    return "".join(f"| {' | '.join(map(str.ljust, row, widths))} |\n" for row in rows)


def machine(session: Session) -> Table:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    effort = session.effort
    samples = [str(effort.launches), str(effort.rounds), f"{effort.milliseconds} ms"]
    rows = [
        ["processor", "CPUs", "Linux", "libc", "launches", "rounds", "sample"],
        [
            model[1] if model else platform.machine(),
            str(len(os.sched_getaffinity(0))),
            platform.release().split("-")[0],
            " ".join(platform.libc_ver()),
            *samples,
        ],
    ]
    return Table("machine", "This run", rows)


def write_csv(path: Path, rows: Iterable[Sequence[object]]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, lineterminator="\n").writerows(rows)


def write_medians(session: Session) -> None:
    """Every figure, with its ratio to the faster UCX and to no cache where they ran beside it."""
    rows: list[Sequence[object]] = [
        ["experiment", "point", "contestant", "metric", "samples"]
        + ["median", "lower_quartile", "upper_quartile", "ratio_to_ucx", "ratio_to_no_cache"]
    ]
    for key, values in session.samples.items():
        ratios = []
        for peers in session.field.ucx, [session.field.none]:
            best = least(session.samples.get(key._replace(contestant=p.label), []) for p in peers)
            ratios.append(f"{ratio_of(values, best).median:.4g}" if best else "")
        rows.append([*key, len(values), *(f"{v:.6g}" for v in figure_of(values)), *ratios])
    write_csv(session.output / "medians.csv", rows)


def update_manual(path: Path, tables: Iterable[Table]) -> None:
    """Replaces what stands between each table's markers."""
    text = path.read_text(encoding="utf-8")
    for table in tables:
        before, opening, rest = text.partition(f"<!-- bench {table.name} -->\n")
        _, closing, after = rest.partition("<!-- end -->\n")
        if not closing:
            raise Failed(f"{path} has no markers for the table {table.name}")
        text = f"{before}{opening}\n{markdown(table)}\n{closing}{after}"
    path.write_text(text, encoding="utf-8")
