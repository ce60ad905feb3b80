# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
#
# The MPI stacks that pindown is tested under, and how to start a job on each over Soft-RoCE.
# A stack is MPI/LIBRARY. Every MPI but Debian's is a conda environment of that name.

. "$(dirname "${BASH_SOURCE[0]}")/../ompi/jobs.bash"

PROGRAMS=$BUILD/stacks

# compile_for MPI ARGUMENT...
# Intel's package has no headers, and its library has the interface of MPICH's.
compile_for() {
	local flags=(-I"$CONDA_DIR/${1/intel-mpi/mpich-5.0}/include" -L"$CONDA_DIR/$1/lib"
		"-Wl,-rpath,$CONDA_DIR/$1/lib" -lmpi)

	case $1 in
	debian) read -ra flags < <(pkg-config --cflags --libs ompi-c) ;;
	openmpi-5.0) conda_environment "$1" openmpi=5.0 ucx libfabric ;;
	mpich-5.0) conda_environment "$1" mpich=5.0 ucx libfabric ;;
	intel-mpi)
		conda_environment mpich-5.0 mpich=5.0 ucx libfabric
		conda_environment "$1" impi_rt=2021.17
		flags[-1]=-l:libmpi.so.12
		;;
	esac
	"${CC:-cc}" -O2 -g -Wall -Wextra -Werror -D_GNU_SOURCE -pthread "${@:2}" "${flags[@]}"
}

# build_ring STACK
build_ring() {
	mkdir -p "$PROGRAMS"
	compile_for "${1%/*}" -rdynamic -o "$PROGRAMS/ring-${1/\//-}" "$SRC"/test/stacks/*.c
}

# choose_stack MPI/LIBRARY
# Exports the stack's settings, and sets LAUNCHER, RING and PINDOWN. Use it in a subshell.
choose_stack() {
	local mpi=${1%/*} library=${1#*/}
	local prefix=$CONDA_DIR/$mpi

	# shellcheck disable=SC2034 # the caller uses it
	RING=$PROGRAMS/ring-$mpi-$library PINDOWN=("$RUN")
	LAUNCHER=(mpirun --oversubscribe --bind-to none --mca btl self)
	export UCX_NET_DEVICES=rxe0:1 UCX_TLS=rc_verbs,ud_verbs,self UCX_UD_VERBS_ETH_DGID_CHECK=n
	export FI_PROVIDER='verbs;ofi_rxm' FI_VERBS_IFACE=d0 FI_UNIVERSE_SIZE=4
	if [[ $mpi != debian ]]; then
		PATH=$prefix/bin:$PATH
		# Open MPI 5 refuses loopback while there is another interface. The guest's leads nowhere.
		unset OMPI_MCA_oob_tcp_if_include OMPI_MCA_btl_tcp_if_include
	fi

	case $1 in
	intel-mpi/verbs)
		LAUNCHER=(mpiexec.hydra) PINDOWN+=(--under-verbs)
		export I_MPI_ROOT=$prefix I_MPI_FABRICS=ofi I_MPI_PIN=0 I_MPI_HYDRA_BOOTSTRAP=fork
		export FI_PROVIDER_PATH=$prefix/lib LD_LIBRARY_PATH=$prefix/lib
		export FI_OFI_RXM_USE_SRX=0 FI_OFI_RXM_MSG_TX_SIZE=12 FI_OFI_RXM_MSG_RX_SIZE=12
		;;
	mpich-5.0/*)
		LAUNCHER=(mpiexec.hydra -launcher fork)
		export MPIR_CVAR_NOLOCAL=1 MPIR_CVAR_CH4_NETMOD=${library/libfabric/ofi}
		;;
	debian/btl)
		LAUNCHER=(mpirun --oversubscribe --bind-to none "${OPENIB[@]}"
			--mca mca_base_component_path "$OMPI_DIR/$(openib_name)/components:SYSTEM_DEFAULT")
		;;
	*/ucx)
		LAUNCHER+=(--mca pml ucx --mca osc 'ucx,sm' --mca pml_ucx_tls any --mca pml_ucx_devices any)
		;;
	*/libfabric)
		LAUNCHER+=(--mca pml cm --mca mtl ofi --mca mtl_ofi_provider_include 'verbs;ofi_rxm')
		[[ $mpi != debian ]] || LAUNCHER+=(--mca osc 'pt2pt,sm')
		;;
	esac
}

# The guest's changes to the host's files are lost, so this opens nothing on the host.
admit_nobody() {
	local path

	for path in "$BUILD" "$(realpath -m "$CONDA_DIR")" "$(realpath -m "$OMPI_DIR")"; do
		while [[ $path != / ]]; do
			[[ ! -d $path ]] || chmod o+rx "$path"
			path=$(dirname "$path")
		done
	done
	chmod 1777 "$OUTPUT"
}

# as_nobody COMMAND...
# An ordinary user who may lock 256 MiB.
as_nobody() {
	HOME=$OUTPUT env -C "$OUTPUT" timeout -k 5 "${JOB_TIMEOUT:-300}" \
		prlimit --memlock=$((256 << 20)) setpriv --reuid=65534 --regid=65534 --clear-groups "$@" </dev/null
}
