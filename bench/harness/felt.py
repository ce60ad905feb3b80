# SPDX-License-Identifier: BSD-3-Clause
"""What an application feels: messages, the heap, and the size of its pages."""

from __future__ import annotations

from collections.abc import Sequence

from . import guest, netpipe
from .messages import KIB, MIB, SOFT_ROCE, URING
from .report import median_text, number, ratio_text, size_text, verdict
from .session import Experiment, Section, Session, Table, ratio_of
from .targets import NO_CACHE

CHURNS = {
    "main, steady": {"arena": 0, "size": KIB, "cpus": 1},
    "main, trimmed": {"arena": 0, "size": 64 * KIB, "cpus": 1},
    "a thread's, trimmed": {"arena": 1, "size": 64 * KIB, "cpus": 1},
    "the same, unbound": {"arena": 1, "size": 64 * KIB, "cpus": 2},
}
# The least by which huge pages must be faster, where there is a target.
PINNED_SIZES = {MIB: None, 16 * MIB: 10}


def measure_messages(session: Session) -> None:
    field = session.field
    URING.measure(session, [field.uffd, field.unfenced, field.announced, *field.kernel], 1)


def measure_churn(session: Session) -> None:
    field = session.field
    contestants = [field.none, field.uffd, *field.kernel, *field.ucx, *field.grdma]
    for point in CHURNS.values():
        # A sample has to span several of the scheduler's time slices.
        setup = {**point, "ms": 3 * session.effort.milliseconds}
        session.measure("churn", "churn", contestants, setup, [point], launches=2)


def churn_table(session: Session) -> Table:
    rows = [["heap", "cache", "µs per round", "over no cache", "99th percentile, µs", "worst, µs"]]
    labels = dict.fromkeys(key.contestant for key in session.samples if key.experiment == "churn")
    for title, point in CHURNS.items():
        bare = session.values("churn", NO_CACHE, point)
        for label in labels:
            mean, tail, worst = (
                session.values("churn", label, point, metric)
                for metric in ("ns", "p99_ns", "worst_ns")
            )
            if mean:
                rows.append(
                    [title, label, median_text(mean, 1000), ratio_text(mean, bare)]
                    + [median_text(tail, 1000), number(max(worst) / 1000)]
                )
    return Table("churn", "malloc and free with both CPUs busy", rows)


def measure_pages(session: Session) -> None:
    contestants = [
        session.field.pindown("small pages", "hugepages=off").but(huge=0),
        session.field.pindown("huge pages", "hugepages=on").but(huge=1),
    ]
    for size in PINNED_SIZES:
        point = {"size": size}
        session.measure(
            "pages", "pin", contestants, {**point, "pins": "uring", "slots": 8}, [point]
        )


def pages_table(session: Session) -> Table:
    rows = [["size", "small pages, µs", "huge pages, µs", "times faster", "target", "result"]]
    for size, least in PINNED_SIZES.items():
        small, huge = (
            session.values("pages", label, {"size": size})
            for label in ("small pages", "huge pages")
        )
        target = ["", ""]
        if least:
            met = (
                verdict(ratio_of(small, huge).median >= least) if small and huge else "not measured"
            )
            target = [f"at least {least}", met]
        rows.append(
            [size_text(size), median_text(small, 1000), median_text(huge, 1000)]
            + [ratio_text(small, huge), *target]
        )
    return Table("pages", "Registering and deregistering owned memory", rows)


PARTS = {
    Experiment(URING.name, "messages through io_uring's pins", measure_messages): URING.present,
    Experiment(
        SOFT_ROCE.name, "messages over Soft-RoCE, emulated", guest.measure
    ): SOFT_ROCE.present,
    Experiment("netpipe", "NetPIPE over the ofi BTL", netpipe.measure): netpipe.present,
    Experiment("churn", "malloc and free in a watched heap", measure_churn): churn_table,
    Experiment("pages", "registering small and huge pages", measure_pages): pages_table,
}


def present(session: Session, names: Sequence[str]) -> list[Table]:
    return [table(session) for experiment, table in PARTS.items() if experiment.name in names]


SECTION = Section("felt", list(PARTS), present)
