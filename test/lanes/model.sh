#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
#
# Searches every state of the model in test/model, and then breaks it in ways that must be found.
# docs/concurrency.md explains the bounds.

# shellcheck source=test/lanes/lane.bash
. "$(dirname "$0")/lane.bash"

need_packages spin gcc

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# search OPTIMISATION DEFINITION...
# Prints the verifier's report and leaves it in ./report, with a counterexample beside it if any.
search() {
	local optimisation=$1

	shift
	cd "$(mktemp -d -p "$work")" || return
	spin "${@/#/-D}" -a "$SRC/test/model/cache.pml"
	gcc "$optimisation" -w -DSAFETY -DNOFAIR -DMEMLIM=2048 -o pan pan.c
	./pan -n -w22 | tee report
}

# A search that runs out of depth or memory reports no errors too.
holds() {
	search -Og "$@"
	if [[ -e cache.pml.trail ]]; then
		spin "${@/#/-D}" -t -p -k cache.pml.trail "$SRC/test/model/cache.pml" | grep ' proc '
		return 1
	fi
	awk '/states, stored/ { printf "# %.1f million states\n", $1 / 1e6 }' report >"$work/states"
	grep -q 'errors: 0$' report && ! grep -Eq 'Search not completed|depth too small' report
}

fails_with() {
	local fault=$1

	shift
	search -O0 "$@"
	grep -Eq "^pan:1: .*\<$fault\>" report
}

# verify DEFINITION...
verify() {
	rm -f "$work/states"
	check "model holds: $*" holds "$@"
	cat "$work/states" 2>/dev/null
}

# refute FLAW FAULT DEFINITION...
refute() {
	check "model with $1 fails: $2, in ${*:3}" fails_with "$2" "FLAW_$1" "${@:3}"
}

verify_all() {
	verify KERNEL ACQUIRES=3 OVERFLOWS=1
	verify UFFD ACQUIRES=3
	verify UFFD OVERFLOWS=1
	verify KERNEL OWNED
	[[ $FULL ]] || return 0
	verify KERNEL ACQUIRES=3 OVERFLOWS=1 ADDRESSES=2
	verify KERNEL CHORES=1 OVERFLOWS=2 FAILURES=1
	verify KERNEL ACQUIRES=3 THREADS=3 SLOTS=3
	verify UFFD CHANGES=2
	verify UFFD CHORES=1 OVERFLOWS=1
	verify UFFD UNFENCED ACQUIRES=3
	verify KERNEL OWNED OVERFLOWS=1 FAILURES=1
	verify KERNEL OWNED CHORES=1
	verify UFFD OWNED
}

refute_all() {
	refute MARK_BEFORE_FENCE stale UFFD
	refute ASK_CLOSE_ARM stale KERNEL CHORES=1 OVERFLOWS=1
	refute CLOSE_ARM_ASK not_carried KERNEL OVERFLOWS=1
	refute TABLE_BEFORE_MARK stale UFFD ACQUIRES=3
	refute EVICT_IN_TWO_STEPS held_but_deregistered KERNEL CHORES=1
	refute EVERY_VISIT_BURIES deregistered_twice KERNEL ACQUIRES=3
	refute KEEP_LAST_COOKIE owned_but_deregistered KERNEL OWNED
	refute READER_TAKES_CACHE_LOCK 'invalid end state' UFFD
	[[ $FULL ]] || return 0
	refute ASK_CLOSE_ARM stale UFFD CHORES=1 OVERFLOWS=1
	refute ASK_ARM_CLOSE stale KERNEL CHORES=1 OVERFLOWS=1
	refute END_FIRES_NOTHING stale KERNEL CHORES=1 OVERFLOWS=1
	refute READ_BEFORE_FLIGHT stale UFFD
	refute FENCE_IGNORES_FLIGHT stale UFFD
	refute REGISTER_BEFORE_WATCH stale KERNEL
	refute PUBLISH_FIRED event_lost KERNEL
	refute TRUST_THE_INDEX wrong_range KERNEL ACQUIRES=3 ADDRESSES=2
	refute RANGE_BEFORE_COOKIE wrong_range KERNEL ACQUIRES=3 ADDRESSES=2
	refute CLOSE_IGNORES_VISITS used_after_close KERNEL
}

refute_all >"$work/refutations" &
verify_all
wait
cat "$work/refutations"
