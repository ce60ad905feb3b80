#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
#
# The suite under ASan with UBSan, TSan and valgrind, built by gcc and by clang.
# The argument is COMPILER-TOOL, such as gcc-address, clang-thread or gcc-valgrind.

. "$(dirname "$0")/lane.bash"

# A report must end the test. Forked children start threads, and tests ask for absurd sizes.
export ASAN_OPTIONS=allocator_may_return_null=1
export UBSAN_OPTIONS=print_stacktrace=1
export TSAN_OPTIONS=halt_on_error=1:die_after_fork=0:allocator_may_return_null=1:atexit_sleep_ms=0

# run_suite COMPILER TOOL
run_suite() {
	local tree=$BUILD/sanitizers/$1-$2 flags=() runner=() monitors=()

	case $2 in
	address) flags=("-fsanitize=address,undefined" -fno-sanitize-recover=all) ;;
	thread) flags=(-fsanitize=thread) ;;
	valgrind)
		# It has no userfaultfd. Under `auto` that means `none`, which one of the tests shows.
		monitors=(--monitor announced)
		runner=(valgrind -q --error-exitcode=1 --leak-check=full --fair-sched=yes
			--show-leak-kinds=definite --errors-for-leak-kinds=definite)
		;;
	esac
	build_variant "sanitizers/$1-$2" --enable-werror --without-verbs CC="$1" \
		CFLAGS="-O1 -gdwarf-4 ${flags[*]}" -- test:suite
	# Older sanitizers cannot start in as random an address space as newer kernels make.
	setarch -R "${runner[@]}" "$tree/test/suite" --percent 2 "${monitors[@]}"
}

set -e
run_suite "${1%-*}" "${1#*-}"
