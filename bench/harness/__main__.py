# SPDX-License-Identifier: BSD-3-Clause
"""The command line of bench/run."""

from __future__ import annotations

import argparse
import difflib
import os
import shutil
import sys
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from . import felt, growth, targets
from .command import exit_status
from .report import machine, markdown, update_manual, write_csv, write_medians
from .session import QUICK, SOURCE, Effort, Section, Session, Table

SECTIONS = [targets.SECTION, growth.SECTION, felt.SECTION]
MANUAL = SOURCE / "docs" / "performance.md"
CHARTS = SOURCE / "docs" / "charts"


def catalogue() -> str:
    lines = ["sections and their workloads:"]
    for section in SECTIONS:
        lines.append(f"  {section.name}")
        lines += [f"    {each.name:18}{each.title}" for each in section.experiments]
    return "\n".join(lines)


def workloads_named(name: str) -> list[str]:
    known = {section.name: [each.name for each in section.experiments] for section in SECTIONS}
    known |= {each: [each] for names in known.values() for each in names}
    if name not in known:
        hint = [f"did you mean {near}?" for near in difflib.get_close_matches(name, known, 1)]
        advice = hint[0] if hint else "--help lists them"
        raise argparse.ArgumentTypeError(f"no section or workload is called '{name}'; {advice}")
    return known[name]


def positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number from 1 up")
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="bench/run",
        description="Builds, then measures pindown beside UCX, Open MPI's grdma and no cache.\n"
        "Fails if a workload goes wrong, but not for a missed target.",
        epilog=catalogue(),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", type=workloads_named, help="what to run (everything)")
    add("--skip", metavar="NAME", type=workloads_named, action="append", help="what to leave out")
    add("--quick", action="store_true", help="only see that it works: the figures mean nothing")
    add("--launches", metavar="N", type=positive, help=f"processes per cache ({Effort.launches})")
    add("--rounds", metavar="N", type=positive, help=f"samples per process ({Effort.rounds})")
    add("--milliseconds", metavar="N", type=positive, help=f"per sample ({Effort.milliseconds})")
    add("--build", metavar="DIR", type=Path, help="use this build tree as it is")
    add("--output", metavar="DIR", type=Path, help="for CSV and charts (results in the build tree)")
    add("--update-docs", action="store_true", help="put the tables and charts in docs/")
    add("--check-arguments", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_intermixed_args()

    named = arguments.names or [workloads_named(section.name) for section in SECTIONS]
    arguments.chosen = set().union(*named).difference(*arguments.skip or [])
    if not arguments.chosen:
        parser.error("--skip leaves nothing to run")
    if arguments.build and not (arguments.build / "bench" / "bench-pindown").exists():
        parser.error(f"{arguments.build} is no build tree: it lacks bench/bench-pindown")
    if arguments.update_docs:
        if arguments.quick:
            parser.error("the figures of --quick are not fit for --update-docs")
        for section in targets.SECTION, growth.SECTION:
            names = set(workloads_named(section.name))
            if names & arguments.chosen and names - arguments.chosen:
                parser.error(
                    f"--update-docs needs all of {section.name} or none: they share tables"
                )
    return arguments


def run_section(session: Session, section: Section, chosen: set[str]) -> list[Table]:
    experiments = [each for each in section.experiments if each.name in chosen]
    for experiment in experiments:
        start = time.monotonic()
        experiment.measure(session)
        print(f"{experiment.name} took {time.monotonic() - start:.1f} s", file=sys.stderr)
    if not experiments:
        return []
    tables = section.present(session, [each.name for each in experiments])
    return [table for table in tables if len(table.rows) > 1]


def show(session: Session, tables: Sequence[Table]) -> None:
    for table in tables:
        print(f"\n{table.title}\n\n{markdown(table)}", flush=True)
        if table.name not in ("targets", "medians"):
            write_csv(session.output / f"{table.name}.csv", table.rows)


def run(arguments: argparse.Namespace) -> None:
    given = {name: getattr(arguments, name) for name in ("launches", "rounds", "milliseconds")}
    effort = replace(
        QUICK if arguments.quick else Effort(), **{k: v for k, v in given.items() if v}
    )
    build = (arguments.build or SOURCE / "build" / "bench").resolve()
    session = Session(build, arguments.output or build / "results", effort)
    session.output.mkdir(parents=True, exist_ok=True)
    if not session.field.ucx:
        session.skip("UCX", "configure did not find its registration cache")
    if not session.field.grdma:
        session.skip("grdma", "configure did not find Open MPI's internal headers")
    if os.getloadavg()[0] > 1:
        print("The machine has been busy in the last minute: expect noise.", file=sys.stderr)

    tables = [machine(session)]
    show(session, tables)
    for section in SECTIONS:
        made = run_section(session, section, arguments.chosen)
        show(session, made)
        write_medians(session)
        tables += made
    for line in session.skipped:
        print(f"Skipped {line}")
    print(f"The CSV files and charts are in {session.output}")

    if arguments.update_docs:
        update_manual(MANUAL, tables)
        CHARTS.mkdir(exist_ok=True)
        for chart in session.charts:
            shutil.copy(chart, CHARTS)
        print(f"Updated {MANUAL}")


if __name__ == "__main__":
    sys.exit(exit_status("bench/run", run, parse_arguments()))
