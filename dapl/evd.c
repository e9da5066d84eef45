// SPDX-License-Identifier: BSD-2-Clause
/* Event dispatchers: create, change, query and free. */
#include <stdlib.h>
#include <sys/param.h>

#include "dapl/api.h"
#include "dapl/cno.h"
#include "dapl/sp.h"

enum {
	KNOWN_FLAGS = DAT_EVD_DEFAULT_FLAG | DAT_EVD_SOFTWARE_FLAG | DAT_IB_EVD_EXTENSION_FLAG,
	COMPLETION_FLAGS = DAT_EVD_DTO_FLAG | DAT_EVD_RMR_BIND_FLAG,
};

struct dapl_evd *dapl_evd_get(DAT_EVD_HANDLE handle, const struct dapl_ia *ia, DAT_EVD_FLAGS flags)
{
	struct dapl_evd *evd = dapl_object_get(handle, DAT_HANDLE_TYPE_EVD, ia);

	return evd && (evd->flags & flags) ? evd : NULL;
}

static void report_overflow(struct dapl_job *job)
{
	struct dapl_evd *evd = container_of(job, struct dapl_evd, overflow_job);

	dapl_log(DAPL_LOG_EVD, "EVD %p holds more than its %d events", (void *)evd, evd->length);
	if (evd != dapl_evd_ref_handle(evd->obj.ia->async_evd))
		dapl_ia_raise(evd->obj.ia, DAT_ASYNC_ERROR_EVD_OVERFLOW, evd,
			      DAT_EVD_OVERFLOW_ERROR);
}

DAT_RETURN dapl_evd_watch(struct dapl_evd *evd)
{
	DAT_RETURN ret = DAT_SUCCESS;

	dapl_evd_lock(evd);
	if (evd->cq && !evd->watchers)
		ret = evd->obj.ia->hca->ops->cq_watch(evd->cq, true);
	if (!ret)
		evd->watchers++;
	dapl_evd_unlock(evd);
	return ret;
}

void dapl_evd_unwatch(struct dapl_evd *evd)
{
	dapl_evd_lock(evd);
	if (!--evd->watchers && evd->cq)
		evd->obj.ia->hca->ops->cq_watch(evd->cq, false);
	dapl_evd_unlock(evd);
}

static void set_cno(struct dapl_evd *evd, struct dapl_cno *cno)
{
	struct dapl_cno *old = evd->cno;

	dapl_evd_lock(evd);
	evd->cno = cno;
	evd->news = false;
	dapl_evd_set_pending(evd, DAPL_EVD_CNO, cno);
	dapl_unlock(&evd->obj.lock);
	if (cno)
		cno->evds++;
	if (old)
		dapl_cno_detach(old, evd);
}

/* Nobody need poll an EVD that has a CNO, so the event thread does. */
static DAT_RETURN change_cno(struct dapl_evd *evd, struct dapl_cno *cno)
{
	const struct dapl_cno *old = evd->cno;
	DAT_RETURN ret = DAT_SUCCESS;

	if (cno == old)
		return DAT_SUCCESS;
	set_cno(evd, cno);
	if (!cno)
		dapl_evd_unwatch(evd);
	else if (!old)
		ret = dapl_evd_watch(evd);
	if (ret)
		set_cno(evd, NULL);
	return ret;
}

DAT_RETURN dapl_evd_new(struct dapl_ia *ia, DAT_COUNT length, DAT_EVD_FLAGS flags,
			struct dapl_evd **out)
{
	struct dapl_evd *evd = dapl_object_alloc(DAT_HANDLE_TYPE_EVD, sizeof(*evd));
	DAT_RETURN ret;

	if (!evd)
		return dapl_no_memory("create an EVD");
	evd->flags = flags;
	evd->length = length;
	evd->enabled = true;
	evd->waitable = true;
	evd->overflow_job = (struct dapl_job){ .control = ia->control, .run = report_overflow };
	dapl_list_init(&evd->stalled);

