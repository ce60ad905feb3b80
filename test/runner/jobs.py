# SPDX-License-Identifier: BSD-3-Clause
"""Makes jobs of the rows, and runs several at a time. A job is one process with one log."""

from __future__ import annotations

import contextlib
import os
import re
import signal
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from shlex import quote

from results import Results
from rows import HOST, Row

# Rows share a boot until they add up to this, so that no guest is left to run long after the rest.
SECONDS_PER_BOOT = 400
RUN_ENDED = re.compile(r"== the row ended with (\d+)")


@dataclass(frozen=True)
class Run:
    """A row in one of its places."""

    row: Row
    place: str

    @property
    def label(self) -> str:
        return self.row.name if self.place == HOST else f"{self.row.name} on {self.place}"

    @property
    def shares_a_boot(self) -> bool:
        return self.place != HOST and not self.row.boots

    def in_bash(self, command: str) -> str:
        part = quote(self.row.name.partition("/")[2])
        script = f'. "$LANES/lane.bash"; kernel={self.place} part={part}; set -e\n{command}'
        return f"bash -c {quote(script)} {quote(self.row.name)}"


class Job:
    def __init__(self, runs: list[Run]) -> None:
        self.runs = runs  # those that have not ended
        self.locks = {lock for run in runs for lock in run.row.locks}
        # The kernel counts all of an ordinary user's pins against one lock limit.
        if os.geteuid() and runs[0].place == HOST:
            self.locks.add("the lock limit")

    def seconds(self) -> int:
        return sum(run.row.seconds for run in self.runs)

    def script(self) -> str:
        # The last run ends with the job, so that a fault of the guest's kernel counts against it.
        script = "; printf '\\n== the row ended with %d\\n' $?\n".join(
            run.in_bash(run.row.command) for run in self.runs
        )
        first = self.runs[0]
        if first.shares_a_boot:
            return first.in_bash(f"boot --hugepages 8 bash -c {quote(script)}")
        return script

    def start(self, logs: Path, limit: int) -> None:
        log = logs / (re.sub("[/ ]", "-", self.runs[0].label) + ".log")
        log.write_bytes(b"")
        with log.open("ab") as output:
            self.process = subprocess.Popen(
                ["timeout", "-k", "10", str(limit), "bash", "-c", self.script()],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        self.log = log.open("rb")
        self.unfinished = b""
        self.last_line = ""
        self.since = time.monotonic()
        print(f"== {', '.join(run.label for run in self.runs)}")

    def end_run(self, results: Results, status: int, note: str = "") -> None:
        label, now = self.runs.pop(0).label, time.monotonic()
        results.end(label, status, self.last_line)
        print(f"== {label} took {now - self.since:.0f} s{note}")
        self.since = now

    def relay(self, results: Results, text: bytes) -> None:
        *lines, self.unfinished = (self.unfinished + text).split(b"\n")
        for line in (each.decode(errors="replace").rstrip("\r") for each in lines):
            ended = RUN_ENDED.fullmatch(line)
            if ended:
                self.end_run(results, int(ended[1]))
            elif line:
                results.add(self.runs[0].label, line)
                self.last_line = line

    def poll(self, results: Results) -> bool:
        """Relays the new output, and tells whether the job still runs."""
        pid, status, usage = os.wait4(self.process.pid, os.WNOHANG)
        self.relay(results, self.log.read() + (b"\n" if pid else b""))
        if not pid:
            return True
        self.log.close()
        status = os.WEXITSTATUS(status) if os.WIFEXITED(status) else 128 + os.WTERMSIG(status)
        self.process.returncode = status
        while len(self.runs) > 1:
            self.end_run(results, status or 1)
        self.end_run(results, status, f"; its job used {usage.ru_utime + usage.ru_stime:.0f} s of CPU")
        return False

    def stop(self) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGTERM)


def plan(rows: list[Row]) -> list[Job]:
    """The jobs, longest first."""
    groups: list[list[Run]] = []
    for run in (Run(row, place) for row in rows for place in row.places):
        for group in groups:
            if (
                run.shares_a_boot
                and group[0].shares_a_boot
                and group[0].place == run.place
                and sum(each.row.seconds for each in group + [run]) <= SECONDS_PER_BOOT
            ):
                group.append(run)
                break
        else:
            groups.append([run])
    return sorted(map(Job, groups), key=Job.seconds, reverse=True)


def run_all(waiting: list[Job], at_once: int, logs: Path, limit: int, results: Results) -> None:
    running: list[Job] = []
    logs.mkdir(exist_ok=True)
    try:
        while waiting or running:
            for job in list(waiting):
                if len(running) < at_once and not any(job.locks & it.locks for it in running):
                    waiting.remove(job)
                    job.start(logs, limit)
                    running.append(job)
            time.sleep(0.1)
            running = [job for job in running if job.poll(results)]
    finally:
        for job in running:
            job.stop()
