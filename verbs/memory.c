// SPDX-License-Identifier: BSD-2-Clause
/* Protection domains and memory registration. */
#include <stdlib.h>
#include <sys/resource.h>

#include "verbs/verbs.h"

/* The limit in KiB, if a failure with this errno may have come from it. */
static bool memlock_is_suspect(unsigned long long *kib)
{
	struct rlimit limit;

	if ((errno != ENOMEM && errno != EPERM) || getrlimit(RLIMIT_MEMLOCK, &limit) ||
	    limit.rlim_cur == RLIM_INFINITY)
		return false;
	*kib = limit.rlim_cur / 1024;
	return true;
}

DAT_RETURN verbs_exhausted(DAT_RETURN_SUBTYPE resource, const char *what)
{
	unsigned long long kib;

	if (!memlock_is_suspect(&kib))
		return dapl_exhausted(resource, what);
	dapl_error(
		"cannot %s: queues count against the locked-memory limit of %llu KiB (raise `ulimit -l`)",
		what, kib);
	return DAPL_ERROR(DAT_INSUFFICIENT_RESOURCES, resource);
}

DAT_RETURN verbs_pd_create(struct dapl_hca *hca, struct dapl_pd **out)
{
	struct verbs_pd *pd = calloc(1, sizeof(*pd));
	DAT_RETURN ret;

	if (!pd)
		return dapl_no_memory("create a PZ");
	pd->ibv = ibv_alloc_pd(to_hca(hca)->device->context);
	if (!pd->ibv) {
		ret = dapl_exhausted(DAT_RESOURCE_PROTECTION_DOMAIN,
				     "allocate a protection domain");
		free(pd);
		return ret;
	}
	pd->pd.hca = hca;
	pd->users = 1;
	*out = &pd->pd;
	return DAT_SUCCESS;
}

void verbs_pd_put(struct dapl_pd *base)
{
	struct verbs_pd *pd = to_pd(base);

	if (--pd->users)
		return;
	ibv_dealloc_pd(pd->ibv);
	free(pd);
}

unsigned int verbs_access_flags(const struct verbs_device *device, DAT_MEM_PRIV_FLAGS rights)
{
	unsigned int access = 0;

	if (rights & DAT_MEM_PRIV_LOCAL_WRITE_FLAG)
		access |= IBV_ACCESS_LOCAL_WRITE;
	if (rights & DAT_MEM_PRIV_REMOTE_READ_FLAG)
		access |= IBV_ACCESS_REMOTE_READ;
	if (rights & DAT_MEM_PRIV_REMOTE_WRITE_FLAG)
		access |= IBV_ACCESS_REMOTE_WRITE;
	if ((rights & DAT_IB_MEM_PRIV_REMOTE_ATOMIC) && device->attr.atomic_cap != IBV_ATOMIC_NONE)
		access |= IBV_ACCESS_REMOTE_ATOMIC;
	return access;
}

static DAT_RETURN not_registered(const void *address, size_t length)
{
	unsigned long long kib;

	if (errno == EFAULT)
		return dapl_bad_memory(address, length);
	if (!memlock_is_suspect(&kib))
		return dapl_exhausted(DAT_RESOURCE_MEMORY_REGION, "register memory");
	dapl_error(
		"cannot register %zu bytes: the locked-memory limit is %llu KiB (raise `ulimit -l`)",
		length, kib);
	return DAPL_NO_RESOURCE(MEMORY_REGION);
}

DAT_RETURN verbs_mr_create(struct dapl_pd *pd, void *address, size_t length,
			   DAT_MEM_PRIV_FLAGS rights, struct dapl_mr **out)
{
	const unsigned int access = verbs_access_flags(to_hca(pd->hca)->device, rights);
	struct verbs_mr *mr = calloc(1, sizeof(*mr));
	DAT_RETURN ret;

	if (!mr)
		return dapl_no_memory("register memory");
	/* The parentheses avoid a macro that picks a newer entry point for flags that vary. */
	if (pd->hca->attr.max_rmrs)
		mr->ibv = (ibv_reg_mr)(to_pd(pd)->ibv, address, length,
				       (int)(access | IBV_ACCESS_MW_BIND));
	mr->takes_windows = mr->ibv;
	/* The kernel lets windows only onto pages that can be written. */
	if (!mr->ibv && (!pd->hca->attr.max_rmrs || errno == EFAULT))
		mr->ibv = (ibv_reg_mr)(to_pd(pd)->ibv, address, length, (int)access);
	if (!mr->ibv) {
		ret = not_registered(address, length);
		free(mr);
		return ret;
	}
	mr->takes_receives = access & IBV_ACCESS_LOCAL_WRITE;
	mr->mr = (struct dapl_mr){ .pd = pd, .lkey = mr->ibv->lkey, .rkey = mr->ibv->rkey };
	*out = &mr->mr;
	return DAT_SUCCESS;
}

/*
 * Some drivers keep a small message in its completion, and copy it to the buffer when that is
 * polled, registered or not. So what has arrived is polled before the memory is the consumer's
 * again.
 */
void verbs_mr_destroy(struct dapl_mr *base)
{
	struct verbs_mr *mr = container_of(base, struct verbs_mr, mr);
	struct dapl_hca *hca = base->pd->hca;

	ibv_dereg_mr(mr->ibv);
	if (mr->takes_receives) {
		dapl_control_lock(hca->control);
		verbs_cq_collect_all(to_hca(hca));
		dapl_control_unlock(hca->control);
	}
	free(mr);
}
