#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
#
# The routes to libfabric and under verbs, through those libraries' own calls, over Soft-RoCE.

# shellcheck source=test/lanes/lane.bash
. "$(dirname "$0")/lane.bash"
# shellcheck source=test/ompi/provide.bash
. "$SRC/test/ompi/provide.bash"

# Its fi_fabric2() goes on to fi_fabric(), which refuses an empty description with EINVAL.
a_private_copy_answers_fi_fabric2() {
	"$BUILD/cli/run/pindown-run" python3 -c '
import ctypes, errno, sys
ctypes.CDLL(sys.argv[1])
info, fabric = ctypes.create_string_buffer(512), ctypes.c_void_p()
err = ctypes.CDLL(None).fi_fabric2(info, ctypes.byref(fabric), ctypes.c_uint64(0), None)
sys.exit(err != -errno.EINVAL)' "$1/libfabric.so.1"
}

need_packages ibverbs-providers libfabric-dev
if [[ -z $FULL ]]; then
	relay "Linux 6.12" "$SRC/tools/guest" "$SRC/test/under-verbs/in-guest.sh"
	exit
fi
newest=()
if has_micromamba "libfabric 2"; then
	check "libfabric 2 installs" conda_environment libfabric-2 'libfabric>=2.1'
	newest=("$CONDA_DIR/libfabric-2/lib")
	relay "libfabric 2" env LD_LIBRARY_PATH="${newest[0]}" "$BUILD/cli/run/pindown-run" \
		"$BUILD/test/libfabric/choice" --except choice/leak_checker
	check "libfabric 2: a private copy answers fi_fabric2" a_private_copy_answers_fi_fabric2 "${newest[0]}"
fi
on_both_kernels --timeout 1200 "$SRC/test/under-verbs/in-guest.sh" "${newest[@]}"
