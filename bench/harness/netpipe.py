# SPDX-License-Identifier: BSD-3-Clause
"""NetPIPE between two ranks over Open MPI's ofi BTL on loopback, with pindown and with grdma."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Sequence

from .charts import Panel, draw
from .drivers import PATIENCE_SECONDS, Failed
from .messages import KIB, MIB
from .report import figure_text, median_text, size_text
from .session import Figure, Key, Session, Table, figure_of, ratio_of

PROGRAM = "NPopenmpi"
OURS, STOCK = "pindown uffd", "stock grdma"
SIZES = [4 * KIB, 16 * KIB, 64 * KIB, 256 * KIB, MIB, 4 * MIB]

ENVIRONMENT = {
    "FI_PROVIDER": "net",
    "FI_NET_IFACE": "lo",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",  # the two CPUs may be threads of one core
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "ofi,self",
    "OMPI_MCA_btl_ofi_mode": "2",
    "OMPI_MCA_btl_ofi_provider_include": "net",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_mpi_leave_pinned": "1",
}


def run_netpipe(session: Session, launcher: Sequence[str]) -> tuple[dict[int, float], str]:
    """Gives the nanoseconds that a message of each size takes one way, and what the job printed."""
    largest, repeats = (SIZES[3], 2) if session.effort.quick else (SIZES[-1], 50)
    with tempfile.NamedTemporaryFile("r") as results:
        command = ["timeout", "-k", "5", str(PATIENCE_SECONDS), "mpirun", "-np", "2", *launcher]
        command += [PROGRAM, "-l", str(SIZES[0]), "-u", str(largest), "-p", "0"]
        command += ["-n", str(repeats), "-o", results.name]
        done = subprocess.run(
            command,
            env={**os.environ, **ENVIRONMENT},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        if done.returncode:
            raise Failed(f"{' '.join(command)} ended with status {done.returncode}: {done.stdout}")
        lines = [line.split() for line in results]
    return {int(size): float(seconds) * 1e9 for size, _, seconds in lines}, done.stdout


def measure(session: Session) -> None:
    pindown_run = session.build / "tools" / "run" / "pindown-run"
    if not (pindown_run.exists() and shutil.which(PROGRAM) and shutil.which("mpirun")):
        session.skip("netpipe", f"needs mpirun, {PROGRAM} and pindown-run")
        return
    if len(os.sched_getaffinity(0)) < 2:
        session.skip("netpipe", "needs 2 CPUs")
        return
    launcher = [str(pindown_run), "--monitor", "uffd", "--stats", "--"]
    order = [OURS, STOCK]
    for _ in range(session.effort.rounds):
        for label in order:
            times, output = run_netpipe(session, launcher if label == OURS else [])
            if label == OURS and not re.search("monitor uffd: [1-9][0-9]* hits", output):
                raise Failed(f"pindown served no hits to NetPIPE: {output}")
            for size, ns in times.items():
                session.add(Key("netpipe", f"size={size}", label, "ns"), ns)
        order.reverse()


def present(session: Session) -> Table:
    rows = [["size", f"{OURS}, µs", f"{STOCK}, µs", "ratio (quartiles)"]]
    ratios = {}
    times: dict[str, dict[int, Figure]] = {OURS: {}, STOCK: {}}
    for size in SIZES:
        ours, stock = (session.values("netpipe", label, {"size": size}) for label in times)
        if ours and stock:
            ratios[size] = ratio_of(ours, stock)
            for label, values in (OURS, ours), (STOCK, stock):
                times[label][size] = figure_of(values)
            rows.append(
                [size_text(size), median_text(ours, 1000), median_text(stock, 1000)]
                + [figure_text(ratios[size])]
            )
    ticks = {size: size_text(size) for size in ratios}
    panels = [
        Panel("NetPIPE over the ofi BTL, one way", "message size", times, ticks),
        Panel("the ratio", "message size", {OURS: ratios}, ticks, ratio_to=STOCK),
    ]
    draw(session, "netpipe", panels)
    return Table("netpipe", "NetPIPE over the ofi BTL, one way", rows)
