# SPDX-License-Identifier: BSD-3-Clause
"""How the harness's commands answer launch() in build.bash, and how they end."""

from __future__ import annotations

import sys
from argparse import Namespace
from collections.abc import Callable

from .drivers import Failed

# The answers to --check-arguments, which is asked before the build.
EXIT_BUILD_FIRST, EXIT_BUILT_ALREADY = 10, 11


def exit_status(name: str, run: Callable[[Namespace], None], arguments: Namespace) -> int:
    if arguments.check_arguments:
        return EXIT_BUILT_ALREADY if arguments.build else EXIT_BUILD_FIRST
    try:
        run(arguments)
    except (Failed, OSError) as error:
        print(f"{name}: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
