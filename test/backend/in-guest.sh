#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
#
# The guest's side of test/lanes/guest-verbs.sh.

# shellcheck source=test/backend/checks.bash
. "$(dirname "$0")/checks.bash"

# demo WIRE MONITOR [ARGUMENT...]
demo() {
	local output

	output=$(as_user env PINDOWN_MONITOR="$2" "$SRC/tools/demo" --built "$BUILD" "${@:3}")
	expect_demo "$output" "$1" "$2"
}

# The user must reach a checkout in a private directory. The host sees no change.
for directory in "$SRC" "$BUILD"; do
	while [[ $directory != / ]]; do
		chmod o+rx "$directory"
		directory=$(dirname "$directory")
	done
done

relay verbs unit verbs --in-guest
relay uring unit uring
check "demo over verbs, kernel monitor" demo verbs kernel remap overflow
check "demo over verbs, uffd monitor" demo verbs uffd remap overflow
if [[ $FULL ]]; then
	check "whole demo over verbs" demo verbs kernel
	check "whole demo over io_uring" demo io_uring uffd --wire uring
fi
