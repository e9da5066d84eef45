// SPDX-License-Identifier: BSD-2-Clause
/* Remote memory regions: create, bind, query and free, and the posts that name them. */
#include <stdlib.h>

#include "dapl/api.h"
#include "dapl/post.h"
#include "dapl/rmr.h"
#include "dat/calls.h"

static DAT_RETURN rmr_new(DAT_PZ_HANDLE pz_handle, DAT_RMR_SCOPE scope, DAT_RMR_HANDLE *handle)
{
	DAPL_GUARD(guard);
	struct dapl_pz *pz = dapl_enter(&guard, pz_handle, DAT_HANDLE_TYPE_PZ);
	struct dapl_rmr *rmr;
	struct dapl_ia *ia;

	/* A close lets other calls in after it has destroyed the RMRs, and before the PZs. */
	if (!pz || !dapl_ia_is_open(pz->obj.ia))
		return DAPL_BAD_HANDLE(PZ);
	ia = pz->obj.ia;
	if (!(scope == DAT_RMR_SCOPE_EP ? ia->hca->ep_windows : ia->hca->pz_windows))
		return DAPL_UNSUPPORTED;
	if (!handle)
		return DAPL_BAD_ARG(2);
	if (ia->failed)
		return DAPL_DEVICE_GONE;
	rmr = dapl_object_alloc(DAT_HANDLE_TYPE_RMR, sizeof(*rmr));
	if (!rmr)
		return dapl_no_memory("create an RMR");
	rmr->pz = pz;
	rmr->scope = scope;
	pz->users++;
	dapl_object_publish(&rmr->obj, DAT_HANDLE_TYPE_RMR, ia);
	*handle = rmr;
	return DAT_SUCCESS;
}

DAT_RETURN dapl_rmr_create(DAT_PZ_HANDLE pz, DAT_RMR_HANDLE *handle)
{
	return rmr_new(pz, DAT_RMR_SCOPE_PZ, handle);
}

DAT_RETURN dapl_rmr_create_for_ep(DAT_PZ_HANDLE pz, DAT_RMR_HANDLE *handle)
{
	return rmr_new(pz, DAT_RMR_SCOPE_EP, handle);
}

void dapl_rmr_destroy(struct dapl_object *obj)
{
	struct dapl_rmr *rmr = container_of(obj, struct dapl_rmr, obj);

	dapl_object_retire(obj);
	dapl_rmr_unbind(rmr);
	rmr->pz->users--;
	dapl_object_free(obj, DAT_HANDLE_TYPE_RMR);
}

DAT_RETURN dapl_rmr_free(DAT_RMR_HANDLE handle)
{
	DAPL_GUARD(guard);
	struct dapl_rmr *rmr = dapl_enter(&guard, handle, DAT_HANDLE_TYPE_RMR);

	if (!rmr)
		return dapl_object_disown(handle, DAT_HANDLE_TYPE_RMR, DAPL_BAD_HANDLE(RMR));
	dapl_rmr_destroy(&rmr->obj);
	return DAT_SUCCESS;
}

DAT_RETURN dapl_rmr_query(DAT_RMR_HANDLE handle, DAT_RMR_PARAM_MASK mask, DAT_RMR_PARAM *param)
{
	DAPL_GUARD(guard);
	const struct dapl_rmr *rmr = dapl_enter(&guard, handle, DAT_HANDLE_TYPE_RMR);
	const struct dapl_binding *binding;

	if (!rmr)
		return DAPL_BAD_HANDLE(RMR);
	if (!param)
		return mask ? DAPL_BAD_ARG(3) : DAT_SUCCESS;
	*param = (DAT_RMR_PARAM){ .ia_handle = dapl_ia_handle(rmr->obj.ia),
				  .pz_handle = rmr->pz,
				  .rmr_scope = rmr->scope,
				  .va_type = DAT_VA_TYPE_VA };
	binding = dapl_rmr_bound(rmr);
	if (binding) {
		param->lmr_triplet = binding->range;
		param->mem_priv = binding->rights;
		param->rmr_context = binding->window->key;
	}
	return DAT_SUCCESS;
}

static DAT_RETURN check_range(const struct dapl_rmr *rmr, const struct dapl_binding *model)
{
	const struct dapl_region *region;

	if (!model->lmr)
		return DAPL_BAD_HANDLE(LMR);
	region = &model->lmr->region;
	if (region->pz != rmr->pz)
		return DAPL_ERROR(DAT_PROTECTION_VIOLATION, DAT_NO_SUBTYPE);
	if (!dapl_range_holds(region->start, region->length, model->range.virtual_address,
			      model->range.segment_length))
		return DAPL_BAD_ARG(3);
	if ((model->rights & DAPL_REMOTE_STORE) &&
	    !(region->rights & DAT_MEM_PRIV_LOCAL_WRITE_FLAG))
		return DAPL_ERROR(DAT_PRIVILEGES_VIOLATION, DAT_PRIVILEGES_WRITE);
	if ((model->rights & DAT_MEM_PRIV_REMOTE_READ_FLAG) &&
	    !(region->rights & DAT_MEM_PRIV_LOCAL_READ_FLAG))
		return DAPL_ERROR(DAT_PRIVILEGES_VIOLATION, DAT_PRIVILEGES_READ);
	return DAT_SUCCESS;
}

