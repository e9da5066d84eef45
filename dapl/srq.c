// SPDX-License-Identifier: BSD-2-Clause
/* Shared receive queues: create, query, resize and free. */
#include <stdlib.h>
#include <sys/param.h>

#include "dapl/api.h"
#include "dapl/srq.h"

bool dapl_srq_cannot_wait(struct dapl_srq *srq)
{
	bool marked;

	dapl_lock(&srq->obj.lock);
	marked = srq->armed && srq->low_watermark;
	dapl_unlock(&srq->obj.lock);
	return marked || (srq->backend->capacity && srq->depth > srq->backend->capacity);
}

static void update_watches(const struct dapl_srq *srq)
{
	dapl_list_for_each(node, &srq->obj.ia->objects[DAT_HANDLE_TYPE_EP]) {
		struct dapl_ep *ep = container_of(node, struct dapl_ep, obj.link);

		if (ep->wq[DAPL_RECEIVES].srq == srq)
			dapl_ep_watch_receives(ep);
	}
}

static void report_low(struct dapl_job *job)
{
	struct dapl_srq *srq = container_of(job, struct dapl_srq, low_job);

	/* DAT gives it no number of its own. dapl 2.1 uses this one for every event of an SRQ. */
	dapl_ia_raise(srq->obj.ia, DAT_ASYNC_ERROR_EP_BROKEN, srq, DAT_SRQ_LOW_WATERMARK_EVENT);
	update_watches(srq);
}

static bool attr_fits(const DAT_SRQ_ATTR *attr, const DAT_IA_ATTR *max)
{
	return attr && attr->max_recv_dtos > 0 && attr->max_recv_dtos <= max->max_recv_per_srq &&
	       attr->max_recv_iov >= 0 && attr->max_recv_iov <= max->max_iov_segments_per_dto &&
	       attr->low_watermark >= 0 && attr->low_watermark <= attr->max_recv_dtos;
}

static void srq_free(struct dapl_srq *srq)
{
	free(srq->buffers);
	free(srq->iov);
	dapl_object_free(&srq->obj, DAT_HANDLE_TYPE_SRQ);
}

static DAT_RETURN srq_new(struct dapl_pz *pz, const DAT_SRQ_ATTR *attr, DAT_SRQ_HANDLE *handle)
{
	struct dapl_srq *srq = dapl_object_alloc(DAT_HANDLE_TYPE_SRQ, sizeof(*srq));
	struct dapl_ia *ia = pz->obj.ia;
	DAT_RETURN ret;

	if (!srq)
		return dapl_no_memory("create an SRQ");
	srq->shortcut = dapl_no_shortcut;
	srq->depth = (uint32_t)attr->max_recv_dtos;
	srq->max_segments = (uint32_t)MAX(attr->max_recv_iov, 1);
	/* A new SRQ is empty, so this mark waits for the first buffer to be taken. */
	srq->low_watermark = (uint32_t)attr->low_watermark;
	srq->armed = true;
	srq->pz = pz;
	srq->low_job = (struct dapl_job){ .control = ia->control, .run = report_low };

	if (dapl_srq_grow(srq, srq->depth))
		ret = ia->hca->ops->srq_create(pz->pd, srq->depth, srq->max_segments,
					       &srq->backend);
	else
		ret = dapl_no_memory("create an SRQ");
	if (ret) {
		srq_free(srq);
		return ret;
	}
	srq->backend->owner = srq;
	pz->users++;
	dapl_object_publish(&srq->obj, DAT_HANDLE_TYPE_SRQ, ia);
	*handle = srq;
	return DAT_SUCCESS;
}

DAT_RETURN dapl_srq_create(DAT_IA_HANDLE ia_handle, DAT_PZ_HANDLE pz_handle, DAT_SRQ_ATTR *attr,
			   DAT_SRQ_HANDLE *handle)
{
	DAPL_GUARD(guard);
	const struct dapl_ia *ia = dapl_enter(&guard, ia_handle, DAT_HANDLE_TYPE_IA);
	struct dapl_pz *pz;

	if (!ia)
		return DAPL_BAD_HANDLE(IA);
	pz = dapl_pz_get(pz_handle, ia);
	if (!pz)
		return DAPL_BAD_HANDLE(PZ);
	if (!ia->hca->attr.max_srqs)
		return DAPL_UNSUPPORTED;
	if (!attr_fits(attr, &ia->hca->attr))
		return DAPL_BAD_ARG(3);
	if (!handle)
		return DAPL_BAD_ARG(4);
	return ia->failed ? DAPL_DEVICE_GONE : srq_new(pz, attr, handle);
}

void dapl_srq_destroy(struct dapl_object *obj)
{
	struct dapl_srq *srq = container_of(obj, struct dapl_srq, obj);

	dapl_object_retire(obj);
	__atomic_store_n(&srq->backend->owner, NULL, __ATOMIC_RELAXED);
	obj->ia->hca->ops->srq_destroy(srq->backend);
	dapl_job_cancel(&srq->low_job);
	srq->pz->users--;
	srq_free(srq);
}

