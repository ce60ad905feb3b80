#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
#
# In the guest, where the kernel monitor can be had: the races, random sequences and faults.

. "$(dirname "$0")/lane.bash"

stress=$BUILD/test/stress/stress faults=$BUILD/test/stress/faults percent=7
[[ $GUEST_KERNEL == 6.12 ]] || percent=2

# Debian's kernels refuse perf events to an ordinary user.
echo 2 >/proc/sys/kernel/perf_event_paranoid || exit
relay stress "$stress" --percent $percent races duels properties
relay stress "$stress" --percent $percent --monitor uffd --guest solo unreported
relay stress "$stress" --percent 1 --monitor kernel --monitor uffd program_memory misuse names
relay faults "$faults" --monitor kernel --monitor uffd faults/the_nth faults/all
relay faults "$faults" --monitor kernel exhaustion
# Under emulation, uffd takes seconds over a full address space, and the test has dozens.
# The host runs it at its own limit.
echo 2000 >/proc/sys/vm/max_map_count || exit
relay faults "$faults" --monitor uffd exhaustion
