#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
#
# The core, the backends and the stubs compile for arm64 and ppc64le without a warning.

# shellcheck source=test/lanes/lane.bash
. "$(dirname "$0")/lane.bash"
# shellcheck source=test/preload/portable.bash
. "$SRC/test/preload/portable.bash"

only_when_full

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

need_packages gcc-aarch64-linux-gnu libc6-dev-arm64-cross gcc-powerpc64le-linux-gnu \
	libc6-dev-ppc64el-cross libibverbs-dev liburing-dev
check arm64 cross_build aarch64-linux-gnu AArch64
check ppc64le cross_build powerpc64le-linux-gnu PowerPC64
