// SPDX-License-Identifier: BSD-2-Clause
/* Memory windows: type 1 for a protection zone, and type 2 for one connection. */
#include <stdlib.h>

#include "verbs/verbs.h"

struct verbs_window {
	struct dapl_window window;
	struct ibv_mw *ibv; /* NULL once revoked */
	struct ibv_mw_bind_info range;
	struct ibv_mr *region; /* see register_range() */
};

static struct verbs_window *to_window(struct dapl_window *window)
{
	return container_of(window, struct verbs_window, window);
}

static bool window_works(struct ibv_pd *pd, enum ibv_mw_type type)
{
	struct ibv_mw *window = ibv_alloc_mw(pd, type);

	if (window)
		ibv_dealloc_mw(window);
	return window;
}

/* Drivers report windows that they cannot allocate, and a limit of 0 for some that they can. */
int verbs_probe_windows(struct verbs_device *device)
{
	const unsigned int type_2 = IBV_DEVICE_MEM_WINDOW_TYPE_2A | IBV_DEVICE_MEM_WINDOW_TYPE_2B;
	const unsigned int flags = device->attr.device_cap_flags;
	struct ibv_pd *pd;
	int error;

	if (!(flags & (IBV_DEVICE_MEM_WINDOW | type_2)))
		return 0;
	pd = ibv_alloc_pd(device->context);
	if (!pd)
		return -1;
	errno = 0;
	device->pz_windows = (flags & IBV_DEVICE_MEM_WINDOW) && window_works(pd, IBV_MW_TYPE_1);
	device->ep_windows = errno != ENOMEM && (flags & type_2) &&
			     !(device->quirks & QUIRK_NO_INVALIDATE) &&
			     window_works(pd, IBV_MW_TYPE_2);
	/* A want of memory says nothing of what the device can do. */
	error = errno == ENOMEM ? ENOMEM : 0;
	ibv_dealloc_pd(pd);
	errno = error;
	return error ? -1 : 0;
}

/* Where only a window's region is checked, and not its range, make the two the same. */
static bool register_range(struct verbs_window *window, struct ibv_pd *pd)
{
	window->region =
		(ibv_reg_mr)(pd, (void *)(uintptr_t)window->range.addr, window->range.length,
			     IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND);
	window->range.mr = window->region;
	return window->region;
}

DAT_RETURN verbs_window_create(struct dapl_mr *base, const DAT_LMR_TRIPLET *range,
			       DAT_MEM_PRIV_FLAGS rights, struct dapl_qp *only,
			       struct dapl_window **out)
{
	const struct verbs_mr *mr = container_of(base, struct verbs_mr, mr);
	const struct verbs_device *device = to_hca(base->pd->hca)->device;
	const unsigned int access = verbs_access_flags(device, rights);
	struct verbs_window *window;
	DAT_RETURN ret;

	if (!mr->takes_windows) {
		dapl_error(
			"cannot bind an RMR to memory that is mapped read-only: use the LMR's own context");
		return DAPL_ERROR(DAT_PRIVILEGES_VIOLATION, DAT_PRIVILEGES_WRITE);
	}
	window = calloc(1, sizeof(*window));
	if (!window)
		return dapl_no_memory("bind an RMR");
	window->range =
		(struct ibv_mw_bind_info){ mr->ibv, range->virtual_address, range->segment_length,
					   access & ~(unsigned int)IBV_ACCESS_LOCAL_WRITE };
	if (!(device->quirks & QUIRK_UNCHECKED_WINDOWS) || register_range(window, mr->ibv->pd))
		window->ibv = ibv_alloc_mw(mr->ibv->pd, only ? IBV_MW_TYPE_2 : IBV_MW_TYPE_1);
	if (!window->ibv) {
		ret = dapl_exhausted(DAT_RESOURCE_MEMORY_REGION, "allocate a memory window");
		verbs_window_destroy(&window->window);
		return ret;
	}
	/* Drivers choose the key of a type 1 window in the same way. */
	window->window.key = ibv_inc_rkey(window->ibv->rkey);
	*out = &window->window;
	return DAT_SUCCESS;
}

/* @wr has its id and its flags. */
int verbs_window_bind(struct ibv_qp *qp, struct dapl_window *base, struct ibv_send_wr *wr)
{
	const struct verbs_window *window = to_window(base);
	struct ibv_send_wr *bad;

	if (window->ibv->type == IBV_MW_TYPE_1)
		return ibv_bind_mw(
			qp, window->ibv,
			&(struct ibv_mw_bind){ wr->wr_id, wr->send_flags, window->range });
	wr->opcode = IBV_WR_BIND_MW;
	wr->bind_mw.mw = window->ibv;
	wr->bind_mw.rkey = base->key;
	wr->bind_mw.bind_info = window->range;
	return ibv_post_send(qp, wr, &bad);
}

void verbs_window_revoke(struct dapl_window *base)
{
	ibv_dealloc_mw(to_window(base)->ibv);
	to_window(base)->ibv = NULL;
}

void verbs_window_destroy(struct dapl_window *base)
{
	if (to_window(base)->region)
		ibv_dereg_mr(to_window(base)->region);
	free(to_window(base));
}
