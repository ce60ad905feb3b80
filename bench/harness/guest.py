# SPDX-License-Identifier: BSD-3-Clause
"""Messages over Soft-RoCE. measure() boots the guest, which runs this module as its command."""

from __future__ import annotations

import json
import subprocess
import sys
from dataclasses import astuple
from pathlib import Path

from .drivers import EXIT_SKIP, Failed
from .messages import SOFT_ROCE
from .session import SOURCE, Effort, Key, Session


def measure(session: Session) -> None:
    orders = json.dumps([str(session.build), astuple(session.effort)])
    command = [str(SOURCE / "tools" / "guest"), "--", sys.executable, "-m", __name__, orders]
    done = subprocess.run(command, stdout=subprocess.PIPE, stdin=subprocess.DEVNULL, text=True)
    if done.returncode == EXIT_SKIP:
        session.skip(SOFT_ROCE.name, "this system cannot provide a guest")
        return
    if done.returncode:
        raise Failed(f"the guest ended with status {done.returncode}")
    samples, skipped = json.loads(done.stdout.splitlines()[-1])
    session.samples.update({Key(*key): values for key, values in samples})
    session.skipped += skipped


def inside_the_guest(orders: str) -> None:
    build, effort = json.loads(orders)
    session = Session(Path(build), Path(), Effort(*effort))
    SOFT_ROCE.measure(session, [session.field.uffd, *session.field.kernel], launches=1)
    print(json.dumps([list(session.samples.items()), session.skipped]))


if __name__ == "__main__":
    inside_the_guest(sys.argv[1])
