/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/*
 * identify(), through the calls that grdma makes for device memory. Asking for a buffer's id also
 * sets CUDA's SYNC_MEMOPS, without which the NIC can overtake a cudaMemcpy(). The calls for the id
 * and the range print an error for a freed buffer, so each answer begins with the silent check.
 */
#include "accelerator.h"

#include <errno.h>
#include <stdatomic.h>

enum memory { HOST, DEVICE, MANAGED, UNKNOWN };

#if OPAL_MAJOR_VERSION >= 5

#include <opal/mca/accelerator/accelerator.h>

/* The ofi BTL registers device memory without marking it, so every miss is asked about. */
void accelerator_note_marked(void)
{
}

static enum memory check(const void *addr)
{
	uint64_t flags = 0;
	int device, answer;

	answer = opal_accelerator.check_addr ? opal_accelerator.check_addr(addr, &device, &flags) :
					       0;
	if (answer < 0)
		return UNKNOWN;
	if (flags & MCA_ACCELERATOR_FLAGS_UNIFIED_MEMORY)
		return MANAGED;
	return answer ? DEVICE : HOST;
}

static uint64_t id_of(const void *addr)
{
	opal_accelerator_buffer_id_t id = 0;

	return opal_accelerator.get_buffer_id(MCA_ACCELERATOR_NO_DEVICE_ID, addr, &id) ? 0 : id;
}

static int get_range(const void *addr, struct pindown_allocation *allocation)
{
	return opal_accelerator.get_address_range(MCA_ACCELERATOR_NO_DEVICE_ID, addr,
						  &allocation->addr, &allocation->length);
}

#else

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

#include <opal/datatype/opal_convertor.h>

/* Of gpu_bufID, which only the headers of a build with GPUDirect declare. */
#define ID_OFFSET (offsetof(mca_rcache_base_registration_t, rcache_context) + sizeof(void *))
#if OPAL_CUDA_GDR_SUPPORT
_Static_assert(ID_OFFSET == offsetof(mca_rcache_base_registration_t, gpu_bufID), "gpu_bufID");
#endif

/* The last two are in a library that comes with the BTLs, after we were loaded. */
static bool (*check_one_buf)(char *addr, opal_convertor_t *convertor);
static void (*get_buffer_id)(mca_rcache_base_registration_t *reg);
static int (*get_address_range)(void *base, size_t *length, void *addr);
static atomic_bool has_calls;

static void find_calls(void)
{
	check_one_buf = dlsym(RTLD_DEFAULT, "opal_cuda_check_one_buf");
	get_buffer_id = dlsym(RTLD_DEFAULT, "mca_common_cuda_get_buffer_id");
	get_address_range = dlsym(RTLD_DEFAULT, "mca_common_cuda_get_address_range");
	has_calls = check_one_buf && get_buffer_id && get_address_range;
}

/* No sooner: a check that comes before Open MPI has set up CUDA turns that off for good. */
void accelerator_note_marked(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, find_calls);
}

static enum memory check(const void *addr)
{
	opal_convertor_t convertor;

	convertor.flags = 0;
	if (!has_calls || !check_one_buf((char *)addr, &convertor))
		return HOST;
	return convertor.flags & CONVERTOR_CUDA_UNIFIED ? MANAGED : DEVICE;
}

static uint64_t id_of(const void *addr)
{
	mca_rcache_base_registration_t reg = { .base = (unsigned char *)addr };
	uint64_t id;

	get_buffer_id(&reg);
	memcpy(&id, (char *)&reg + ID_OFFSET, sizeof(id));
	return id;
}

static int get_range(const void *addr, struct pindown_allocation *allocation)
{
	return get_address_range(&allocation->addr, &allocation->length, (void *)addr);
}

#endif

static atomic_bool is_in_use;

bool accelerator_is_in_use(void)
{
	return is_in_use;
}

int accelerator_identify(void *unused, const void *addr, struct pindown_allocation *allocation)
{
	enum memory memory = check(addr);

	(void)unused;
	if (memory == HOST)
		return -ENOENT;
	if (memory == UNKNOWN)
		return -EIO;

	/* 0 is a failure, or a ROCm that is too old to have ids. */
	allocation->id = id_of(addr);
	if (memory == MANAGED)
		allocation->kind = PINDOWN_DEVICE_MANAGED;
	if (memory == MANAGED || !allocation->id || get_range(addr, allocation))
		return -ENOTSUP;
	if (!is_in_use)
		is_in_use = true;
	return 0;
}
