/* SPDX-License-Identifier: BSD-2-Clause */
/* Protection zones, and the local memory regions that are registered in them. */
#ifndef DAPL_LMR_H
#define DAPL_LMR_H

#include "dapl/ia.h"

#define DAPL_REMOTE_STORE (DAT_MEM_PRIV_REMOTE_WRITE_FLAG | DAT_IB_MEM_PRIV_REMOTE_ATOMIC)
#define DAPL_KNOWN_RIGHTS (DAT_MEM_PRIV_ALL_FLAG | DAT_IB_MEM_PRIV_REMOTE_ATOMIC)

/* Guarded by the control lock. */
struct dapl_pz {
	struct dapl_object obj;
	struct dapl_pd *pd;
	unsigned int users;
};

/* Guarded by the control lock. */
struct dapl_lmr {
	struct dapl_object obj;
	struct dapl_region region;
	struct dapl_pz *pz;
	struct dapl_mr *mr;
	DAT_LMR_PARAM param;
	char shared_memory_id[DAT_LMR_COOKIE_SIZE]; /* what param points to */
	struct dapl_list bindings;
};

#define DAPL_LMR_LASTING_SIZE offsetof(struct dapl_lmr, pz)

static inline struct dapl_pz *dapl_pz_get(DAT_PZ_HANDLE handle, const struct dapl_ia *ia)
{
	return dapl_object_get(handle, DAT_HANDLE_TYPE_PZ, ia);
}

static inline struct dapl_lmr *dapl_lmr_get(DAT_LMR_HANDLE handle, const struct dapl_ia *ia)
{
	return dapl_object_get(handle, DAT_HANDLE_TYPE_LMR, ia);
}

void dapl_pz_destroy(struct dapl_object *obj);
/* May drop the control lock. */
void dapl_lmr_destroy(struct dapl_object *obj);

#endif
