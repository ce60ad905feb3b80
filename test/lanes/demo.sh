#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
#
# tools/demo and the examples, over io_uring.

. "$(dirname "$0")/demo.bash"

demo=("$SRC/tools/demo" --built "$BUILD" --wire uring)
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_pml=ob1 \
	OMPI_MCA_btl=self,vader OMPI_MCA_osc=sm OMPI_MCA_oob_tcp_if_include=lo \
	OMPI_MCA_mpi_yield_when_idle=1
mpirun=(timeout -k 10 300 mpirun --oversubscribe --bind-to none)

# whole_demo COMMAND...
whole_demo() {
	local output row='[0-9.]+ us [0-9.]+ us [0-9.]+x 0'

	output=$("$@")
	expect_demo "$output" io_uring '(kernel|uffd)'
	expect "$output" "4 KiB $row" "1 MiB $row"
}

deep_queue() {
	local output

	output=$("${demo[@]}" --queue-depth 2K overflow)
	expect "$output" 'overflows 0 0' 'queue depth after 2048 2048' 'corrupt messages 0 1000'
}

# fails STATUS PATTERN COMMAND...
fails() {
	local output status=0

	output=$("${@:3}" 2>&1) || status=$?
	expect "$output" "$2"
	((status == $1))
}

# The program's own cache is never told either: each experiment must notice.
deaf_cache() {
	local library=$BUILD/test/backend/.libs/deaf.so experiment

	for experiment in remap overflow; do
		fails 1 "WRONG: the $experiment experiment .*" "${mpirun[@]}" -n 2 \
			-x LD_PRELOAD="$library" "$BUILD/examples/rendezvous/rendezvous" \
			--wire uring "$experiment"
	done
}

bad_words() {
	fails 2 ".*queue_depth.*many.*" "${demo[@]}" --queue-depth many
	fails 2 ".*no experiment is called 'remp'" "${demo[@]}" remp
	fails 2 ".*no wire called 'tcp'" "${demo[@]}" --wire tcp
	fails 2 ".*takes two ranks.*" "${mpirun[@]}" -n 1 "$BUILD/examples/rendezvous/rendezvous"
}

sendrecv() {
	local output

	output=$("${mpirun[@]}" -n 2 "$BUILD/examples/sendrecv")
	expect "$output" 'rank '{0,1}' has "message 100": 1 registered, 99 hits'
}

check "the demo" whole_demo "${demo[@]}"
check "the demo, as an ordinary user with 8 MiB to lock" whole_demo demo_as_user --wire uring
check "a deep queue does not overflow" deep_queue
check "the demo fails when messages are corrupt" deaf_cache
check "the demo names a bad argument" bad_words
check "sendrecv" sendrecv
