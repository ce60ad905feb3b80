#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
#
# The rcache component under Open MPI 4.1's openib BTL over Soft-RoCE, where a stale registration
# corrupts data. The argument names the kernel.

. "$(dirname "$0")/../ompi/jobs.bash"

VERSION=$(pkg-config --modversion ompi-c)
COMPONENTS=$OMPI_DIR/$(openib_name)/components
OPENIB+=(--mca mca_base_component_path "$COMPONENTS:SYSTEM_DEFAULT")

netpipe() {
	job netpipe "${OPENIB[@]}" "$RUN" --stats NPopenmpi -i -n 2 -u 1048576 -o "$OUTPUT/np.out"
	netpipe_is_intact
	says 0 'nothing was protected'
	says 1 '^pindown: verbs\..* on 2 ranks'
	says 1 '[1-9][0-9]* +[1-9][0-9]* +[01]  lookups that hit'
}

if [[ ${1:-} == --in-guest ]]; then
	check_remaps "${OPENIB[@]}"
	check "Open MPI opens its patcher for grdma" about stock both_show reuse 'patcher == 1'
	check "and not for pindown" about uffd both_show abuse 'patcher == 0'
	check "NetPIPE's integrity mode" netpipe
elif [[ $VERSION != 4.* ]]; then
	skip openib "Open MPI $VERSION has no openib BTL"
else
	check "the openib BTL builds with rdmacm" provide "$(openib_name)" build_openib
	[[ -d $COMPONENTS ]] || { echo "needs the BTL from Debian's source package" && exit 77; }
	kernel=${1:-6.12} boot "$0" --in-guest
fi
