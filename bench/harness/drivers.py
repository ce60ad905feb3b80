# SPDX-License-Identifier: BSD-3-Clause
"""The caches that are compared, and their processes. driver/driver.h has the protocol."""

from __future__ import annotations

import select
import subprocess
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Union

Parameters = Mapping[str, Union[int, str]]

EXIT_SKIP = 77
PATIENCE_SECONDS = 180


class Failed(Exception):
    """A workload went wrong, so that its figures would mean nothing."""


class Unavailable(Exception):
    """This machine cannot run a workload."""


def words(parameters: Parameters) -> list[str]:
    return [f"{name}={value}" for name, value in parameters.items()]


@dataclass(frozen=True)
class Contestant:
    """One cache in one configuration."""

    label: str
    program: Path
    parameters: Parameters = field(default_factory=dict)

    def but(self, label: str = "", **parameters: int | str) -> Contestant:
        return replace(
            self, label=label or self.label, parameters={**self.parameters, **parameters}
        )


@lru_cache(maxsize=None)
def name_of(program: Path) -> str:
    return subprocess.check_output([program, "--name"], text=True).strip()


class Field:
    """The contestants that a build tree and this machine provide."""

    def __init__(self, build: Path) -> None:
        self.directory = build / "bench"
        self.none = Contestant("no cache", self.directory / "bench-none")
        self.uffd = self.pindown("pindown uffd", "monitor=uffd")
        self.unfenced = self.pindown("pindown unfenced", "monitor=uffd,fence=off")
        self.announced = self.pindown("pindown announced", "monitor=announced")
        module = self.pindown("pindown kernel", "monitor=kernel")
        self.kernel = [module] if Path("/dev/pindown").exists() else []

    def pindown(self, label: str, options: str) -> Contestant:
        return Contestant(label, self.directory / "bench-pindown", {"options": options})

    def built(self, *names: str) -> list[Contestant]:
        programs = [self.directory / f"bench-{name}" for name in names]
        found = {name_of(program): program for program in programs if program.exists()}
        return [Contestant(label, program) for label, program in found.items()]

    @property
    def ucx(self) -> list[Contestant]:
        return self.built("ucx", "ucx-latest")

    @property
    def grdma(self) -> list[Contestant]:
        return self.built("grdma")


class Driver:
    """One contestant's process, set up for a workload and asleep between its turns."""

    def __init__(self, contestant: Contestant, workload: str, setup: Parameters) -> None:
        parameters = {**setup, **contestant.parameters}
        workload = str(parameters.pop("workload", workload))
        self.command = [str(contestant.program), workload, *words(parameters)]
        self.errors = tempfile.TemporaryFile("w+", errors="replace")
        self.process = subprocess.Popen(
            self.command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.errors,
            bufsize=0,
        )

    def answer(self) -> dict[str, float]:
        assert self.process.stdout
        if not select.select([self.process.stdout], [], [], PATIENCE_SECONDS)[0]:
            raise Failed(f"no answer in {PATIENCE_SECONDS} s from {' '.join(self.command)}")
        line = self.process.stdout.readline().decode()
        if line.endswith("\n"):
            return {name: float(value) for name, value in (w.split("=") for w in line.split())}
        status = self.process.wait()
        self.errors.seek(0)
        reason = self.errors.read().strip()
        if status == EXIT_SKIP:
            raise Unavailable(reason.replace("\n", "; "))
        raise Failed(f"{' '.join(self.command)} ended with status {status}: {reason}")

    def sample(self, point: Parameters) -> dict[str, float]:
        assert self.process.stdin
        try:
            self.process.stdin.write(f"{' '.join(words(point))}\n".encode())
        except BrokenPipeError:
            pass  # answer() finds out why
        return self.answer()

    def stop(self) -> None:
        with self.process, self.errors:
            self.process.kill()
