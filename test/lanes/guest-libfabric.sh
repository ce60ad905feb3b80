#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
#
# In the guest: libfabric's own cache over Soft-RoCE, alone and under pindown-run.

. "$(dirname "$0")/lane.bash"

cache=$BUILD/test/libfabric/cache

hide_kallsyms
relay alone "$cache" --guest cache/stock
relay pindown-run "$BUILD/cli/run/pindown-run" "$cache" --guest ${FULL:+--percent 100} --except cache/stock
