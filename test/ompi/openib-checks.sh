#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
#
# Runs in the guest: Open MPI 4.1's openib BTL over Soft-RoCE. $1 holds mca_btl_openib.so.

# shellcheck source=test/ompi/jobs.bash
. "$(dirname "$0")/jobs.bash"
# shellcheck source=test/ompi/provide.bash
. "$SRC/test/ompi/provide.bash"

OPENIB+=(--mca mca_base_component_path "$1:SYSTEM_DEFAULT")

netpipe() {
	job netpipe "${OPENIB[@]}" "$RUN" --stats NPopenmpi -i -n 2 -u 1048576 -o "$OUTPUT/np.out"
	says 0 'Integrity check failed|nothing was protected'
	# NetPIPE writes a line in two parts, and other output may come between them.
	grep -E '[0-9]+: +7[0-9]{5} bytes ' "$LOG"
	(($(grep -o 'Integrity check passed' "$LOG" | wc -l) == $(grep -o ' times --> ' "$LOG" | wc -l)))
	says 1 '^pindown: verbs\..* on 2 ranks'
	says 1 '[1-9][0-9]* +[1-9][0-9]* +[01]  lookups that hit'
}

check_remaps "${OPENIB[@]}"
check "Open MPI opens its patcher for grdma" about stock both_show reuse 'patcher == 1'
check "and not for pindown" about uffd both_show abuse 'patcher == 0'
check "NetPIPE's integrity mode" netpipe
