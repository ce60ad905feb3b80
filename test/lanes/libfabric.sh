#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
#
# The routes to libfabric and under verbs, as far as they go without an RDMA device.

# shellcheck source=test/lanes/lane.bash
. "$(dirname "$0")/lane.bash"

run=$BUILD/cli/run/pindown-run

links_to_no_stack() {
	local needed

	needed=$(readelf -d "$BUILD"/plugins/pkglib/libpindown-{route,stub,stub-verbs}.so)
	! grep -E 'libfabric\.so|libibverbs\.so' <<<"$needed"
}

# The second copy, and the module that needs it, get another soname of the same length.
each_copy_keeps_its_callers() {
	local directory module=$BUILD/test/libfabric/.libs/caller.so

	directory=$(mktemp -d)
	# shellcheck disable=SC2064 # the name is known now
	trap "rm -r '$directory'" EXIT
	sed 's/libfabric\.so\.1/libfabrix.so.1/' "$(pkg-config --variable=libdir libfabric)/libfabric.so.1" \
		>"$directory/libfabrix.so.1"
	sed 's/libfabric\.so\.1/libfabrix.so.1/' "$module" >"$directory/caller.so"
	LD_LIBRARY_PATH=$directory FI_PROVIDER=tcp "$run" python3 -c '
import ctypes, sys
sys.exit(any(ctypes.CDLL(path).open_fabric() for path in sys.argv[1:]))' "$module" "$directory/caller.so"
}

replaces_a_setting_aloud() {
	local output

	output=$(FI_MR_CACHE_MAX_COUNT=9 UCX_RCACHE_ENABLE=n UCX_IB_MEM_REG_OVERHEAD=1us \
		"$run" --under-verbs env 2>&1)
	grep -x FI_MR_CACHE_MAX_COUNT=0 <<<"$output"
	grep -x UCX_IB_MEM_REG_OVERHEAD=1us <<<"$output"
	grep '^pindown: .* replaces .*FI_MR_CACHE_MAX_COUNT' <<<"$output"
	[[ $(grep -c '^pindown: .* replaces ' <<<"$output") == 1 ]]
}

if [[ ! -x $BUILD/test/libfabric/choice ]]; then
	lacks libfabric "needs the packages libfabric-dev and libibverbs-dev"
	exit
fi
relay libfabric "$run" "$BUILD/test/libfabric/choice"
check "each private copy of libfabric keeps its callers" each_copy_keeps_its_callers
check "the preloaded libraries link to neither libfabric nor libibverbs" links_to_no_stack
check "--under-verbs says which setting it replaces" replaces_a_setting_aloud
