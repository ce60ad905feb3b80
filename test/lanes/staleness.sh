#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
#
# bench/staleness, on a few scenarios or under --full on all.

. "$(dirname "$0")/lane.bash"

# shows PART PATTERN...
shows() {
	local table pattern

	table=$("$SRC/bench/staleness" --build "$BUILD" "$1")
	echo "$table"
	grep -m 1 '^Skipped for pindown' <<<"$table" && return 77
	for pattern in "${@:2}"; do
		tr -d ' *' <<<"$table" | grep -E "$pattern"
	done
}

# A control that is in truth a correct cache must be noticed.
distrusts_a_fresh_control() {
	local tree

	tree=$(mktemp -d)
	# shellcheck disable=SC2064 # the variable is gone by then
	trap "rm -rf '$tree'" EXIT
	mkdir "$tree/bench"
	printf '#!/bin/sh\nexec "%s" monitor=none "munmap all"\n' "$BUILD/bench/stale-pindown" \
		>"$tree/bench/stale-pindown"
	chmod +x "$tree/bench/stale-pindown"
	"$SRC/bench/staleness" --build "$tree" &>"$tree/output" && return 1
	grep -m 1 '^Skipped for' "$tree/output" && return 77
	grep -F 'control, munmap all: uncached' "$tree/output"
}

check "munmap: pindown is fresh and the control stale" \
	shows "munmap all" '^\|munmapall\|(fresh\|)+stale\|$' '^\|rawmunmapall\|fresh\|.*stale\|$'
[[ ! -x $BUILD/bench/stale-ucx ]] || check "raw munmap: UCX is stale, and fresh under pindown" \
	shows "raw munmap all" '^\|UCX[0-9.]+\|[^|]*\|0\|0\|1\|' '^\|UCX[0-9.]+underpindown\|[^|]*\|1\|0\|0\|'
check "a blind spot of uffd counts as stale" shows GUARD '^\|pindownuffd\|[^|]*\|0\|0\|1\|'
check "a control that is not stale fails the run" distrusts_a_fresh_control
[[ -z $FULL ]] || check "every scenario" "$SRC/bench/staleness" --build "$BUILD"
