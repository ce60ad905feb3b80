# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
#
# What tools/check and tools/demo share: getting Debian packages, and building the tree.

SRC=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

# What the core library needs to build from a clone.
CORE_PACKAGES=(autoconf automake gcc libc6-dev libtool make pkg-config uthash-dev)
# With these, every part of the tree and every test program is built.
# shellcheck disable=SC2034
TEST_PACKAGES=("${CORE_PACKAGES[@]}" libfabric-dev libibverbs-dev libjemalloc2 libopenmpi-dev
	libucx-dev liburing-dev openmpi-bin)

# missing_packages PACKAGE...: one on each line.
missing_packages() {
	printf '%s\n' "$@" | grep -vxFf <(echo && dpkg-query -W -f '${db:Status-Status} ${Package}\n' 2>/dev/null |
		sed -n 's/^installed //p') || true
}

# install_packages PACKAGE...
# Installs those that the machine lacks. Fails, with the list, where it cannot. On a system without
# apt it prints the list and succeeds, since their equivalents may well be there.
install_packages() {
	local missing apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq)

	if ! command -v apt-get >/dev/null || ! command -v dpkg-query >/dev/null; then
		echo "This needs your system's equivalents of these Debian packages: $*"
		return 0
	fi
	mapfile -t missing < <(missing_packages "$@")
	((${#missing[@]})) || return 0

	echo "Installing the missing packages: ${missing[*]}"
	((EUID == 0)) || apt=(sudo "${apt[@]}")
	apt+=(-o DPkg::Lock::Timeout=300)
	if command -v "${apt[0]}" >/dev/null; then
		# One broken source fails the update, though the others may hold all that we need.
		"${apt[@]}" update || true
		"${apt[@]}" install -y --no-install-recommends "${missing[@]}" >/dev/null && return 0
	fi
	echo "Could not install them. As root, run: apt-get install ${missing[*]}" >&2
	return 1
}

# logged FILE COMMAND...
# Runs the command with its output added to the file, and shows the end of that if it fails.
logged() {
	local log=$1

	shift
	"$@" >>"$log" 2>&1 && return 0
	tail -n 60 "$log" >&2
	echo "Failed: $*; the whole output is in $log" >&2
	return 1
}

# configure_tree DIRECTORY [CONFIGURE-ARGUMENT...]
# Configures in the directory, quietly. The output goes to build.log there.
configure_tree() (
	mkdir -p "$1" && cd "$1" && : >build.log || return
	logged "$PWD/build.log" "$SRC/configure" "${@:2}"
)

# build_tree DIRECTORY [CONFIGURE-ARGUMENT...]
# This writes to the sources too, so only one may run at a time.
build_tree() {
	if [[ ! -x $SRC/configure || -e $SRC/.git ]]; then
		mkdir -p "$1" && logged "$1/build.log" autoreconf -i "$SRC" || return
	fi
	configure_tree "$@" && logged "$1/build.log" make -C "$1" -j"$(nproc)"
}
