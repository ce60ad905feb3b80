/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

#include "registration.h"

#include <errno.h>
#include <string.h>

#include "accelerator.h"
#include "common/job.h"
#include "common/usage.h"

#if OPAL_MAJOR_VERSION >= 5
#define DEVICE_MEMORY MCA_RCACHE_FLAGS_ACCELERATOR_MEM
#define REGISTER_WITH_DEVICE MCA_RCACHE_FLAGS_ACCELERATOR_REGISTER_MEM
#else
#define DEVICE_MEMORY MCA_RCACHE_FLAGS_CUDA_GPU_MEM
#define REGISTER_WITH_DEVICE MCA_RCACHE_FLAGS_CUDA_REGISTER_MEM
#endif

/*
 * These flags change what the BTL registers, so they must be equal for a hit. PERSIST needs
 * nothing: a held region stays registered, and can be found.
 */
#define BTL_FLAGS                                                                   \
	(MCA_RCACHE_FLAGS_RESV0 | MCA_RCACHE_FLAGS_RESV1 | MCA_RCACHE_FLAGS_RESV2 | \
	 MCA_RCACHE_FLAGS_RESV3)

/* Travels from rcache_register to the backend and back. */
struct attempt {
	uint32_t flags;
	int error; /* the BTL's last answer */
};

static unsigned int backend_bits(uint32_t flags)
{
	unsigned int bits = (flags & BTL_FLAGS) / MCA_RCACHE_FLAGS_RESV0;

	bits |= flags & MCA_RCACHE_FLAGS_SO_MEM ? 0x10 : 0;
	bits |= flags & REGISTER_WITH_DEVICE ? 0x20 : 0;
	return bits << __builtin_ctz(PINDOWN_BACKEND_BITS);
}

static unsigned int rights_from_opal(int32_t access)
{
	return (access & MCA_RCACHE_ACCESS_LOCAL_WRITE ? PINDOWN_LOCAL_WRITE : 0) |
	       (access & MCA_RCACHE_ACCESS_REMOTE_READ ? PINDOWN_REMOTE_READ : 0) |
	       (access & MCA_RCACHE_ACCESS_REMOTE_WRITE ? PINDOWN_REMOTE_WRITE : 0) |
	       (access & MCA_RCACHE_ACCESS_REMOTE_ATOMIC ? PINDOWN_REMOTE_ATOMIC : 0);
}

static int32_t rights_to_opal(unsigned int access)
{
	return (access & PINDOWN_LOCAL_WRITE ? MCA_RCACHE_ACCESS_LOCAL_WRITE : 0) |
	       (access & PINDOWN_REMOTE_READ ? MCA_RCACHE_ACCESS_REMOTE_READ : 0) |
	       (access & PINDOWN_REMOTE_WRITE ? MCA_RCACHE_ACCESS_REMOTE_WRITE : 0) |
	       (access & PINDOWN_REMOTE_ATOMIC ? MCA_RCACHE_ACCESS_REMOTE_ATOMIC : 0);
}

/* The BTL's registration lives in the region's room, and the region's handle points to it. */
static int backend_reg(void *context, struct pindown_region *region)
{
	mca_rcache_base_registration_t *reg = pindown_region_data(region);
	struct attempt *attempt = region->handle;
	struct module *module = context;

	OBJ_CONSTRUCT(reg, mca_rcache_base_registration_t);
	reg->rcache = &module->base;
	reg->base = region->addr;
	reg->bound = reg->base + region->length - 1;
	reg->ref_count = 1;
	reg->flags = attempt->flags;
	reg->access_flags = rights_to_opal(region->access);
	reg->rcache_context = region;

	attempt->error =
		module->btl.register_mem(module->btl.reg_data, region->addr, region->length, reg);
	if (attempt->error != OPAL_SUCCESS) {
		OBJ_DESTRUCT(reg);
		return attempt->error == OPAL_ERR_OUT_OF_RESOURCE ? -ENOMEM : -EIO;
	}
	region->handle = reg;
	return 0;
}

static void backend_dereg(void *context, struct pindown_region *region)
{
	mca_rcache_base_registration_t *reg = region->handle;
	struct module *module = context;

	reg->ref_count = 0;
	if (!module->abandoned)
		module->btl.deregister_mem(module->btl.reg_data, reg);
	OBJ_DESTRUCT(reg);
}

/*
 * Modules of one name share a device's limits, so each may evict from the others. They share no
 * registrations, which belong to one BTL's protection domain. The library only compares this.
 */
static const void *device_named(const char *name)
{
	uintptr_t hash = 0;

	while (*name)
		hash = hash * 257 + (unsigned char)*name++;
	return (const void *)(2 * hash + 1);
}

static bool rcache_evict(mca_rcache_base_module_t *rcache)
{
	const struct pindown_request least = { .size = sizeof(least), .length = 1 };

	return !pindown_make_room(module_of(rcache)->cache, &least, -ENOMEM, NULL, NULL);
}

static int opal_error(int err, const struct attempt *attempt)
{
	if (attempt->error != OPAL_SUCCESS)
		return attempt->error;
	if (err == -ENOMEM)
		return OPAL_ERR_OUT_OF_RESOURCE;
	if (err == -ENOTSUP)
		return OPAL_ERR_NOT_SUPPORTED;
	return err == -EINVAL ? OPAL_ERR_BAD_PARAM : OPAL_ERROR;
}

