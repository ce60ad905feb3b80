#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
#
# tools/check itself, on tables of its own: no failure may go uncounted.

. "$(dirname "$0")/lane.bash"

# row NAME NEEDS COMMAND [SHORT]
row() {
	printf '%s %s host 1 1 %s\n\t%s\n' "$1" "${4:-host}" "$2" "$3" >>table
}

# ends_with STATUS PATTERN ARGUMENT...: the pattern is for the last line.
ends_with() {
	local status=0

	"$SRC/tools/check" --built . --table table "${@:3}" &>output || status=$?
	cat output
	((status == $1))
	tail -n 1 output | grep -E -- "$2"
}

counts_each_kind() {
	row all '' "printf '%s\n' 'ok - a' 'ok - b # SKIP' 'not ok - c # TODO why' '# not ok - d'"
	ends_with 0 '^1 passed, 0 failed, 2 skipped$'
	row last '' "printf 'not ok - with no newline'"
	ends_with 1 '^1 passed, 1 failed, 2 skipped$'
	grep -x 'FAILED last: with no newline' output
}

silence_fails() {
	row mute '' true
	row exits '' 'echo ok - a; exit 3'
	row killed '' 'echo ok - a; kill -9 $$'
	row early '' 'false; echo ok - a'
	ends_with 1 '^2 passed, 4 failed, 0 skipped$'
}

lacking_fails_only_under_ci() {
	row package no-such-package 'echo ok - a'
	row program no/such-program 'echo ok - a'
	row status '' 'exit 77'
	CI='' ends_with 0 '^0 passed, 0 failed, 3 skipped$'
	CI=true ends_with 1 '^0 passed, 3 failed, 0 skipped$'
}

names_select() {
	# shellcheck disable=SC2016 # the row expands it
	row 'a/{b,c}' '' 'echo ok - $part$FULL'
	row ab +developer 'echo ok - it'
	row long '' 'echo ok - it' -
	ends_with 0 '^3 passed, 0 failed, 1 skipped$'
	ends_with 0 '^2 passed, 0 failed, 0 skipped$' host
	ends_with 0 '^2 passed, 0 failed, 0 skipped$' --full a long --except a/b
	grep -x 'ok - a/c: c1' output
	ends_with 2 "is called 'b'" b
}

a_lock_keeps_rows_apart() {
	row 'row/{1,2,3}' +lock=it 'mkdir taken; sleep 0.3; rmdir taken; echo ok - it'
	ends_with 0 '^3 passed' --jobs 3
}

a_bad_table_is_refused() {
	row good '' true
	mkdir lanes
	touch lanes/forgotten.sh
	ends_with 2 'no row runs lanes/forgotten.sh'
	row bad +lonely true
	ends_with 2 "table:3: '\+lonely' is none of"
}

# afresh NAME FUNCTION
afresh() {
	cd "$(mktemp -d -p "$scratch")" && check "$@"
}

afresh "each kind of result is counted" counts_each_kind
afresh "a row that is silent or ends badly fails" silence_fails
afresh "a row that lacks something fails only under CI" lacking_fails_only_under_ci
afresh "names select rows and leave them out" names_select
afresh "a lock keeps rows apart" a_lock_keeps_rows_apart
afresh "a bad table is refused" a_bad_table_is_refused