DAT_RETURN dapl_srq_free(DAT_SRQ_HANDLE handle)
{
	DAPL_GUARD(guard);
	struct dapl_srq *srq = dapl_enter(&guard, handle, DAT_HANDLE_TYPE_SRQ);

	if (!srq)
		return dapl_object_disown(handle, DAT_HANDLE_TYPE_SRQ, DAPL_BAD_HANDLE(SRQ));
	if (srq->users)
		return DAPL_BAD_STATE(SRQ_IN_USE);
	dapl_srq_destroy(&srq->obj);
	return DAT_SUCCESS;
}

/* Only its completion shows that a device has taken a buffer. */
static void collect_completions(const struct dapl_srq *srq)
{
	const struct dapl_evd *last = NULL;

	dapl_list_for_each(node, &srq->obj.ia->objects[DAT_HANDLE_TYPE_EP]) {
		const struct dapl_ep *ep = container_of(node, struct dapl_ep, obj.link);
		const struct dapl_wq *wq = &ep->wq[DAPL_RECEIVES];

		if (wq->srq == srq && ep->conn && wq->evd != last) {
			dapl_evd_collect(wq->evd);
			last = wq->evd;
		}
	}
}

DAT_RETURN dapl_srq_query(DAT_SRQ_HANDLE handle, DAT_SRQ_PARAM_MASK mask, DAT_SRQ_PARAM *param)
{
	DAPL_GUARD(guard);
	struct dapl_srq *srq = dapl_enter(&guard, handle, DAT_HANDLE_TYPE_SRQ);
	DAT_IA_HANDLE ia;

	if (!srq)
		return DAPL_BAD_HANDLE(SRQ);
	if (!param)
		return mask ? DAPL_BAD_ARG(3) : DAT_SUCCESS;
	collect_completions(srq);
	ia = dapl_ia_handle(srq->obj.ia);
	dapl_lock(&srq->obj.lock);
	*param = (DAT_SRQ_PARAM){
		.ia_handle = ia,
		.srq_state = srq->failed || srq->obj.ia->failed ? DAT_SRQ_STATE_ERROR :
								  DAT_SRQ_STATE_OPERATIONAL,
		.pz_handle = srq->pz,
		.max_recv_dtos = (DAT_COUNT)srq->depth,
		.max_recv_iov = (DAT_COUNT)srq->max_segments,
		.low_watermark = (DAT_COUNT)srq->low_watermark,
		.available_dto_count = (DAT_COUNT)srq->available,
		.outstanding_dto_count = (DAT_COUNT)(srq->available + dapl_load(&srq->taken)),
	};
	dapl_unlock(&srq->obj.lock);
	return DAT_SUCCESS;
}

/* What the device's queue has no room for waits in the backlog, so the device need not resize. */
DAT_RETURN dapl_srq_resize(DAT_SRQ_HANDLE handle, DAT_COUNT depth)
{
	DAPL_GUARD(guard);
	struct dapl_srq *srq = dapl_enter(&guard, handle, DAT_HANDLE_TYPE_SRQ);
	DAT_RETURN ret = DAT_SUCCESS;

	if (!srq)
		return DAPL_BAD_HANDLE(SRQ);
	if (depth < 1 || depth > srq->obj.ia->hca->attr.max_recv_per_srq)
		return DAPL_BAD_ARG(2);
	dapl_lock(&srq->obj.lock);
	if ((uint32_t)depth < MAX(srq->available + dapl_load(&srq->taken), srq->low_watermark))
		ret = DAPL_BAD_STATE(SRQ_IN_USE);
	else if (!dapl_srq_grow(srq, (uint32_t)depth))
		ret = dapl_no_memory("resize an SRQ");
	else
		srq->depth = (uint32_t)depth;
	dapl_unlock(&srq->obj.lock);
	update_watches(srq);
	return ret;
}

DAT_RETURN dapl_srq_set_lw(DAT_SRQ_HANDLE handle, DAT_COUNT mark)
{
	DAPL_GUARD(guard);
	struct dapl_srq *srq = dapl_enter(&guard, handle, DAT_HANDLE_TYPE_SRQ);
	bool low;

	if (!srq)
		return DAPL_BAD_HANDLE(SRQ);
	if (mark < 0 || (uint32_t)mark > srq->depth)
		return DAPL_BAD_ARG(2);
	collect_completions(srq);
	dapl_lock(&srq->obj.lock);
	srq->low_watermark = (uint32_t)mark;
	low = srq->available < srq->low_watermark;
	srq->armed = !low;
	dapl_unlock(&srq->obj.lock);
	if (low)
		report_low(&srq->low_job);
	else
		update_watches(srq);
	return DAT_SUCCESS;
}
