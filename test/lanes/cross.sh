#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
#
# The core, the backends and the stubs compile without a warning for arm64 or ppc64le.

. "$(dirname "$0")/lane.bash"
# shellcheck source=test/preload/portable.bash
. "$SRC/test/preload/portable.bash"

# cross_build TRIPLET MACHINE
# The backends compile against this machine's headers, and their libraries stay unresolved: Debian
# has those only for a foreign architecture that is added to the whole system.
cross_build() {
	local tree=$BUILD/cross/$1 library

	configure_tree "$tree" --host="$1" --enable-werror --without-mpi --without-ucx \
		--with-uring URING_CFLAGS=' ' URING_LIBS=' ' \
		--with-verbs VERBS_CFLAGS=' ' VERBS_LIBS=' '
	make -C "$tree/lib" -j"$(nproc)"
	make -C "$tree/lib/backend" -j"$(nproc)"
	for library in .libs/libpindown backend/.libs/libpindown-{uring,verbs,cuda}; do
		readelf -h "$tree/lib/$library.so" | grep "Machine:.*$2"
	done
	make -C "$tree/plugins/common/stub" -j"$(nproc)"
	stubs_are_portable "$tree"
}

case $1 in
arm64) check arm64 cross_build aarch64-linux-gnu AArch64 ;;
ppc64le) check ppc64le cross_build powerpc64le-linux-gnu PowerPC64 ;;
esac