	if (!dapl_evd_reserve(evd, length)) {
		ret = dapl_no_memory("create an EVD");
		goto free_evd;
	}
	if (flags & COMPLETION_FLAGS) {
		ret = ia->hca->ops->cq_create(ia->hca, (uint32_t)length, &evd->cq);
		if (ret)
			goto free_events;
		evd->cq->evd = evd;
	}
	evd->detour = (struct dapl_cq){ .dequeue = dapl_evd_dequeue_slowly, .evd = evd };
	dapl_evd_set_pending(evd, DAPL_EVD_NO_CQ, !evd->cq);
	dapl_object_publish(&evd->obj, DAT_HANDLE_TYPE_EVD, ia);
	*out = evd;
	return DAT_SUCCESS;

free_events:
	free(evd->events);
free_evd:
	dapl_object_free(&evd->obj, DAT_HANDLE_TYPE_EVD);
	return ret;
}

DAT_RETURN dapl_evd_create(DAT_IA_HANDLE ia_handle, DAT_COUNT length, DAT_CNO_HANDLE cno_handle,
			   DAT_EVD_FLAGS flags, DAT_EVD_HANDLE *handle)
{
	DAPL_GUARD(guard);
	struct dapl_ia *ia = dapl_enter(&guard, ia_handle, DAT_HANDLE_TYPE_IA);
	struct dapl_evd *evd;
	struct dapl_cno *cno;
	DAT_RETURN ret;

	if (!ia)
		return DAPL_BAD_HANDLE(IA);
	if (length < 1 || length > DAPL_MAX_EVD_LENGTH)
		return DAPL_BAD_ARG(2);
	cno = dapl_cno_get(cno_handle, ia);
	if (cno_handle && !cno)
		return DAPL_BAD_HANDLE(CNO);
	if (!flags || (flags & ~KNOWN_FLAGS))
		return DAPL_BAD_ARG(4);
	if (!handle)
		return DAPL_BAD_ARG(5);
	if (ia->failed)
		return DAPL_DEVICE_GONE;

	ret = dapl_evd_new(ia, length, flags, &evd);
	if (ret)
		return ret;
	ret = change_cno(evd, cno);
	if (ret) {
		dapl_evd_destroy(&evd->obj);
		return ret;
	}
	if ((flags & DAT_EVD_ASYNC_FLAG) && !dapl_evd_ref_handle(ia->async_evd))
		ia->async_evd = dapl_evd_ref(evd, flags, NULL);
	*handle = evd;
	return DAT_SUCCESS;
}

/* The waiter finds the handle stale, and leaves. It needs no other lock to do so. */
static void expel_waiter(struct dapl_evd *evd)
{
	dapl_evd_lock(evd);
	while (dapl_evd_has_waiter(evd)) {
		const unsigned int pending_work = dapl_load(&evd->pending_work);

		dapl_evd_wake(evd);
		dapl_unlock(&evd->obj.lock);
		dapl_futex_wait(&evd->pending_work, pending_work, DAPL_NEVER);
		dapl_evd_lock(evd);
	}
	dapl_unlock(&evd->obj.lock);
}

void dapl_evd_destroy(struct dapl_object *obj)
{
	struct dapl_evd *evd = container_of(obj, struct dapl_evd, obj);

	change_cno(evd, NULL);
	dapl_object_retire(obj);
	expel_waiter(evd);
	dapl_job_cancel(&evd->overflow_job);
	for (const struct dapl_event *event = evd->next; event < evd->end; event++) {
		if (event->marks & DAPL_EVENT_REQUEST)
			dapl_cr_unseen(event->data.cr_arrival_event_data.cr_handle, evd);
		free(dapl_event_extension(event->number, &event->data));
	}
	if (evd->cq) {
		evd->cq->evd = NULL;
		obj->ia->hca->ops->cq_destroy(evd->cq);
	}
	free(evd->events);
	dapl_object_free(obj, DAT_HANDLE_TYPE_EVD);
}

DAT_RETURN dapl_evd_free(DAT_EVD_HANDLE handle)
{
	DAPL_GUARD(guard);
	struct dapl_evd *evd = dapl_enter(&guard, handle, DAT_HANDLE_TYPE_EVD);
	bool in_use;

	if (!evd)
		return dapl_object_disown(handle, DAT_HANDLE_TYPE_EVD, DAPL_BAD_EVD);
	if (evd->ours)
		return DAPL_BAD_STATE(EVD_ASYNC);
	dapl_evd_lock(evd);
	in_use = evd->users;
	dapl_unlock(&evd->obj.lock);
	if (in_use)
		return DAPL_BAD_STATE(EVD_IN_USE);
	dapl_evd_destroy(&evd->obj);
	return DAT_SUCCESS;
}

