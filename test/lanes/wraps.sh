#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
#
# The linker's --wrap catches only calls from one object to another. If a function moves into the
# file of its caller, or is renamed or inlined, the test that wraps it would go on passing unarmed.

. "$(dirname "$0")/lane.bash"

# imports FILE NAME
imports() {
	nm -u "$1" | grep -E " $2(@.*)?\$" || { echo "no object of $1 imports $2" && return 1; }
}

for program in "$BUILD"/test/{suite,stress/faults,stress/stress}; do
	for name in $(nm --defined-only "$program" | sed -n 's/.* T __wrap_//p'); do
		# What the program itself imports is the C library's.
		imports "$program" "$name" >/dev/null ||
			check "${program##*/} wraps $name, which the library calls across objects" \
				imports "$BUILD/lib/.libs/libcore.a" "$name"
	done
done