static DAT_RETURN open_window(struct dapl_binding *binding, struct dapl_rmr *rmr,
			      struct dapl_ep *ep)
{
	const bool for_ep = rmr->scope == DAT_RMR_SCOPE_EP;
	const DAT_RETURN ret = binding->ia->hca->ops->window_create(
		binding->lmr->mr, &binding->range, binding->rights, for_ep ? ep->qp : NULL,
		&binding->window);

	if (ret)
		return ret;
	dapl_list_add(&binding->lmr->bindings, &binding->lmr_link);
	binding->rmr = rmr;
	dapl_lock(&binding->ia->bindings_lock);
	if (for_ep)
		dapl_list_add(&ep->bindings, &binding->ep_link);
	dapl_unlock(&binding->ia->bindings_lock);
	return DAT_SUCCESS;
}

/* An unbind has no window, and nor has a bind that is flushed at once. */
static DAT_RETURN post_bind(struct dapl_rmr *rmr, const struct dapl_binding *model,
			    struct dapl_ep *ep, struct dapl_post *post)
{
	struct dapl_binding *binding = malloc(sizeof(*binding));
	DAT_RETURN ret = DAT_SUCCESS;

	if (!binding)
		return dapl_no_memory("bind an RMR");
	*binding = *model;
	binding->pending = ep->wq[DAPL_REQUESTS].evd;
	if (model->range.segment_length && ep->qp)
		ret = open_window(binding, rmr, ep);
	post->binding = binding;
	post->request.window = binding->window;
	if (!ret)
		ret = dapl_post_controlled(ep, post);
	if (ret) {
		binding->rmr = NULL;
		dapl_binding_destroy(binding);
		return ret;
	}
	dapl_rmr_unbind(rmr);
	if (binding->rmr)
		rmr->binding = binding;
	else
		dapl_list_add(&binding->ia->orphans, &binding->orphan_link);
	return DAT_SUCCESS;
}

/* No other thread may dequeue the completion before the old context has ended. */
static DAT_RETURN rebind(struct dapl_rmr *rmr, const struct dapl_binding *model, struct dapl_ep *ep,
			 struct dapl_post *post)
{
	struct dapl_wq *wq = &ep->wq[DAPL_REQUESTS];
	DAT_RETURN ret;

	if (!rmr->binding || !ep->qp)
		return post_bind(rmr, model, ep, post);
	dapl_evd_collect(wq->evd);
	dapl_wq_defer(wq, true);
	ret = post_bind(rmr, model, ep, post);
	dapl_wq_defer(wq, false);
	return ret;
}

static struct dapl_lmr *lmr_of_context(struct dapl_ia *ia, DAT_LMR_CONTEXT context)
{
	struct dapl_region *region = dapl_region_find(&ia->regions, context);

	return region ? container_of(region, struct dapl_lmr, region) : NULL;
}

DAT_RETURN dapl_rmr_bind(DAT_RMR_HANDLE handle, DAT_LMR_HANDLE lmr, const DAT_LMR_TRIPLET *range,
			 DAT_MEM_PRIV_FLAGS rights, DAT_VA_TYPE va_type, DAT_EP_HANDLE ep_handle,
			 DAT_RMR_COOKIE cookie, DAT_COMPLETION_FLAGS flags,
			 DAT_RMR_CONTEXT *context)
{
	DAPL_GUARD(guard);
	struct dapl_post post = dapl_post_local(DAPL_OP_BIND, 0, NULL, cookie, flags, 8);
	struct dapl_binding model = { .handle = handle, .rights = rights };
	struct dapl_rmr *rmr = dapl_enter(&guard, handle, DAT_HANDLE_TYPE_RMR);
	struct dapl_ep *ep;
	DAT_RETURN ret;

	if (!rmr)
		return DAPL_BAD_HANDLE(RMR);
	if (!range)
		return DAPL_BAD_ARG(3);
	if (rights & ~DAPL_KNOWN_RIGHTS)
		return DAPL_BAD_ARG(4);
	if (va_type != DAT_VA_TYPE_VA && va_type != DAT_VA_TYPE_FIND_LMR)
		return va_type == DAT_VA_TYPE_ZB ? DAPL_UNSUPPORTED : DAPL_BAD_ARG(5);
	model.ia = rmr->obj.ia;
	model.reap = (struct dapl_job){ .control = model.ia->control, .run = dapl_binding_reap };
	ep = dapl_ep_get(ep_handle, model.ia);
	if (!ep)
		return DAPL_BAD_HANDLE(EP);
	if (range->segment_length) {
		if (va_type == DAT_VA_TYPE_FIND_LMR) {
			lmr = lmr_of_context(model.ia, range->lmr_context);
			if (!lmr)
				return DAPL_BAD_ARG(3);
		}
		model.lmr = dapl_lmr_get(lmr, model.ia);
		model.range = *range;
		ret = check_range(rmr, &model);
		if (ret)
			return ret;
		if (!context)
			return DAPL_BAD_ARG(9);
		model.range.lmr_context = model.lmr->param.lmr_context;
	}
	if (ep->pz != rmr->pz)
		return DAPL_ERROR(DAT_PROTECTION_VIOLATION, DAT_NO_SUBTYPE);
	ret = dapl_ep_allows(ep, DAPL_EP_REQUEST);
	if (!ret)
		ret = rebind(rmr, &model, ep, &post);
	if (!ret && context)
		*context = rmr->binding ? rmr->binding->window->key : 0;
	return ret;
}

