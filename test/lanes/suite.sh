#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
#
# The suite under the monitors that need no module, and again with larger pages.

# shellcheck source=test/lanes/lane.bash
. "$(dirname "$0")/lane.bash"

if [[ ! -x $BUILD/test/suite ]]; then
	lacks suite "it was not built: run make check in a tree with liburing"
	exit
fi

percent=${FULL:+100}
relay host "$BUILD/test/suite" --percent "${percent:-10}"
relay host "$BUILD/test/large-tls"
relay host "$BUILD/test/beside-tools"

# Profilers ask for this room, which the C library takes from every thread's stack.
for bytes in 190000 262144 4000000; do
	GLIBC_TUNABLES=glibc.rtld.optional_static_tls=$bytes \
		relay "$bytes bytes of spare TLS" "$BUILD/test/suite" --percent 2 drain queue
done

for kib in 16 64; do
	((kib * 1024 > $(getconf PAGESIZE))) || continue
	relay "pages of $kib KiB" "$BUILD/test/suite" --page-size $((kib * 1024)) --percent 2 \
		acquire eviction overlaps owned queue rebuild rights
done
