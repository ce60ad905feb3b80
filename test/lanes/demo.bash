# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
#
# What the demo's tests share, on the host and in the guest.

. "$(dirname "${BASH_SOURCE[0]}")/lane.bash"

# demo_as_user ARGUMENT...
# Runs tools/demo with no privilege and a lock limit of 8 MiB, from a copy that anyone can reach.
demo_as_user() (
	drop=()
	copy=$(mktemp -d) && cd "$copy" || return
	trap 'rm -rf "$copy"' EXIT
	mkdir -p tools examples/rendezvous
	cp "$SRC"/tools/{demo,packages.bash} tools
	cp "$BUILD/examples/rendezvous/rendezvous" examples/rendezvous
	cp "$BUILD"/lib/{.,backend}/.libs/libpindown*.so.? .
	chmod -R a+rX .

	# io_uring adds up all the pins of a user, so take one who runs nothing else.
	((EUID)) || drop=(setpriv --reuid 61999 --regid 61999 --clear-groups)
	HOME=/tmp TMPDIR=/tmp LD_LIBRARY_PATH=$copy \
		prlimit --memlock=$((8 << 20)) "${drop[@]}" tools/demo --built "$copy" "$@"
)

# expect TEXT PATTERN...
# Each pattern must match a whole line of the text, whose runs of blanks count as one.
expect() {
	local text=$1 pattern

	shift
	echo "$text"
	for pattern; do
		tr -s ' ' <<<"$text" | grep -qxE " ?$pattern" && continue
		echo "no line matches: $pattern"
		return 1
	done
}

# expect_demo TEXT WIRE MONITOR
# The remap and overflow experiments, with a queue of 8.
expect_demo() {
	expect "$1" "Two ranks move messages through $2.* monitor is $3\." \
		'send buffer remapped 0 19' 'receive buffer remapped 0 19' \
		'queue depth before 8 8' 'overflows 1 0' 'rebuilds 1 0' 'queue depth after 16 8' \
		'corrupt messages 0 1000' 'Every message under pindown arrived intact\.'
}
