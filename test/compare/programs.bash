# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
#
# What the lanes compare and guest-compare share. COMPARE_RUN names another pindown-run to test, and
# COMPARE_ONLY a part of the names of the rows to run.

COMPARE=$BUILD/test/compare

# Debian's libfabric brings a library that would catch a crash, and leave a file about it.
export IPATH_NO_BACKTRACE=1

# The programs that need more than make has.
build_programs() {
	local source=$SRC/test/compare column=$COMPARE/ucx/.libs

	"${CC:-cc}" -O2 -g -Wall -Wextra -Werror -pthread -fsanitize=leak -I"$source" \
		-o "$COMPARE/leak-checked" "$source/programs/leak-checked.c" -L"$column" -lcolumn
	CGO_CFLAGS=-I$source CGO_LDFLAGS="-L$column -lcolumn" GOCACHE=$COMPARE/go-cache \
		go build -o "$COMPARE/collected" "$source/programs/collected.go"
}

# Ends the lane unless every program is there.
need_programs() {
	local built

	need_packages golang-go python3-numpy
	if [[ ! -x $COMPARE/rows ]]; then
		lacks compare "needs the headers of UCX, libfabric, libibverbs, liburing and Open MPI"
		exit 0
	fi
	built=$(check "the programs build" build_programs)
	echo "$built"
	[[ $built == 'ok - '* ]] || exit 0
}

# compare_column LIBRARY-DIRECTORY TRAITS [ARGUMENT...]
# Debian's own Python is the one that has Debian's numpy.
compare_column() {
	${GUEST_KERNEL:+as_nobody} /usr/bin/python3 -Bu "$SRC/test/compare/run.py" \
		--built "$COMPARE" --library "$1" --traits "$2" \
		--run "${COMPARE_RUN:-$BUILD/cli/run/pindown-run}" --only "${COMPARE_ONLY:-}" "${@:3}"
}

# compare_on_host ROUTE MONITOR [ARGUMENT...]
# Under verbs, the stack is libfabric.
compare_on_host() {
	compare_column "$COMPARE/${1/verbs/libfabric}/.libs" "host debian $1 $2" "${@:3}"
}
