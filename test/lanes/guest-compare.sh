#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
#
# The table of test/compare under whole MPIs over Soft-RoCE, with uffd and with the module. Arguments
# name columns to run alone: a stack of stacks.bash, or host/ROUTE for the lane compare's with the
# module.

# shellcheck source=test/stacks/stacks.bash
. "$(dirname "$0")/../stacks/stacks.bash"
# shellcheck source=test/compare/programs.bash
. "$SRC/test/compare/programs.bash"

JOB_TIMEOUT=3000

# build_column MPI ROUTE
# The counter comes before libc in any program, also in one that loads its MPI late.
build_column() {
	local source=$SRC/test/compare counter=$COMPARE/libregistrations.so

	[[ $2 != btl ]] || provide "$(openib_name)" build_openib
	mkdir -p "$COMPARE/$1"
	"${CC:-cc}" -O2 -shared -fPIC -o "$counter" "$SRC/test/stacks/registrations.c"
	compile_for "$1" -shared -fPIC -o "$COMPARE/$1/libcolumn.so" -I"$source" -I"$SRC/cli" \
		-I"$SRC/test" "$source"/columns/{mpi,tally}.c "$counter" \
		"$BUILD/cli/selfcheck/.libs/libselfcheck.a" -Wl,--exclude-libs,ALL
}

# in_guest COLUMN MONITOR
in_guest() {
	admit_nobody
	# libfabric searches this for GPU drivers, which takes each rank seconds under emulation.
	mount --bind /dev/null /proc/kallsyms
	if [[ $1 == host/* ]]; then
		compare_on_host "${1#*/}" "$2" --timeout 300
		return
	fi
	choose_stack "$1"
	# Also without pindown, every MPI leaks, and these two can crash or hang in MPI_Finalize.
	export LSAN_OPTIONS=exitcode=0:symbolize=0:max_leaks=1
	[[ $1 != intel-mpi/verbs && $1 != mpich-5.0/ucx ]] || export COMPARE_NO_FINALIZE=1
	compare_column "$COMPARE/${1%/*}" "mpi ${1/\// } $2" --timeout 300 -- \
		"${LAUNCHER[@]}" -n 2 env LD_PRELOAD="$COMPARE/libregistrations.so"
}

# boot COLUMN MONITOR [GUEST-ARGUMENT...]
boot() {
	relay "$1, $2" "$SRC/tools/guest" --timeout $JOB_TIMEOUT "${@:3}" "$0" --in-guest "$1" "$2"
}

if [[ ${1:-} == --in-guest ]]; then
	in_guest "$2" "$3"
	exit
fi

only_when_full
need_packages flex ibverbs-providers librdmacm-dev openmpi-bin xz-utils
need_programs
(($#)) || set -- host/{ucx,libfabric,btl,verbs} debian/btl "${STACKS[@]}"
for column; do
	if [[ $column != host/* ]]; then
		[[ $column == debian/* ]] || has_micromamba "$column" || continue
		built=$(check "$column: the column builds" build_column "${column%/*}" "${column#*/}")
		echo "$built"
		[[ $built == 'ok - '* ]] || continue
		boot "$column" uffd --no-module
	fi
	boot "$column" module
done
