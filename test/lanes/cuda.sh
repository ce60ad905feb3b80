#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
#
# libpindown-cuda's own declarations of the driver, against the CUDA toolkit's.

. "$(dirname "$0")/lane.bash"

TESTS=$BUILD/test/cuda
TOOLKIT=${CUDA_HOME:-/usr/local/cuda}

agrees_with_the_toolkit() {
	local stub=$TOOLKIT/lib64/stubs/libcuda.so

	[[ -f $TOOLKIT/include/cuda.h && -f $stub ]] || { echo "no CUDA toolkit in $TOOLKIT" && exit 77; }
	"${CC:-cc}" -fsyntax-only -I"$SRC/lib" -I"$TOOLKIT/include" "$SRC/test/cuda/constants.c"
	! comm -23 <(calls_of "$TESTS/.libs/libcuda.so.1") <(calls_of "$stub") | grep .
}

calls_of() {
	nm -D --defined-only "$1" | awk '$3 ~ /^cu/ { print $3 }' | sort
}

check "our constants and calls are the toolkit's" agrees_with_the_toolkit
