#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
#
# The table of test/compare under whole MPIs over Soft-RoCE, with uffd and with the module. The argument
# is COLUMN/MONITOR. A column is a stack of stacks.bash, or host/ROUTE for one of compare.sh's.

. "$(dirname "$0")/../stacks/stacks.bash"
# shellcheck source=test/compare/programs.bash
. "$SRC/test/compare/programs.bash"

column=${1%/*} monitor=${1##*/} built=$COMPARE/mpi/$1
JOB_TIMEOUT=3000

# The counter comes before libc in any program, also in one that loads its MPI late.
build_column() {
	local source=$SRC/test/compare counter=$built/libregistrations.so

	[[ $column != */btl ]] || provide "$(openib_name)" build_openib
	mkdir -p "$built"
	"${CC:-cc}" -O2 -shared -fPIC -o "$counter" "$SRC/test/stacks/registrations.c"
	compile_for "${column%/*}" -shared -fPIC -o "$built/libcolumn.so" -I"$source" -I"$SRC/cli" \
		-I"$SRC/test" "$source"/columns/{mpi,tally}.c "$counter" \
		"$BUILD/cli/selfcheck/.libs/libselfcheck.a" -Wl,--exclude-libs,ALL
}

if [[ ${2:-} == --in-guest ]]; then
	admit_nobody
	hide_kallsyms
	if [[ $column == host/* ]]; then
		compare_on_host "${column#*/}" "$monitor" --timeout 300
	else
		choose_stack "$column"
		# Also without pindown, every MPI leaks, and these two can crash or hang in MPI_Finalize.
		export LSAN_OPTIONS=exitcode=0:symbolize=0:max_leaks=1
		[[ $column != intel-mpi/verbs && $column != mpich-5.0/ucx ]] || export COMPARE_NO_FINALIZE=1
		COMPARE_AS=as_nobody compare_column "$built" "mpi ${column/\// } $monitor" \
			--timeout 600 -- \
			"${LAUNCHER[@]}" -n 2 env LD_PRELOAD="$built/libregistrations.so"
	fi
	exit
fi

require "the programs build" build_programs
if [[ $column != host/* ]]; then
	[[ $column == debian/* ]] || has_micromamba "$column" || exit 0
	require "the column builds" build_column
fi
[[ $monitor == module ]] || without=--no-module
boot ${without:+"$without"} "$0" "$1" --in-guest
