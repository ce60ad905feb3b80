# SPDX-License-Identifier: BSD-3-Clause
"""Installs the packages that are missing, builds, and runs the rows of test/table."""

from __future__ import annotations

import argparse
import io
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

from jobs import plan, run_all
from results import Results
from rows import HOST, Row, TableError, read_table

SRC = Path(__file__).resolve().parents[2]


def parse_arguments() -> tuple[argparse.Namespace, list[Row]]:
    parser = argparse.ArgumentParser(prog="tools/check", description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME",
        help='run only this row and those below NAME/; "host" is what "make check" runs')
    add("--full", action="store_true", help="run the long counts and the long rows too")
    add("--no-guest", action="store_true", help="leave out the rows that need a guest")
    add("--except", action="append", default=[], dest="excepted", metavar="NAME",
        help="leave these rows out; may be repeated")
    add("--list", action="store_true", help="only print the jobs, in the order of their start")
    # Most rows wait for a part of their time.
    add("--jobs", type=int, default=len(os.sched_getaffinity(0)) + 1, metavar="N",
        help="run so many at a time (%(default)s)")
    add("--built", type=Path, metavar="DIR", help="test this tree as it is, and install nothing")
    add("--table", type=Path, default=SRC / "test/table", metavar="FILE", help="read this table")
    options = parser.parse_intermixed_args()
    if options.jobs < 1:
        parser.error("--jobs takes a whole number from 1 up")
    try:
        rows = read_table(options.table, options.full)
    except (OSError, TableError) as error:
        parser.error(str(error))
    for name in options.names + options.excepted:
        if not any(row.is_called(name) for row in rows):
            parser.error(f"no row of {options.table} is called '{name}'")
    rows = [
        row
        for row in rows
        if (not options.names or any(map(row.is_called, options.names)))
        and not any(map(row.is_called, options.excepted))
    ]
    if not rows:
        parser.error("--except leaves no row to run")
    return options, rows


def with_helpers(script: str, *arguments: str) -> list[str]:
    return ["bash", "-c", f'. "$0"; {script}', str(SRC / "tools/packages.bash"), *arguments]


def prepare_environment(build: Path, full: bool) -> None:
    # The caller's settings must not change what the tests see.
    for name in list(os.environ):
        if name.startswith("PINDOWN_") or name in ("MAKEFLAGS", "MAKELEVEL"):
            del os.environ[name]
    if os.environ.get("GUEST_DIR"):
        os.environ["GUEST_DIR"] = os.path.abspath(os.environ["GUEST_DIR"])
    os.environ.update(BUILD=str(build), LANES=str(SRC / "test/lanes"), FULL="1" if full else "")


def install_and_build(packages: list[str]) -> bool:
    # Without some of the packages a part of the tree still builds, and the rows say what is left.
    script = """
        install_packages "${TEST_PACKAGES[@]}" "$@" || [[ -z ${CI:-} ]] &&
            build_tree "$BUILD" ${CI:+--enable-werror} &&
            logged "$BUILD/build.log" make -C "$BUILD" -j"$(nproc)" check TESTS="""
    return subprocess.call(with_helpers(script, *packages)) == 0


def note_left_out(rows: list[Row], kept: list[Row], results: Results) -> None:
    """One skip for each name of which no part runs."""
    noted = {row.name.partition("/")[0] for row in kept}
    for row in rows:
        name = row.name.partition("/")[0]
        if name not in noted:
            noted.add(name)
            results.skip(name, "--no-guest" if row.places else "it runs with --full")


def missing_packages(packages: list[str]) -> list[str]:
    command = with_helpers('missing_packages "$@"', *packages)
    return subprocess.check_output(command, text=True).split()


def runnable(rows: list[Row], absent: list[str], build: Path, results: Results) -> list[Row]:
    ready = []
    for row in rows:
        missing = [package for package in row.packages if package in absent]
        unbuilt = [program for program in row.programs if not (build / program).exists()]
        if missing:
            results.lacks(row.name, f"needs the packages {' '.join(missing)}")
        elif unbuilt:
            results.lacks(row.name, f"{unbuilt[0]} was not built: see what configure left out")
        else:
            ready.append(row)
    return ready


def main() -> int:
    options, named = parse_arguments()
    rows = [row for row in named if row.places and (row.places == (HOST,) or not options.no_guest)]
    if options.list:
        for job in plan(rows):
            print(f"{job.seconds():5} s  {', '.join(run.label for run in job.runs)}")
        return 0

    start = time.monotonic()
    build = (options.built or SRC / "build/check").resolve()
    packages = sorted({package for row in rows for package in row.packages})
    results = Results(strict=bool(os.environ.get("CI")))
    prepare_environment(build, options.full)
    if not options.built:
        print(f"== building in {build}")
        if not install_and_build(packages):
            results.fail("the build", "it failed")
        print(f"== the build took {time.monotonic() - start:.0f} s")
    elif not build.is_dir():
        results.fail("the build", f"there is no directory {build}")
    if not results.failures:
        os.chdir(build)
        note_left_out(named, rows, results)
        # On another system, the user has just been told to get the packages' equivalents.
        absent = missing_packages(packages) if options.built or shutil.which("dpkg-query") else []
        jobs = plan(runnable(rows, absent, build, results))
        run_all(jobs, options.jobs, build / "logs", 7200 if options.full else 1800, results)
    print(f"== all took {time.monotonic() - start:.0f} s")
    results.summarise()
    return 1 if results.failures else 0


if __name__ == "__main__":
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True, errors="replace")
    # The jobs have sessions of their own, so run_all() must get the chance to stop them.
    for each in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        signal.signal(each, lambda number, _: sys.exit(128 + number))
    sys.exit(main())
