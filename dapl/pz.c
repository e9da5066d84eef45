// SPDX-License-Identifier: BSD-2-Clause
/* Protection zones: which endpoints may touch which memory. */
#include "dapl/api.h"
#include "dapl/lmr.h"

DAT_RETURN dapl_pz_create(DAT_IA_HANDLE ia_handle, DAT_PZ_HANDLE *handle)
{
	DAPL_GUARD(guard);
	struct dapl_ia *ia = dapl_enter(&guard, ia_handle, DAT_HANDLE_TYPE_IA);
	struct dapl_pz *pz;
	DAT_RETURN ret;

	if (!ia)
		return DAPL_BAD_HANDLE(IA);
	if (!handle)
		return DAPL_BAD_ARG(2);
	if (ia->failed)
		return DAPL_DEVICE_GONE;

	pz = dapl_object_alloc(DAT_HANDLE_TYPE_PZ, sizeof(*pz));
	if (!pz)
		return dapl_no_memory("create a PZ");
	ret = ia->hca->ops->pd_create(ia->hca, &pz->pd);
	if (ret) {
		dapl_object_free(&pz->obj, DAT_HANDLE_TYPE_PZ);
		return ret;
	}
	dapl_object_publish(&pz->obj, DAT_HANDLE_TYPE_PZ, ia);
	*handle = pz;
	return DAT_SUCCESS;
}

DAT_RETURN dapl_pz_query(DAT_PZ_HANDLE handle, DAT_PZ_PARAM_MASK mask, DAT_PZ_PARAM *param)
{
	DAPL_GUARD(guard);
	const struct dapl_pz *pz = dapl_enter(&guard, handle, DAT_HANDLE_TYPE_PZ);

	if (!pz)
		return DAPL_BAD_HANDLE(PZ);
	if (!param)
		return mask ? DAPL_BAD_ARG(3) : DAT_SUCCESS;
	param->ia_handle = dapl_ia_handle(pz->obj.ia);
	return DAT_SUCCESS;
}

void dapl_pz_destroy(struct dapl_object *obj)
{
	dapl_object_retire(obj);
	obj->ia->hca->ops->pd_destroy(container_of(obj, struct dapl_pz, obj)->pd);
	dapl_object_free(obj, DAT_HANDLE_TYPE_PZ);
}

DAT_RETURN dapl_pz_free(DAT_PZ_HANDLE handle)
{
	DAPL_GUARD(guard);
	struct dapl_pz *pz = dapl_enter(&guard, handle, DAT_HANDLE_TYPE_PZ);

	if (!pz)
		return dapl_object_disown(handle, DAT_HANDLE_TYPE_PZ, DAPL_BAD_HANDLE(PZ));
	if (pz->users)
		return DAPL_BAD_STATE(PZ_IN_USE);
	dapl_pz_destroy(&pz->obj);
	return DAT_SUCCESS;
}
