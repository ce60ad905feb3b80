# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
#
# What the Open MPI tests share: starting a job on this machine alone, and reading its output.

. "$(dirname "${BASH_SOURCE[0]}")/../lanes/lane.bash"
. "$(dirname "${BASH_SOURCE[0]}")/provide.bash"

RUN=$BUILD/cli/run/pindown-run
TESTS=$BUILD/test/ompi
TRAFFIC=$TESTS/traffic
OUTPUT=$scratch

export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
export OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_btl_tcp_if_include=lo
export OMPI_MCA_mpi_yield_when_idle=1 OMPI_MCA_odls_base_sigkill_timeout=0

# record NAME COMMAND...
# Keeps the command's output for the functions below, and its exit status in $status.
record() {
	LOG=$OUTPUT/$1 status=0
	shift
	timeout -k 5 "${JOB_TIMEOUT:-300}" "$@" >"$LOG" 2>&1 </dev/null || status=$?
	cat "$LOG"
}

# job NAME MPIRUN-ARGUMENT...
# Two ranks, which must succeed.
job() {
	job_ends_with 0 "$@"
}

# job_ends_with STATUS NAME MPIRUN-ARGUMENT...
job_ends_with() {
	record "$2" mpirun -n 2 --oversubscribe --bind-to none "${@:3}"
	ended_with "$1"
}

ended_with() {
	((status == $1)) || ! echo "exit status $status, not $1"
}

# about NAME COMMAND...
# Runs the command on the output of an earlier job.
about() {
	LOG=$OUTPUT/$1
	cat "$LOG"
	"${@:2}"
}

# says COUNT PATTERN
says() {
	local count

	count=$(grep -cE -- "$2" "$LOG" || true)
	((count == $1)) || ! echo "$count lines match '$2', not $1"
}

# shows SCENARIO RANK CONDITION
# The condition is arithmetic on the names that traffic prints.
shows() (
	line=$(grep -E "^$1 $2: " "$LOG") || ! echo "no line for $1 $2" || exit
	# shellcheck disable=SC2086 # one assignment for each word
	declare ${line#*: }
	(($3)) || ! echo "$1 $2 does not show $3"
)

# both_show SCENARIO CONDITION
both_show() {
	shows "$1" sender "$2" && shows "$1" receiver "$2"
}

# survives_remap SCENARIO RANK
# That rank hit before each of its 19 remaps, was told of each, and nothing arrived corrupt.
survives_remap() {
	both_show "$1" 'corrupt == 0' &&
		shows "$1" "$2" 'hits >= 20 && misses >= 20 && invalidations >= 19'
}

# The control: without the component, the same program gets stale pages.
is_corrupt() {
	shows "$1" receiver 'corrupt > 0 && hits == -1'
}

# 96 transfers can hit. A few do not, where registering itself fires the watch.
survives_abuse() {
	both_show abuse 'corrupt == 0 && queue_depth == 8 && hits >= 90 && rebuilds >= 3'
}

netpipe_is_intact() {
	says 0 'Integrity check failed'
	# NetPIPE writes a line in two parts, and other output may come between them.
	grep -E '[0-9]+: +7[0-9]{5} bytes ' "$LOG"
	(($(grep -o 'Integrity check passed' "$LOG" | wc -l) == $(grep -o ' times --> ' "$LOG" | wc -l)))
}

# interface ARGUMENT...
# One rank, with no component that would open the patcher.
interface() {
	record interface mpirun -n 1 --bind-to none --mca pml ob1 --mca btl self --mca osc ^ucx "$@"
	ended_with 0
}

# The tests of the rcache interface, each group with the settings that it expects.
check_interface() {
	local program=$TESTS/interface flag
	local usual=("$program" --except grdma/handed_back --except accelerator/limited)

	check "the module interface" interface "$RUN" "${usual[@]}" --except interface/patcher_on
	for flag in --fence=off --monitor=announced; do
		check "the module interface with $flag" \
			interface "$RUN" $flag "${usual[@]}" --except interface/patcher_off
	done
	check "KNEM keeps grdma and its hooks" \
		interface "$RUN" "$program" grdma/handed_back_with_hooks
	check "KNEM is not cached without the hooks" \
		interface --mca memory ^patcher "$RUN" "$program" grdma/handed_back_without_hooks
	check "device memory needs no grdma, and keeps to its limit" \
		interface --mca rcache pindown "$RUN" --max-device-bytes $((2 * $(getconf PAGESIZE))) \
		"$program" accelerator/limited
}

# check_remaps MPIRUN-ARGUMENT...
# For a BTL that really pins pages: stock grdma, and then pindown under each monitor.
check_remaps() {
	local monitor

	check "stock grdma runs" job stock "$@" "$TRAFFIC" reuse remap-send remap-receive
	check "stock grdma is intact without a remap" about stock both_show reuse 'corrupt == 0'
	check "stock grdma corrupts a remapped send buffer" about stock is_corrupt remap-send
	check "stock grdma corrupts a remapped receive buffer" about stock is_corrupt remap-receive
	awk '/^remap.* receiver/ { print "# stock grdma:", $1, $3 }' "$OUTPUT/stock"

	for monitor in kernel uffd; do
		check "$monitor: pindown runs" job $monitor "$@" \
			"$RUN" --monitor $monitor --queue-depth 8 --queue-depth-max 8 \
			"$TRAFFIC" remap-send remap-receive abuse
		check "$monitor: remap of the send buffer" \
			about $monitor survives_remap remap-send sender
		check "$monitor: remap of the receive buffer" \
			about $monitor survives_remap remap-receive receiver
		check "$monitor: the abusive loop with a queue of 8" about $monitor survives_abuse
	done
}
