/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

#include "abi.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "common/loader.h"

#define DISTRIBUTED_GRAPH 3

struct abi abi;

static struct {
	int (*Type_size_x)(raw_value type, int64_t *size);
	int (*Type_get_extent_x)(raw_value type, int64_t *lower, int64_t *extent);
	int (*Type_get_true_extent_x)(raw_value type, int64_t *lower, int64_t *extent);
	int (*Comm_rank)(raw_value comm, int *rank);
	int (*Comm_size)(raw_value comm, int *size);
	int (*Comm_remote_size)(raw_value comm, int *size);
	int (*Comm_test_inter)(raw_value comm, int *flag);
	int (*Topo_test)(raw_value comm, int *kind);
	int (*Cartdim_get)(raw_value comm, int *dimensions);
	int (*Graph_neighbors_count)(raw_value comm, int rank, int *count);
	int (*Dist_graph_neighbors_count)(raw_value comm, int *in, int *out, int *is_weighted);
} mpi;

#define FIND(name) (mpi.name = loader_next("PMPI_" #name))

static bool find_queries(void)
{
	return FIND(Type_size_x) && FIND(Type_get_extent_x) && FIND(Type_get_true_extent_x) &&
	       FIND(Comm_rank) && FIND(Comm_size) && FIND(Comm_remote_size) &&
	       FIND(Comm_test_inter) && FIND(Topo_test) && FIND(Cartdim_get) &&
	       FIND(Graph_neighbors_count) && FIND(Dist_graph_neighbors_count);
}

/*
 * Open MPI 3 to 5 share one binary interface. A library that translates another interface to it
 * reports the same version, but has none of Open MPI's internals.
 */
static bool is_open_mpi(const struct mpi_version *version, const Dl_info *library)
{
	Dl_info internals;

	return version->major >= 3 && version->major <= 5 &&
	       dladdr(loader_next("ompi_mpi_finalize"), &internals) &&
	       internals.dli_fbase == library->dli_fbase;
}

/* The MPIs that share MPICH's interface agree on the number 12. MPICH's libmpi_abi has another. */
static bool is_mpich(const struct mpi_version *version, const Dl_info *library)
{
	char path[PATH_MAX];

	return (strstr(version->text, "MPICH") || strstr(version->text, "MVAPICH") ||
		strstr(version->text, "Intel(R) MPI")) &&
	       realpath(library->dli_fname, path) && strstr(basename(path), ".so.12");
}

bool abi_detect(void)
{
	struct mpi_version version = loader_mpi_version();
	Dl_info library;

	if (!find_queries() || !dladdr(mpi.Comm_rank, &library))
		return false;
	if (is_open_mpi(&version, &library))
		abi = (struct abi){
			.handle_size = sizeof(void *),
			.proc_null = -2,
			.root = -4,
			.cartesian = 1,
			.graph = 2,
			.in_place = 1,
			.comm_null = (raw_value)loader_find("ompi_mpi_comm_null"),
			.datatype_null = (raw_value)loader_find("ompi_mpi_datatype_null"),
			.request_null = (raw_value)loader_find("ompi_request_null"),
			.message_no_proc = (raw_value)loader_find("ompi_message_no_proc"),
			.no_op = (raw_value)loader_find("ompi_mpi_op_no_op"),
		};
	else if (is_mpich(&version, &library))
		abi = (struct abi){
			.handle_size = sizeof(int),
			.proc_null = -1,
			.root = -3,
			.cartesian = 2,
			.graph = 1,
			.in_place = (raw_value)-1,
			.comm_null = 0x04000000,
			.datatype_null = 0x0c000000,
			.request_null = 0x2c000000,
			.message_no_proc = 0x6c000000,
			.no_op = 0x5800000e,
		};
	return abi.handle_size;
}

raw_value abi_handle(raw_value argument)
{
	return abi.handle_size == sizeof(int) ? (unsigned int)argument : argument;
}

raw_value abi_handle_at(raw_value array, size_t index)
{
	return abi.handle_size == sizeof(int) ? ((const unsigned int *)array)[index] :
						((const raw_value *)array)[index];
}

bool abi_datatype(raw_value type, struct datatype *datatype)
{
	int64_t lower;

	return type && type != abi.datatype_null && !mpi.Type_size_x(type, &datatype->size) &&
	       !mpi.Type_get_extent_x(type, &lower, &datatype->extent) &&
	       !mpi.Type_get_true_extent_x(type, &datatype->first, &datatype->span);
}

bool abi_communicator(raw_value comm, struct communicator *communicator)
{
	int flag;

	if (!comm || comm == abi.comm_null || mpi.Comm_test_inter(comm, &flag) ||
	    mpi.Comm_rank(comm, &communicator->rank) || mpi.Comm_size(comm, &communicator->size))
		return false;
	communicator->has_two_groups = flag;
	communicator->peers = communicator->size;
	return !flag || !mpi.Comm_remote_size(comm, &communicator->peers);
}

int abi_neighbours(raw_value comm, int rank, bool outgoing)
{
	int kind = 0, in = 0, out = 0, is_weighted;

	mpi.Topo_test(comm, &kind);
	if (kind == abi.cartesian && !mpi.Cartdim_get(comm, &in))
		return 2 * in;
	if (kind == abi.graph && !mpi.Graph_neighbors_count(comm, rank, &in))
		return in;
	if (kind == DISTRIBUTED_GRAPH)
		mpi.Dist_graph_neighbors_count(comm, &in, &out, &is_weighted);
	return outgoing ? out : in;
}
