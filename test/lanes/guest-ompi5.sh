#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
#
# pindown-run under conda-forge's Open MPI 5, over Soft-RoCE: the uct BTL, which pindown serves, and
# UCX beside the default BTLs, whose hooks it must leave working. Builds in build/ompi5.

BUILD=$(dirname "$0")/../../build/ompi5
. "$(dirname "$0")/../ompi/jobs.bash"

CONDA=$CONDA_DIR/openmpi-5.0
HEADERS=$OMPI_DIR/headers-5.0/include
UCT=(--mca pml ob1 --mca btl 'uct,self' --mca btl_uct_memory_domains rxe0
	--mca btl_uct_transports 'rc_verbs,ud_verbs')

# Debian's ompi_info stands for any program of another Open MPI.
names_open_mpi_4() {
	record other "$RUN" /usr/bin/ompi_info
	ended_with 0
	says 1 'uses Open MPI v4.* was built for Open MPI 5.0'
}

# over_ucx SCENARIO [LAUNCHER...]
# UCX carries the traffic, while the ofi BTL opens a verbs domain. Unless both share Open MPI's
# patcher, libfabric's hook on munmap replaces UCX's, and UCX sends from stale pages.
over_ucx() {
	UCX_NET_DEVICES=rxe0:1 UCX_TLS=rc_verbs,ud_verbs,self UCX_UD_VERBS_ETH_DGID_CHECK=n \
		UCX_RNDV_THRESH=64k FI_PROVIDER=verbs,ofi_rxm FI_VERBS_IFACE=d0 FI_UNIVERSE_SIZE=4 \
		job ucx --mca pml_ucx_tls any --mca pml_ucx_devices any --mca pml_ucx_priority 100 \
		"${@:2}" "$TRAFFIC" "$1"
	both_show "$1" 'corrupt == 0 && patcher == 1'
}

# Had UCX lost its hook, pindown would have reported a stale hit.
ucx_keeps_its_hooks() {
	over_ucx libc-remap "$RUN" --monitor uffd
	says 0 '^pindown:'
}

ucx_is_protected() {
	over_ucx remap-send "$RUN" --monitor uffd
	says 1 'rank 0, UCX: 19 stale hits prevented'
}

in_guest() {
	PATH=$CONDA/bin:$PATH
	# This launcher refuses loopback while there is another interface. The guest's leads nowhere.
	unset OMPI_MCA_oob_tcp_if_include OMPI_MCA_btl_tcp_if_include

	check "UCX beside the default BTLs is intact without pindown" over_ucx libc-remap
	check "and under pindown-run, which says nothing" ucx_keeps_its_hooks
	check "and there also after a remap by system call" ucx_is_protected
	check_remaps "${UCT[@]}"
	check_interface
	[[ $(/usr/bin/ompi_info --version) != *v4.* ]] ||
		check "Open MPI 4 runs, and is told" names_open_mpi_4
}

prepare() {
	conda_environment openmpi-5.0 openmpi=5.0 ucx libfabric
	provide headers-5.0 fetch_headers_5
	configure_tree "$BUILD" --enable-werror --without-ucx \
		MPI_CFLAGS="-I$HEADERS -I$HEADERS/openmpi $(pkg-config --cflags pmix)" \
		MPI_LIBS="-L$CONDA/lib -Wl,-rpath,$CONDA/lib -lmpi"
	make_in "$BUILD" . test:libsupport.la test/ompi:check
}

if [[ ${1:-} == --in-guest ]]; then
	in_guest
	exit
fi

has_micromamba guest-ompi5 || exit 0
require "pindown builds against Open MPI 5" prepare
boot "$0" --in-guest