DAT_RETURN dapl_evd_query(DAT_EVD_HANDLE handle, DAT_EVD_PARAM_MASK mask, DAT_EVD_PARAM *param)
{
	DAPL_GUARD(guard);
	const struct dapl_evd *evd = dapl_enter(&guard, handle, DAT_HANDLE_TYPE_EVD);

	if (!evd)
		return DAPL_BAD_EVD;
	if (!param)
		return mask ? DAPL_BAD_ARG(3) : DAT_SUCCESS;
	*param = (DAT_EVD_PARAM){
		.ia_handle = dapl_ia_handle(evd->obj.ia),
		.evd_qlen = evd->length,
		.evd_state = (evd->enabled ? DAT_EVD_STATE_ENABLED : DAT_EVD_STATE_DISABLED) |
			     (evd->waitable ? DAT_EVD_STATE_WAITABLE : DAT_EVD_STATE_UNWAITABLE),
		.cno_handle = evd->cno,
		.evd_flags = evd->flags,
	};
	return DAT_SUCCESS;
}

DAT_RETURN dapl_evd_modify_cno(DAT_EVD_HANDLE handle, DAT_CNO_HANDLE cno_handle)
{
	DAPL_GUARD(guard);
	struct dapl_evd *evd = dapl_enter(&guard, handle, DAT_HANDLE_TYPE_EVD);
	struct dapl_cno *cno;

	if (!evd)
		return DAPL_BAD_EVD;
	cno = dapl_cno_get(cno_handle, evd->obj.ia);
	if (cno_handle && !cno)
		return DAPL_BAD_HANDLE(CNO);
	return change_cno(evd, cno);
}

static DAT_RETURN set_state(DAT_EVD_HANDLE handle, DAT_EVD_STATE state)
{
	DAPL_GUARD(guard);
	struct dapl_evd *evd = dapl_enter(&guard, handle, DAT_HANDLE_TYPE_EVD);

	if (!evd)
		return DAPL_BAD_EVD;
	dapl_evd_lock(evd);
	if (state == DAT_EVD_STATE_ENABLED || state == DAT_EVD_STATE_DISABLED)
		evd->enabled = state == DAT_EVD_STATE_ENABLED;
	else
		evd->waitable = state == DAT_EVD_STATE_WAITABLE;
	if (!evd->waitable && dapl_evd_has_waiter(evd)) {
		evd->evicted = true;
		dapl_evd_wake(evd);
	}
	dapl_unlock(&evd->obj.lock);
	return DAT_SUCCESS;
}

DAT_RETURN dapl_evd_enable(DAT_EVD_HANDLE handle)
{
	return set_state(handle, DAT_EVD_STATE_ENABLED);
}

DAT_RETURN dapl_evd_disable(DAT_EVD_HANDLE handle)
{
	return set_state(handle, DAT_EVD_STATE_DISABLED);
}

DAT_RETURN dapl_evd_set_unwaitable(DAT_EVD_HANDLE handle)
{
	return set_state(handle, DAT_EVD_STATE_UNWAITABLE);
}

DAT_RETURN dapl_evd_clear_unwaitable(DAT_EVD_HANDLE handle)
{
	return set_state(handle, DAT_EVD_STATE_WAITABLE);
}

/* The device sizes its CQs by the work queues that feed them, so this concerns it not at all. */
DAT_RETURN dapl_evd_resize(DAT_EVD_HANDLE handle, DAT_COUNT length)
{
	DAPL_GUARD(guard);
	struct dapl_evd *evd = dapl_enter(&guard, handle, DAT_HANDLE_TYPE_EVD);
	DAT_RETURN ret = DAT_SUCCESS;

	if (!evd)
		return DAPL_BAD_EVD;
	if (length < 1 || length > DAPL_MAX_EVD_LENGTH)
		return DAPL_BAD_ARG(2);

	dapl_evd_lock(evd);
	if (length < evd->length && length < dapl_evd_count(evd))
		ret = DAPL_BAD_STATE(EVD_IN_USE);
	else if (dapl_evd_has_waiter(evd) && length < evd->threshold)
		ret = DAPL_BAD_STATE(EVD_WAITER);
	else if (!dapl_evd_reserve(evd, MAX(length, dapl_evd_count(evd))))
		ret = dapl_no_memory("resize an EVD");
	else
		evd->length = length;
	dapl_unlock(&evd->obj.lock);
	return ret;
}
