// SPDX-License-Identifier: BSD-2-Clause
/* Local memory regions: the memory that work may name. */
#include <string.h>

#include "dapl/api.h"
#include "dapl/rmr.h"

/* No device lets a peer change memory that it may not change itself. */
static DAT_MEM_PRIV_FLAGS effective_rights(DAT_MEM_PRIV_FLAGS rights)
{
	return rights & DAPL_REMOTE_STORE ? rights | DAT_MEM_PRIV_LOCAL_WRITE_FLAG : rights;
}

/* Work out which bytes @param describes. */
static DAT_RETURN locate(const struct dapl_ia *ia, DAT_LMR_PARAM *param)
{
	const struct dapl_lmr *model;

	switch (param->mem_type) {
	case DAT_MEM_TYPE_VIRTUAL:
		param->registered_address = (uintptr_t)param->region_desc.for_va;
		break;
	case DAT_MEM_TYPE_LMR:
		model = dapl_lmr_get(param->region_desc.for_lmr_handle, ia);
		if (!model)
			return DAPL_BAD_HANDLE(LMR);
		param->registered_address = model->param.registered_address;
		param->length = model->param.registered_size;
		break;
	case DAT_MEM_TYPE_SHARED_VIRTUAL:
		/* The name would let processes share one registration. Each makes its own. */
		if (!param->region_desc.for_shared_memory.shared_memory_id)
			return DAPL_BAD_ARG(3);
		param->registered_address =
			(uintptr_t)param->region_desc.for_shared_memory.virtual_address;
		break;
	default:
		return DAPL_BAD_ARG(2);
	}
	if (!param->registered_address)
		return DAPL_BAD_ARG(3);
	if (!param->length || param->length > PTRDIFF_MAX ||
	    param->length > UINTPTR_MAX - param->registered_address)
		return DAPL_BAD_ARG(4);
	param->registered_size = param->length;
	return DAT_SUCCESS;
}

/* Pinning memory is slow, so the control lock is dropped for it. The PZ stays, and a close waits.
 */
static void leave_control(struct dapl_ia *ia)
{
	dapl_ia_pin(ia);
	dapl_control_unlock(ia->control);
}

static void return_to_control(struct dapl_ia *ia)
{
	dapl_control_lock(ia->control);
	dapl_ia_unpin(ia);
}

static void lmr_deregister(struct dapl_lmr *lmr, struct dapl_ia *ia)
{
	leave_control(ia);
	ia->hca->ops->mr_destroy(lmr->mr);
	return_to_control(ia);
}

static DAT_RETURN lmr_register(struct dapl_lmr *lmr, struct dapl_ia *ia)
{
	const DAT_LMR_PARAM *param = &lmr->param;
	DAT_RETURN ret;

	leave_control(ia);
	ret = ia->hca->ops->mr_create(lmr->pz->pd, (void *)(uintptr_t)param->registered_address,
				      param->registered_size, effective_rights(param->mem_priv),
				      &lmr->mr);
	return_to_control(ia);
	if (ret)
		return ret;
	if (!dapl_ia_is_open(ia))
		ret = DAPL_BAD_HANDLE(IA);
	else if (!dapl_regions_reserve(&ia->regions))
		ret = dapl_no_memory("create an LMR");
	if (ret)
		lmr_deregister(lmr, ia);
	return ret;
}

static DAT_RETURN lmr_new(struct dapl_pz *pz, const DAT_LMR_PARAM *param, struct dapl_lmr **out)
{
	struct dapl_lmr *lmr = dapl_object_alloc(DAT_HANDLE_TYPE_LMR, sizeof(*lmr));
	struct dapl_ia *ia = pz->obj.ia;
	DAT_RETURN ret;

	if (!lmr)
		return dapl_no_memory("create an LMR");
	lmr->pz = pz;
	lmr->param = *param;
	dapl_list_init(&lmr->bindings);
	if (param->mem_type == DAT_MEM_TYPE_SHARED_VIRTUAL) {
		memcpy(lmr->shared_memory_id, param->region_desc.for_shared_memory.shared_memory_id,
		       sizeof(lmr->shared_memory_id));
		lmr->param.region_desc.for_shared_memory.shared_memory_id = &lmr->shared_memory_id;
	}
	pz->users++;
	ret = lmr_register(lmr, ia);
	if (ret) {
		pz->users--;
		dapl_object_free(&lmr->obj, DAT_HANDLE_TYPE_LMR);
		return ret;
	}
	lmr->param.lmr_context = lmr->mr->lkey;
	lmr->param.rmr_context = lmr->mr->rkey;

	lmr->region.rights = effective_rights(param->mem_priv);
	lmr->region.pz = pz;
	lmr->region.start = param->registered_address;
	lmr->region.length = param->registered_size;
	dapl_region_add(&ia->regions, &lmr->region, lmr->mr->lkey);
	dapl_object_publish(&lmr->obj, DAT_HANDLE_TYPE_LMR, ia);
	*out = lmr;
	return DAT_SUCCESS;
}

