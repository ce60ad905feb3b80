#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
#
# No job is worse with pindown than without it: the table of test/compare, over each stack's own
# cache and io_uring's pins. Arguments name routes to run alone.

. "$(dirname "$0")/lane.bash"
# shellcheck source=test/compare/programs.bash
. "$SRC/test/compare/programs.bash"

require "the programs build" build_programs
(($#)) || set -- ucx libfabric btl verbs
monitor=uffd
[[ ! -w /dev/pindown ]] || monitor=module
for route; do
	relay "$route" compare_on_host "$route" $monitor >"$scratch/$route" &
	# The kernel counts all of an ordinary user's pins against one lock limit.
	((EUID == 0)) || wait
done
wait
for route; do
	cat "$scratch/$route"
done
