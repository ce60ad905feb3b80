#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
#
# The backends' shared libraries: what they export, and how they end.

. "$(dirname "$0")/lane.bash"

# A library exports what its header declares, and nothing else.
exports_its_header() {
	local library=$BUILD/lib/backend/.libs/libpindown-$1.so

	if [[ ! -e $library ]]; then
		echo "not built"
		return 77
	fi
	diff <(nm -D --defined-only "$library" | awk '$2 != "A" { sub(/@.*/, ""); print $3 }' | sort) \
		<(grep -oP '^PINDOWN_EXPORT .*?\K\w+(?=\()' "$SRC/include/pindown/$1.h" | sort)
}

export LD_LIBRARY_PATH=$BUILD/lib/.libs${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}

outlasts_dlclose() {
	local library=$BUILD/lib/backend/.libs/libpindown-$1.so

	if [[ ! -e $library ]]; then
		echo "not built"
		return 77
	fi
	"${CC:-cc}" -o "$scratch/unload" "$SRC/test/backend/unload.c" -ldl
	"$scratch/unload" "$library"
}

# The sanitizer may not start in as random an address space as newer kernels make.
leaks_only_once_closed() {
	local size

	if ! "${CC:-cc}" -fsanitize=leak -pthread -I"$SRC/include" -o "$scratch/open_at_exit" \
		"$SRC/test/backend/open_at_exit.c" "$BUILD/lib/.libs/libpindown.so"; then
		echo "the compiler has no LeakSanitizer"
		return 77
	fi
	setarch -R "$scratch/open_at_exit"
	LSAN_OPTIONS=report_objects=1 setarch -R "$scratch/open_at_exit" close 2>"$scratch/report" && return 1
	for size in 101 102 103 104 105; do
		grep -F "($size bytes)" "$scratch/report"
	done
}

check "libpindown-uring exports its header" exports_its_header uring
check "libpindown-verbs exports its header" exports_its_header verbs
for backend in uring verbs cuda; do
	check "libpindown-$backend outlasts dlclose" outlasts_dlclose "$backend"
done
check "a cache that is open at exit is no leak" leaks_only_once_closed
