#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
#
# The races, random sequences and faults in the guest, where the kernel monitor can be had.

# shellcheck source=test/lanes/lane.bash
. "$(dirname "$0")/lane.bash"

PROGRAMS=$BUILD/test/stress

in_guest() {
	local status=0 monitor rounds=20000

	if [[ -z $FULL ]]; then
		"$PROGRAMS/stress" kernel races=2000 properties=4 misuse || status=1
		"$PROGRAMS/stress" uffd duels=10 || status=1
		"$PROGRAMS/faults" kernel injection=1 || status=1
		return $status
	fi
	[[ $GUEST_KERNEL == 6.12 ]] || rounds=4000
	for monitor in kernel uffd announced none; do
		"$PROGRAMS/stress" "$monitor" races=$rounds duels fenceless=200 properties=12 || status=1
	done
	for monitor in kernel uffd; do
		"$PROGRAMS/stress" "$monitor" misuse names || status=1
		"$PROGRAMS/faults" "$monitor" injection=2 || status=1
	done
	"$PROGRAMS/faults" kernel exhaustion || status=1
	# Under emulation, uffd takes seconds over a full address space, and the test has dozens.
	# The stress lane runs it at the host's own limit.
	echo 2000 >/proc/sys/vm/max_map_count || status=1
	"$PROGRAMS/faults" uffd exhaustion || status=1
	return $status
}

if [[ ${1:-} == --in-guest ]]; then
	in_guest
	exit
fi
if [[ ! -x $PROGRAMS/stress ]]; then
	lacks stress "needs liburing, and 'make check TESTS='"
	exit
fi
for kernel in ${FULL:+6.1} 6.12; do
	relay "$kernel" "$SRC/tools/guest" --kernel "$kernel" --timeout 2400 \
		"$SRC/test/lanes/guest-stress.sh" --in-guest
done
