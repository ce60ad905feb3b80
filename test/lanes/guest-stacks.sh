#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
#
# A whole MPI stack over Soft-RoCE, without pindown-run and with it. The argument is a stack of
# stacks.bash. The guest only runs the jobs, since even reading their output is slow there. That
# stays in $LOGS.

. "$(dirname "$0")/../stacks/stacks.bash"

stack=${1:?name a stack}
LOGS=$PROGRAMS/logs

# Open MPI 5's one-sided component needs a BTL, and beside the MTL finds none on Soft-RoCE.
transfers_of() {
	transfers=(point-to-point)
	[[ $1 == openmpi-5.0/libfabric ]] || transfers+=(one-sided)
}

# start NAME COMMAND...
start() {
	as_nobody "${@:2}" &>"$LOGS/$stack/$1"
	printf '\nexit status %d\n' $? >>"$LOGS/$stack/$1"
}

run_jobs() (
	choose_stack "$stack"
	transfers_of "$stack"
	protected=("${PINDOWN[@]}" --queue-depth 8 --queue-depth-max 8 --stats --log-level info)

	start stock "${LAUNCHER[@]}" -n 2 "$RING" "${transfers[@]}" lock-limit
	for monitor in kernel uffd; do
		start $monitor "${LAUNCHER[@]}" -n 2 "${protected[@]}" --monitor $monitor \
			"$RING" "${transfers[@]}" lock-limit overflow fork
	done
	start threads "${LAUNCHER[@]}" -n 4 "${protected[@]}" --monitor uffd "$RING" threads
	[[ $stack != debian/* ]] || start netpipe "${LAUNCHER[@]}" -n 2 "${PINDOWN[@]}" --stats \
		NPopenmpi -i -n 2 -l 196608 -u 1048576 -o netpipe.out
	[[ $stack != debian/ucx ]] || UCX_TLS=rc_verbs,ud_verbs start perftest "${PINDOWN[@]}" --stats \
		ucx_perftest -l -t tag_bw -s 1048576 -n 20 -w 2
)

# Also without pindown, Intel MPI sometimes crashes at its end, and MPICH over UCX hangs there.
ended_well() {
	case $stack in
	intel-mpi/verbs | mpich-5.0/ucx) says 1 '^finalizing$' ;;
	*) says 1 '^exit status 0$' ;;
	esac
}

# ran_under MONITOR
# The report must be whole whenever the exit status is 0, and ended_well allows another status only
# under the two stacks that fail in MPI_Finalize without us too. A rank gives its figures when that
# call returns, so there the true report is one that lacks the rank, or none if the job was killed.
ran_under() {
	ended_well
	says 0 'not protected|nothing was protected'
	grep -q '^exit status 0$' "$LOG" || return 0
	says 0 'ranks are counted'
	grep -qE "(UCX|libfabric|verbs.*) on . ranks, monitor $1" "$LOG"
}

# Each set of pages is used twice, so a stack that cached nothing would show 2 for each.
is_right_and_cached() {
	shows "$1" all 'corrupt == 0 && registrations >= sets && registrations * 4 <= sets * 5'
}

survives_overflow() {
	is_right_and_cached overflow
	grep -q 'rebuild: the queue now holds 8 events' "$LOG"
}

threads_are_right() {
	ran_under uffd
	is_right_and_cached threads
}

# had_hits RANKS
had_hits() {
	ended_well
	says 1 "pindown: (UCX|libfabric) on $1 rank"
	says 1 '[1-9][0-9]* +[1-9][0-9]* +[0-9]+  lookups that hit'
}

netpipe_passes() {
	had_hits 2
	netpipe_is_intact
}

# result JOB NAME COMMAND...
result() {
	OUTPUT=$LOGS/$stack check "$1: $2" about "$1" "${@:3}"
}

check_jobs() {
	local transfers phase monitor

	transfers_of "$stack"
	result stock "runs" ended_well
	for phase in "${transfers[@]}"; do
		result stock "$phase is corrupt" shows "$phase" all 'corrupt > 0'
	done
	result stock "is right where libc frees" is_right_and_cached lock-limit
	for monitor in kernel uffd; do
		result $monitor "runs" ran_under $monitor
		for phase in "${transfers[@]}" lock-limit; do
			result $monitor "$phase" is_right_and_cached "$phase"
		done
		result $monitor "a queue of 8 overflows" survives_overflow
		result $monitor "a fork" shows fork all 'corrupt == 0'
	done
	result threads "four ranks with two threads each" threads_are_right
	[[ $stack != debian/* ]] || result netpipe "the integrity mode" netpipe_passes
	[[ $stack != debian/ucx ]] || result perftest "UCX with no MPI" had_hits 1
	(cd "$LOGS" && grep -rE '^(point-to-point|one-sided|threads) all:' "$stack") | sort | sed 's/^/# /'
}

if [[ ${2:-} == --in-guest ]]; then
	admit_nobody
	hide_kallsyms
	run_jobs
	echo "ok - the jobs end"
	exit
fi

[[ $stack == debian/* ]] || has_micromamba "$stack" || exit 0
require "the program builds" build_ring "$stack"
rm -rf "${LOGS:?}/$stack"
mkdir -p "$LOGS/$stack"
boot --share "$LOGS/$stack" "$0" "$stack" --in-guest
guest_status=$?
((guest_status == 77)) || check_jobs
((guest_status == 0)) || exit $guest_status
