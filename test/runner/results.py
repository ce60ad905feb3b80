# SPDX-License-Identifier: BSD-3-Clause
"""Prints each result as it comes, and adds them up."""

from __future__ import annotations

import re

RESULT = re.compile(r"(not )?ok - (.*)")


class Results:
    def __init__(self, strict: bool) -> None:
        self.strict = strict
        self.passed = 0
        self.skipped = 0
        self.failures: list[str] = []
        self.expected: list[str] = []
        self.have_results: set[str] = set()
        self.have_failures: set[str] = set()

    def add(self, label: str, line: str) -> None:
        """Takes a line of the output of the run with that label."""
        match = RESULT.fullmatch(line)
        if not match:
            if line and not re.fullmatch(r"1\.\.\d+", line):
                print(f"# {label}: {re.sub('^# ', '', line)}")
            return
        verdict, text = match[1] or "", f"{label}: {match[2]}"
        print(f"{verdict}ok - {text}")
        self.have_results.add(label)
        if verdict and " # TODO " in text:
            self.expected.append(text)
        elif verdict:
            self.failures.append(text)
            self.have_failures.add(label)
        elif " # SKIP" in text:
            self.skipped += 1
        else:
            self.passed += 1

    def skip(self, label: str, why: str) -> None:
        self.add(label, f"ok - not run # SKIP {why}")

    def fail(self, label: str, why: str) -> None:
        self.add(label, f"not ok - {why}")

    def lacks(self, label: str, why: str) -> None:
        """A skip for something that CI must have."""
        (self.fail if self.strict else self.skip)(label, why)

    def end(self, label: str, status: int, last_line: str) -> None:
        """A run must not fail in silence, nor pass without a result."""
        if status == 77:
            self.lacks(label, last_line)
        elif status and label not in self.have_failures:
            self.fail(label, f"it ended with exit status {status}")
        elif label not in self.have_results:
            self.fail(label, "it gave no result")

    def summarise(self) -> None:
        for text in self.expected:
            print(f"EXPECTED TO FAIL, counted as skipped: {text}")
        for text in self.failures:
            print(f"FAILED {text}")
        skipped = self.skipped + len(self.expected)
        print(f"{self.passed} passed, {len(self.failures)} failed, {skipped} skipped")
