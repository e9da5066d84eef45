// SPDX-License-Identifier: BSD-2-Clause
/* Protection domains and memory registration. */
#include <stdlib.h>
#include <sys/resource.h>

#include "openib_cma/cma.h"

DAT_RETURN cma_pd_create(struct dapl_hca *hca, struct dapl_pd **out)
{
	struct cma_pd *pd = calloc(1, sizeof(*pd));
	DAT_RETURN ret;

	if (!pd)
		return dapl_no_memory("create a PZ");
	pd->verbs = ibv_alloc_pd(to_hca(hca)->device->verbs);
	if (!pd->verbs) {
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

void cma_pd_put(struct dapl_pd *base)
{
	struct cma_pd *pd = to_pd(base);

	if (--pd->users)
		return;
	ibv_dealloc_pd(pd->verbs);
	free(pd);
}

unsigned int cma_access_flags(const struct cma_device *device, DAT_MEM_PRIV_FLAGS rights)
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
	struct rlimit limit;

	if (errno == EFAULT)
		return dapl_bad_memory(address, length);
	if ((errno != ENOMEM && errno != EPERM) || getrlimit(RLIMIT_MEMLOCK, &limit) ||
	    limit.rlim_cur == RLIM_INFINITY)
		return dapl_exhausted(DAT_RESOURCE_MEMORY_REGION, "register memory");
	dapl_error(
		"cannot register %zu bytes: the locked-memory limit is %llu KiB (raise `ulimit -l`)",
		length, (unsigned long long)limit.rlim_cur / 1024);
	return DAPL_NO_RESOURCE(MEMORY_REGION);
}

DAT_RETURN cma_mr_create(struct dapl_pd *pd, void *address, size_t length,
			 DAT_MEM_PRIV_FLAGS rights, struct dapl_mr **out)
{
	const unsigned int access = cma_access_flags(to_hca(pd->hca)->device, rights);
	struct cma_mr *mr = calloc(1, sizeof(*mr));
	DAT_RETURN ret = DAT_SUCCESS;

	if (!mr)
		return dapl_no_memory("register memory");
	dapl_control_unlock();
	/* The parentheses avoid a macro that picks a newer entry point for flags that vary. */
	if (pd->hca->attr.max_rmrs)
		mr->verbs = (ibv_reg_mr)(to_pd(pd)->verbs, address, length,
					 (int)(access | IBV_ACCESS_MW_BIND));
	mr->takes_windows = mr->verbs;
	/* The kernel lets windows only onto pages that can be written. */
	if (!mr->verbs && (!pd->hca->attr.max_rmrs || errno == EFAULT))
		mr->verbs = (ibv_reg_mr)(to_pd(pd)->verbs, address, length, (int)access);
	if (!mr->verbs)
		ret = not_registered(address, length);
	dapl_control_lock();
	if (!mr->verbs) {
		free(mr);
		return ret;
	}
	mr->mr = (struct dapl_mr){ .pd = pd, .lkey = mr->verbs->lkey, .rkey = mr->verbs->rkey };
	*out = &mr->mr;
	return DAT_SUCCESS;
}

void cma_mr_destroy(struct dapl_mr *base)
{
	struct cma_mr *mr = container_of(base, struct cma_mr, mr);

	dapl_control_unlock();
	ibv_dereg_mr(mr->verbs);
	dapl_control_lock();
	free(mr);
}
