#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
#
# Races, random sequences, faults, misuse and a brief soak, under the monitors that need no module.

# shellcheck source=test/lanes/lane.bash
. "$(dirname "$0")/lane.bash"

PROGRAMS=$BUILD/test/stress

if [[ $FULL ]]; then
	uffd=(races=1000000 duels=2000 fenceless=20000) others=(races=100000)
	common=(properties=500) steps=1000000 minutes=0.5
else
	uffd=(races duels fenceless) others=(races=6000)
	common=(properties=20) steps=100000 minutes=0.05
fi

build_for_debugging() {
	local tree=$BUILD/debug

	configure_tree "$tree" --enable-debug --disable-shared --without-{check,mpi,ucx,verbs}
	make -j"$(nproc)" -C "$tree/lib"
	make -j"$(nproc)" -C "$tree/lib/backend"
	make -j"$(nproc)" -C "$tree/test" libsupport.la
	make -j"$(nproc)" -C "$tree/test/stress" stress
}

if [[ ! -x $PROGRAMS/stress ]]; then
	lacks stress "needs liburing, and 'make check TESTS='"
	exit
fi

relay stress "$PROGRAMS/stress" uffd "${uffd[@]}" "${common[@]}" misuse names
relay stress "$PROGRAMS/stress" announced "${others[@]}" "${common[@]}" misuse names
relay stress "$PROGRAMS/stress" none "${common[@]}" misuse names "structures=$steps"
for monitor in uffd announced none; do
	relay faults "$PROGRAMS/faults" "$monitor" injection exhaustion
done
check "a brief soak" "$PROGRAMS/soak" auto "$minutes"
if [[ $FULL ]]; then
	check "a build with --enable-debug" build_for_debugging
	relay debug "$BUILD/debug/test/stress/stress" announced misuse properties
fi
