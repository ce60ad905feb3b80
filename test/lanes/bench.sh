#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
#
# Runs the benchmark briefly, only to see that it works. No figure is judged.

# shellcheck source=test/lanes/lane.bash
. "$(dirname "$0")/lane.bash"

need_packages python3 gnuplot-nox netpipe-openmpi

results=$(mktemp -d)
trap 'rm -rf "$results"' EXIT

bench() {
	"$SRC/bench/run" --build "$BUILD" --output "$results" --quick "$@"
}

# runs NAME FILE...
# Runs a section, which must leave these files. One that had to leave something out is a skip.
runs() {
	local file

	bench "$1" --skip soft-roce | tee "$results/output"
	grep -m 1 '^Skipped ' "$results/output" && return 77
	for file in "${@:2}"; do
		test -s "$results/$file"
	done
}

# fails_with TEXT COMMAND...
fails_with() {
	local output

	output=$("${@:2}" 2>&1 <<<"") && return 1
	grep -F -- "$1" <<<"$output"
}

check "the targets" runs targets targets.csv medians.csv
check "growth" runs growth growth.csv bystander.csv regions.svg mappings.svg
check "what an application feels" runs felt uring.csv uring.svg netpipe.svg churn.csv pages.csv
check "a hit that registers fails its workload" \
	fails_with "registrations, not 0" "$BUILD/bench/bench-none" hit ms=1
check "a miss that is not kept fails its workload" \
	fails_with "did not keep" "$BUILD/bench/bench-pindown" miss ms=1 options=monitor=none
check "an abusive loop that does not overflow fails" \
	fails_with "did not overflow" "$BUILD/bench/bench-pindown" abusive overflow=1 ms=1 \
	options=monitor=announced
check "a misspelt workload is refused" fails_with "did you mean hit-1k" bench hit1k