DAT_RETURN dapl_ep_post_send_with_invalidate(DAT_EP_HANDLE handle, DAT_COUNT segments,
					     DAT_LMR_TRIPLET *iov, DAT_DTO_COOKIE cookie,
					     DAT_COMPLETION_FLAGS flags, DAT_BOOLEAN invalidate,
					     DAT_RMR_CONTEXT context)
{
	struct dapl_post post = dapl_post_local(DAPL_OP_SEND, segments, iov, cookie, flags, 5);

	post.request.invalidate = invalidate != DAT_FALSE;
	post.request.remote_key = context;
	return dapl_post(handle, &post);
}

static DAT_RETURN sink_within(const DAT_LMR_TRIPLET *sink, uint64_t start, uint64_t length,
			      DAT_MEM_PRIV_FLAGS rights)
{
	if (!dapl_range_holds(start, length, sink->virtual_address, sink->segment_length))
		return DAPL_BAD_ARG(2);
	if (!(rights & DAT_MEM_PRIV_REMOTE_WRITE_FLAG))
		return DAPL_ERROR(DAT_PRIVILEGES_VIOLATION, DAT_PRIVILEGES_WRITE);
	return DAT_SUCCESS;
}

static DAT_RETURN sink_in_lmr(DAT_LMR_TRIPLET *sink, const struct dapl_lmr *lmr)
{
	sink->lmr_context = lmr->param.lmr_context;
	return sink_within(sink, lmr->region.start, lmr->region.length, lmr->region.rights);
}

/* Verbs reads into a local key, so find the LMR behind an RMR's context, or behind its own. */
static DAT_RETURN resolve_sink(struct dapl_ia *ia, DAT_RMR_CONTEXT context, DAT_LMR_TRIPLET *sink)
{
	const struct dapl_region *region = dapl_region_find(&ia->regions, context);

	/* Most devices give an LMR the same number for both keys, which spares the search. */
	if (region && container_of(region, struct dapl_lmr, region)->param.rmr_context == context)
		return sink_in_lmr(sink, container_of(region, struct dapl_lmr, region));
	dapl_list_for_each(node, &ia->objects[DAT_HANDLE_TYPE_RMR]) {
		const struct dapl_rmr *rmr = container_of(node, struct dapl_rmr, obj.link);
		const struct dapl_binding *binding = rmr->binding;

		if (binding && binding->window->key == context && dapl_rmr_bound(rmr)) {
			sink->lmr_context = binding->range.lmr_context;
			return sink_within(sink, binding->range.virtual_address,
					   binding->range.segment_length, binding->rights);
		}
	}
	dapl_list_for_each(node, &ia->objects[DAT_HANDLE_TYPE_LMR]) {
		const struct dapl_lmr *lmr = container_of(node, struct dapl_lmr, obj.link);

		if (lmr->param.rmr_context == context)
			return sink_in_lmr(sink, lmr);
	}
	return DAPL_BAD_ARG(2);
}

DAT_RETURN dapl_ep_post_rdma_read_to_rmr(DAT_EP_HANDLE handle, const DAT_RMR_TRIPLET *local,
					 DAT_DTO_COOKIE cookie, const DAT_RMR_TRIPLET *remote,
					 DAT_COMPLETION_FLAGS flags)
{
	DAPL_GUARD(guard);
	DAT_LMR_TRIPLET sink = { 0 };
	struct dapl_post post = dapl_post_local(DAPL_OP_READ, 1, &sink, cookie, flags, 5);
	struct dapl_ep *ep = dapl_enter(&guard, handle, DAT_HANDLE_TYPE_EP);
	DAT_RETURN ret = DAT_SUCCESS;

	if (!ep)
		return DAPL_BAD_HANDLE(EP);
	if (!local)
		return DAPL_BAD_ARG(2);
	sink.virtual_address = local->virtual_address;
	sink.segment_length = local->segment_length;
	if (sink.segment_length)
		ret = resolve_sink(ep->obj.ia, local->rmr_context, &sink);
	dapl_post_set_remote(&post, remote);
	return ret ? ret : dapl_post_controlled(ep, &post);
}
