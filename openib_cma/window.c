// SPDX-License-Identifier: BSD-2-Clause
/* Memory windows: type 1 for a protection zone, and type 2 for one connection. */
#include <stdlib.h>

#include "openib_cma/cma.h"

struct cma_window {
	struct dapl_window window;
	struct ibv_mw *verbs; /* NULL once revoked */
	struct ibv_mw_bind_info range;
	struct ibv_mr *region; /* see register_range() */
};

static struct cma_window *to_window(struct dapl_window *window)
{
	return container_of(window, struct cma_window, window);
}

/* rxe checks an access against a window's region and not its range, so make the two the same. */
static bool register_range(struct cma_window *window, struct ibv_pd *pd)
{
	window->region =
		(ibv_reg_mr)(pd, (void *)(uintptr_t)window->range.addr, window->range.length,
			     IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND);
	window->range.mr = window->region;
	return window->region;
}

DAT_RETURN cma_window_create(struct dapl_mr *base, const DAT_LMR_TRIPLET *range,
			     DAT_MEM_PRIV_FLAGS rights, struct dapl_conn *only,
			     struct dapl_window **out)
{
	const struct cma_mr *mr = container_of(base, struct cma_mr, mr);
	const struct cma_device *device = to_hca(base->pd->hca)->device;
	const unsigned int access = cma_access_flags(device, rights);
	struct cma_window *window;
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
		(struct ibv_mw_bind_info){ mr->verbs, range->virtual_address, range->segment_length,
					   access & ~(unsigned int)IBV_ACCESS_LOCAL_WRITE };
	if (!device->rxe || register_range(window, mr->verbs->pd))
		window->verbs = ibv_alloc_mw(mr->verbs->pd, only ? IBV_MW_TYPE_2 : IBV_MW_TYPE_1);
	if (!window->verbs) {
		ret = dapl_exhausted(DAT_RESOURCE_MEMORY_REGION, "allocate a memory window");
		cma_window_destroy(&window->window);
		return ret;
	}
	/* Drivers choose the key of a type 1 window in the same way. */
	window->window.key = ibv_inc_rkey(window->verbs->rkey);
	*out = &window->window;
	return DAT_SUCCESS;
}

/* @wr has its id and its flags. */
int cma_window_bind(struct ibv_qp *qp, struct dapl_window *base, struct ibv_send_wr *wr)
{
	const struct cma_window *window = to_window(base);
	struct ibv_send_wr *bad;

	if (window->verbs->type == IBV_MW_TYPE_1)
		return ibv_bind_mw(
			qp, window->verbs,
			&(struct ibv_mw_bind){ wr->wr_id, wr->send_flags, window->range });
	wr->opcode = IBV_WR_BIND_MW;
	wr->bind_mw.mw = window->verbs;
	wr->bind_mw.rkey = base->key;
	wr->bind_mw.bind_info = window->range;
	return ibv_post_send(qp, wr, &bad);
}

void cma_window_revoke(struct dapl_window *base)
{
	ibv_dealloc_mw(to_window(base)->verbs);
	to_window(base)->verbs = NULL;
}

void cma_window_destroy(struct dapl_window *base)
{
	if (to_window(base)->region)
		ibv_dereg_mr(to_window(base)->region);
	free(to_window(base));
}