DAT_RETURN dapl_lmr_create(DAT_IA_HANDLE ia_handle, DAT_MEM_TYPE type,
			   DAT_REGION_DESCRIPTION description, DAT_VLEN length,
			   DAT_PZ_HANDLE pz_handle, DAT_MEM_PRIV_FLAGS rights, DAT_VA_TYPE va_type,
			   DAT_LMR_HANDLE *handle, DAT_LMR_CONTEXT *lmr_context,
			   DAT_RMR_CONTEXT *rmr_context, DAT_VLEN *registered_size,
			   DAT_VADDR *registered_address)
{
	DAPL_GUARD(guard);
	DAT_LMR_PARAM param = { .mem_type = type,
				.region_desc = description,
				.length = length,
				.pz_handle = pz_handle,
				.mem_priv = rights,
				.va_type = va_type };
	const struct dapl_ia *ia = dapl_enter(&guard, ia_handle, DAT_HANDLE_TYPE_IA);
	struct dapl_lmr *lmr = NULL;
	struct dapl_pz *pz;
	DAT_RETURN ret;

	if (!ia)
		return DAPL_BAD_HANDLE(IA);
	pz = dapl_pz_get(pz_handle, ia);
	if (!pz)
		return DAPL_BAD_HANDLE(PZ);
	ret = locate(ia, &param);
	if (ret)
		return ret;
	if (rights & ~DAPL_KNOWN_RIGHTS)
		return DAPL_BAD_ARG(6);
	if (va_type != DAT_VA_TYPE_VA)
		return va_type == DAT_VA_TYPE_ZB ? DAPL_UNSUPPORTED : DAPL_BAD_ARG(7);
	if (!handle)
		return DAPL_BAD_ARG(8);
	if (ia->failed)
		return DAPL_DEVICE_GONE;

	ret = lmr_new(pz, &param, &lmr);
	if (!lmr)
		return ret;
	*handle = lmr;
	if (lmr_context)
		*lmr_context = lmr->param.lmr_context;
	if (rmr_context)
		*rmr_context = lmr->param.rmr_context;
	if (registered_size)
		*registered_size = param.registered_size;
	if (registered_address)
		*registered_address = param.registered_address;
	return DAT_SUCCESS;
}

DAT_RETURN dapl_lmr_query(DAT_LMR_HANDLE handle, DAT_LMR_PARAM_MASK mask, DAT_LMR_PARAM *param)
{
	DAPL_GUARD(guard);
	const struct dapl_lmr *lmr = dapl_enter(&guard, handle, DAT_HANDLE_TYPE_LMR);

	if (!lmr)
		return DAPL_BAD_HANDLE(LMR);
	if (!param)
		return mask ? DAPL_BAD_ARG(3) : DAT_SUCCESS;
	*param = lmr->param;
	param->ia_handle = dapl_ia_handle(lmr->obj.ia);
	return DAT_SUCCESS;
}

void dapl_lmr_destroy(struct dapl_object *obj)
{
	struct dapl_lmr *lmr = container_of(obj, struct dapl_lmr, obj);
	struct dapl_ia *ia = obj->ia;

	dapl_object_retire(obj);
	dapl_list_for_each(node, &lmr->bindings)
		dapl_binding_destroy(container_of(node, struct dapl_binding, lmr_link));
	dapl_region_remove(&ia->regions, &lmr->region);
	lmr_deregister(lmr, ia);
	lmr->pz->users--;
	dapl_object_free(obj, DAT_HANDLE_TYPE_LMR);
}

DAT_RETURN dapl_lmr_free(DAT_LMR_HANDLE handle)
{
	DAPL_GUARD(guard);
	struct dapl_lmr *lmr = dapl_enter(&guard, handle, DAT_HANDLE_TYPE_LMR);

	if (!lmr)
		return dapl_object_disown(handle, DAT_HANDLE_TYPE_LMR, DAPL_BAD_HANDLE(LMR));
	if (dapl_lmr_is_bound(lmr))
		return DAPL_BAD_STATE(LMR_IN_USE);
	dapl_lmr_destroy(&lmr->obj);
	return DAT_SUCCESS;
}

/* Memory is coherent on every machine that rdma-core runs on: all there is to do is to check. */
static DAT_RETURN sync_segments(DAT_IA_HANDLE handle, const DAT_LMR_TRIPLET *iov, DAT_VLEN segments)
{
	DAPL_GUARD(guard);
	struct dapl_ia *ia = dapl_enter(&guard, handle, DAT_HANDLE_TYPE_IA);

	if (!ia)
		return DAPL_BAD_HANDLE(IA);
	if (segments && !iov)
		return DAPL_BAD_ARG(2);
	for (DAT_VLEN i = 0; i < segments; i++) {
		const struct dapl_region *region =
			dapl_region_find(&ia->regions, iov[i].lmr_context);

		if (iov[i].segment_length &&
		    (!region || !dapl_range_holds(region->start, region->length,
						  iov[i].virtual_address, iov[i].segment_length)))
			return DAPL_BAD_ARG(2);
	}
	return DAT_SUCCESS;
}

DAT_RETURN dapl_lmr_sync_rdma_read(DAT_IA_HANDLE ia, const DAT_LMR_TRIPLET *iov, DAT_VLEN segments)
{
	return sync_segments(ia, iov, segments);
}

DAT_RETURN dapl_lmr_sync_rdma_write(DAT_IA_HANDLE ia, const DAT_LMR_TRIPLET *iov, DAT_VLEN segments)
{
	return sync_segments(ia, iov, segments);
}
