#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
#
# libFuzzer, with ASan and UBSan, on the option parser and on the parser of /proc/self/maps.
# The short run is seeded. An input that fails is kept in $BUILD/fuzz.

. "$(dirname "$0")/lane.bash"

# fuzz TARGET LIBRARY-SOURCE...
fuzz() {
	local target=$1 length=(-seed=1 -runs=30000)

	shift
	[[ -z $FULL ]] || length=(-max_total_time=30)
	mkdir -p "$BUILD/fuzz"
	cd "$SRC/lib"
	clang -std=gnu11 -g -O1 -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all \
		-D_GNU_SOURCE -I"$BUILD" -I. -I../include "../test/fuzz/$target.c" "$@" \
		os/{file,memory,page,text_file,thread,wait}.c -o "$BUILD/fuzz/$target"
	# The ASan of clang 14 can crash at start where addresses are very random.
	setarch -R true 2>/dev/null && fixed=(setarch -R) || fixed=()
	"${fixed[@]}" "$BUILD/fuzz/$target" "${length[@]}" -dict="../test/fuzz/$target.dict" \
		-max_len=9000 -close_fd_mask=2 -artifact_prefix="$BUILD/fuzz/$target-"
}

check "the option parser" fuzz options options/{cpus,log,options,table,text}.c util/sized.c \
	os/budget.c
check "the parser of /proc/self/maps" fuzz maps os/maps_text.c