static bool is_within(const struct pindown_request *request,
		      const struct pindown_allocation *allocation)
{
	size_t offset = (uintptr_t)request->addr - (uintptr_t)allocation->addr;

	return offset < allocation->length && request->length <= allocation->length - offset;
}

/* Registered as host memory, it would lack SYNC_MEMOPS. Open MPI copies what we refuse. */
static int refuse_unknown_device_memory(void)
{
	static atomic_bool told;

	if (!atomic_exchange(&told, true))
		job_say("rank %ld cannot register a buffer that is marked as device memory: Open MPI's accelerator support does not know it",
			job_rank());
	return -ENOTSUP;
}

/*
 * A miss registers the whole allocation, as grdma does, so that every other part of it hits. Where
 * that could not be kept, or the device has no room for it, the request alone will do.
 */
static int acquire_device_memory(struct module *module, const struct pindown_request *request,
				 const struct pindown_region **region)
{
	struct pindown_allocation allocation = { 0 };
	struct pindown_request other = *request;
	bool bypass = request->flags & PINDOWN_REQUEST_BYPASS;
	int answer;

	accelerator_note_marked();
	other.flags = PINDOWN_REQUEST_LOOKUP;
	if (!bypass && !pindown_acquire_request(module->cache, &other, region))
		return 0;

	answer = accelerator_identify(NULL, request->addr, &allocation);
	if (answer == -ENOENT)
		return refuse_unknown_device_memory();
	if (!answer && !bypass && is_within(request, &allocation) &&
	    request->length < allocation.length && allocation.length <= module->max_device_bytes) {
		other = *request;
		other.addr = allocation.addr;
		other.length = allocation.length;
		if (!pindown_acquire_request(module->cache, &other, region))
			return 0;
	}
	return pindown_acquire_request(module->cache, request, region);
}

static int rcache_register(mca_rcache_base_module_t *rcache, void *addr, size_t size,
			   uint32_t flags, int32_t access, mca_rcache_base_registration_t **reg)
{
	struct module *module = module_of(rcache);
	bool bypass = module->bypass || (flags & MCA_RCACHE_FLAGS_CACHE_BYPASS);
	struct attempt attempt = { .flags = flags };
	struct pindown_request request = {
		.size = sizeof(request),
		.addr = addr,
		.length = size ? size : 1,
		.access = rights_from_opal(access) | backend_bits(flags),
		.flags = bypass ? PINDOWN_REQUEST_BYPASS : 0,
		.argument = &attempt,
	};
	const struct pindown_region *region;
	int err;

	*reg = NULL;
	if (flags & MCA_RCACHE_FLAGS_INVALID)
		return OPAL_ERR_BAD_PARAM;

	err = flags & DEVICE_MEMORY ? acquire_device_memory(module, &request, &region) :
				      pindown_acquire_request(module->cache, &request, &region);
	if (err)
		return opal_error(err, &attempt);

	if (!bypass)
		usage_note(USAGE_SERVED);
	*reg = region->handle;
	return OPAL_SUCCESS;
}

static int rcache_deregister(mca_rcache_base_module_t *rcache, mca_rcache_base_registration_t *reg)
{
	pindown_release(module_of(rcache)->cache, reg->rcache_context);
	return OPAL_SUCCESS;
}

/* Holds what it finds. To the framework, finding nothing is a success. */
static int rcache_find(mca_rcache_base_module_t *rcache, void *addr, size_t size,
		       mca_rcache_base_registration_t **reg)
{
	struct pindown_request request = {
		.size = sizeof(request),
		.addr = addr,
		.length = size,
		.flags = PINDOWN_REQUEST_LOOKUP,
	};
	const struct pindown_region *region;
	int err = pindown_acquire_request(module_of(rcache)->cache, &request, &region);

	*reg = err ? NULL : region->handle;
	return !err || err == -ENOENT ? OPAL_SUCCESS : OPAL_ERROR;
}

struct announcement {
	mca_rcache_base_module_t *rcache;
	void *addr;
	size_t size;
};

static bool announce_if_open(struct module *module, void *argument)
{
	const struct announcement *announcement = argument;

	if (&module->base != announcement->rcache)
		return false;
	pindown_invalidate(module->cache, announcement->addr, announcement->size);
	return true;
}

/* Runs inside free(), perhaps while the module is finalized. An error would end the process. */
static int rcache_invalidate_range(mca_rcache_base_module_t *rcache, void *addr, size_t size)
{
	modules_walk(announce_if_open, &(struct announcement){ rcache, addr, size });
	return OPAL_SUCCESS;
}

void registration_connect(struct module *module, struct pindown_backend *backend)
{
	module->base.rcache_register = rcache_register;
	module->base.rcache_deregister = rcache_deregister;
	module->base.rcache_find = rcache_find;
	module->base.rcache_invalidate_range = rcache_invalidate_range;
	module->base.rcache_evict = rcache_evict;

	*backend = (struct pindown_backend){
		.size = sizeof(*backend),
		.context = module,
		.reg = backend_reg,
		.dereg = backend_dereg,
		.data_size = module->btl.sizeof_reg,
		/* A BTL may be called only inside a call that Open MPI makes for its device. */
		.dereg_on_any_thread = backend_dereg,
		.flags = PINDOWN_BORROWED_DEVICE,
		.identify = accelerator_identify,
		.device = device_named(module->btl.cache_name),
	};
}
