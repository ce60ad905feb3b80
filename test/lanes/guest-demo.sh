#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
#
# In the guest: tools/demo over Soft-RoCE.

. "$(dirname "$0")/demo.bash"

# demo WIRE MONITOR [ARGUMENT...]
demo() {
	local output

	output=$(PINDOWN_MONITOR=$2 demo_as_user "${@:3}")
	expect_demo "$output" "$1" "$2"
}

check "demo over verbs, kernel monitor" demo verbs kernel remap overflow
check "demo over verbs, uffd monitor" demo verbs uffd remap overflow
if [[ $FULL ]]; then
	check "whole demo over verbs" demo verbs kernel
	check "whole demo over io_uring" demo io_uring uffd --wire uring
fi
