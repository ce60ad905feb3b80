# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
#
# What the lanes compare and guest-compare share. COMPARE_RUN names another pindown-run to test, and
# COMPARE_ONLY a part of the names of the rows to run.

COMPARE=$BUILD/test/compare

# Debian's libfabric brings a library that would catch a crash, and leave a file about it.
export IPATH_NO_BACKTRACE=1

# The programs that need more than make has. Other rows may be running them, so only a change
# replaces one, as Go does by itself.
build_programs() {
	local source=$SRC/test/compare column=$COMPARE/ucx/.libs new=${scratch:?}/leak-checked

	exec 9<"$COMPARE"
	flock 9
	"${CC:-cc}" -O2 -g -Wall -Wextra -Werror -pthread -fsanitize=leak -I"$source" \
		-o "$new" "$source/programs/leak-checked.c" -L"$column" -lcolumn
	install -C "$new" "$COMPARE"
	CGO_CFLAGS=-I$source CGO_LDFLAGS="-L$column -lcolumn" GOCACHE=$COMPARE/go-cache \
		go build -o "$COMPARE/collected" "$source/programs/collected.go"
}

# compare_column LIBRARY-DIRECTORY TRAITS [ARGUMENT...]
# COMPARE_AS may name a function to run it through. Only Debian's Python has Debian's numpy.
compare_column() {
	${COMPARE_AS:-} /usr/bin/python3 -Bu "$SRC/test/compare/run.py" \
		--built "$COMPARE" --library "$1" --traits "$2" \
		--run "${COMPARE_RUN:-$BUILD/cli/run/pindown-run}" --only "${COMPARE_ONLY:-}" "${@:3}"
}

# compare_on_host ROUTE MONITOR [ARGUMENT...]
# Under verbs, the stack is libfabric.
compare_on_host() {
	compare_column "$COMPARE/${1/verbs/libfabric}/.libs" "host debian $1 $2" "${@:3}"
}
