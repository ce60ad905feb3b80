#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
#
# The route to conda-forge's libfabric 2: on the host, and then on the kernel that is named.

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

kernel=${1:-6.12} libraries=$CONDA_DIR/libfabric-2/lib
has_micromamba "libfabric 2" || exit 0
require "libfabric 2 installs" conda_environment libfabric-2 'libfabric>=2.1'
relay host env LD_LIBRARY_PATH="$libraries" "$BUILD/cli/run/pindown-run" \
	"$BUILD/test/libfabric/choice" --except choice/leak_checker
check "a private copy answers fi_fabric2" a_private_copy_answers_fi_fabric2 "$libraries"
boot env LD_LIBRARY_PATH="$libraries" "$SRC/test/lanes/guest-libfabric.sh"
