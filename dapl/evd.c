// SPDX-License-Identifier: BSD-2-Clause
/* Event dispatchers: their life, and the side on which events are queued. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "dapl/api.h"
#include "dapl/cno.h"
#include "dapl/sp.h"

enum {
	KNOWN_FLAGS = DAT_EVD_DEFAULT_FLAG | DAT_EVD_SOFTWARE_FLAG | DAT_IB_EVD_EXTENSION_FLAG,
	COMPLETION_FLAGS = DAT_EVD_DTO_FLAG | DAT_EVD_RMR_BIND_FLAG,
	/* Room for one batch of completions, however short the EVD is. */
	MIN_CAPACITY = 32,
};

struct dapl_evd *dapl_evd_get(DAT_EVD_HANDLE handle, const struct dapl_ia *ia, DAT_EVD_FLAGS flags)
{
	struct dapl_evd *evd = dapl_object_get(handle, DAT_HANDLE_TYPE_EVD, ia);

	return evd && (evd->flags & flags) ? evd : NULL;
}

static struct dapl_evd *any_evd(DAT_EVD_HANDLE handle)
{
	return dapl_object_get(handle, DAT_HANDLE_TYPE_EVD, NULL);
}

static void move_queue(struct dapl_evd *evd, struct dapl_event *to)
{
	const DAT_COUNT count = dapl_evd_count(evd);

	if (count)
		memmove(to, evd->next, (size_t)count * sizeof(*to));
	evd->next = to;
	evd->end = to + count;
}

/*
 * The queue is a plain array that starts again when it is empty, so a busy EVD stays in a few cache
 * lines. With twice the room that it needs, sliding it down costs a constant for each event.
 */
static bool reserve(struct dapl_evd *evd, DAT_COUNT length)
{
	const size_t capacity = MAX(2 * (size_t)length, (size_t)MIN_CAPACITY);
	struct dapl_event *events = malloc(capacity * sizeof(*events));

	if (!events)
		return false;
	move_queue(evd, events);
	free(evd->events);
	evd->events = events;
	evd->limit = events + capacity;
	return true;
}

/* An EVD that overflows grows, rather than lose an event. */
bool dapl_evd_make_room(struct dapl_evd *evd)
{
	const DAT_COUNT count = dapl_evd_count(evd);

	if (count > (evd->limit - evd->events) / 2 && count <= 2 * DAPL_MAX_EVD_LENGTH &&
	    reserve(evd, count))
		return true;
	if (evd->next == evd->events)
		return false;
	move_queue(evd, evd->events);
	return true;
}

static void report_overflow(struct dapl_job *job)
{
	struct dapl_evd *evd = container_of(job, struct dapl_evd, overflow_job);

	dapl_log(DAPL_LOG_EVD, "EVD %p holds more than its %d events", (void *)evd, evd->length);
	if (evd != evd->obj.ia->async_evd)
		dapl_ia_raise(evd->obj.ia, DAT_ASYNC_ERROR_EVD_OVERFLOW, evd,
			      DAT_EVD_OVERFLOW_ERROR);
}

void dapl_evd_wake(struct dapl_evd *evd)
{
	if (!evd->asleep)
		return;
	evd->asleep = false;
	if (evd->cq) {
		evd->obj.ia->transport->cq_wake(evd->cq);
	} else {
		atomic_fetch_add(&evd->wakes, 1);
		dapl_futex_wake(&evd->wakes, 1);
	}
}

void dapl_evd_unlock(struct dapl_evd *evd)
{
	DAT_COUNT count;

	if (evd->discards)
		evd->next = evd->end = evd->events;
	count = dapl_evd_count(evd);

	if (unlikely(count > evd->length) && !evd->overflowed)
		dapl_job_queue(&evd->overflow_job);
	evd->overflowed = count > evd->length;

	if (dapl_evd_has_waiter(evd)) {
		if (evd->news && count >= evd->threshold)
			dapl_evd_wake(evd);
	} else {
		if (evd->news && count && evd->cno && evd->enabled)
			dapl_cno_notify(evd->cno, evd);
		evd->news = false;
	}
	dapl_unlock(&evd->obj.lock);
}

static void append(struct dapl_evd *evd, DAT_EVENT_NUMBER number, const DAT_EVENT_DATA *data)
{
	struct dapl_event *event;

	dapl_evd_note_room(evd);
	event = dapl_evd_push(evd);
	if (event)
		*event = (struct dapl_event){ .number = number, .data = *data };
	evd->news = true;
}

void dapl_evd_post(struct dapl_evd *evd, DAT_EVENT_NUMBER number, const DAT_EVENT_DATA *data)
{
	if (!evd)
		return;
	dapl_log(DAPL_LOG_EVD, "event %#x on EVD %p", number, (void *)evd);
	dapl_evd_lock(evd);
	append(evd, number, data);
	dapl_evd_unlock(evd);
}

bool dapl_evd_has_room(struct dapl_evd *evd)
{
	bool room;

	dapl_evd_lock(evd);
	room = dapl_evd_count(evd) < evd->length;
	dapl_unlock(&evd->obj.lock);
	return room;
}

/* The caller may have let go of whatever kept @evd alive. */
void dapl_evd_collect(struct dapl_evd *evd)
{
	dapl_evd_lock(evd);
	if (!dapl_object_is(&evd->obj, DAT_HANDLE_TYPE_EVD)) {
		dapl_unlock(&evd->obj.lock);
		return;
	}
	dapl_evd_drain(evd);
	dapl_evd_unlock(evd);
}

DAT_RETURN dapl_evd_watch(struct dapl_evd *evd)
{
	DAT_RETURN ret = DAT_SUCCESS;

	dapl_evd_lock(evd);
	if (evd->cq && !evd->watchers)
		ret = evd->obj.ia->transport->cq_watch(evd->cq, true);
	if (!ret)
		evd->watchers++;
	dapl_evd_unlock(evd);
	return ret;
}

void dapl_evd_unwatch(struct dapl_evd *evd)
{
	dapl_evd_lock(evd);
	if (!--evd->watchers && evd->cq)
		evd->obj.ia->transport->cq_watch(evd->cq, false);
	dapl_evd_unlock(evd);
}

static void set_cno(struct dapl_evd *evd, struct dapl_cno *cno)
{
	struct dapl_cno *old = evd->cno;

	dapl_evd_lock(evd);
	evd->cno = cno;
	evd->news = false;
	if (cno)
		atomic_fetch_or(&evd->duties, DAPL_EVD_CNO);
	else
		atomic_fetch_and(&evd->duties, ~(unsigned int)DAPL_EVD_CNO);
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
	evd->overflow_job.run = report_overflow;

	if (!reserve(evd, length)) {
		ret = dapl_no_memory("create an EVD");
		goto free_evd;
	}
	if (flags & COMPLETION_FLAGS) {
		ret = ia->transport->cq_create(ia->hca, evd, &evd->cq);
		if (ret)
			goto free_events;
	} else {
		dapl_store(&evd->duties, DAPL_EVD_NO_CQ);
	}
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
	DAPL_CONTROL();
	struct dapl_ia *ia = dapl_ia_get(ia_handle);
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
	if ((flags & DAT_EVD_ASYNC_FLAG) && !ia->async_evd)
		ia->async_evd = evd;
	*handle = evd;
	return DAT_SUCCESS;
}

/* The waiter finds the handle stale, and leaves. It needs no other lock to do so. */
static void expel_waiter(struct dapl_evd *evd)
{
	dapl_evd_lock(evd);
	while (dapl_evd_has_waiter(evd)) {
		const unsigned int duties = dapl_load(&evd->duties);

		dapl_evd_wake(evd);
		dapl_unlock(&evd->obj.lock);
		dapl_futex_wait(&evd->duties, duties, DAPL_NEVER);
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
	if (evd->users || (evd->flags & DAT_EVD_ASYNC_FLAG))
		dapl_ia_forget_evd(evd);
	if (evd->flags & DAT_EVD_CR_FLAG)
		for (const struct dapl_event *event = evd->next; event < evd->end; event++)
			if (event->number == DAT_CONNECTION_REQUEST_EVENT)
				dapl_cr_unseen(event->data.cr_arrival_event_data.cr_handle, evd);
	if (evd->cq)
		obj->ia->transport->cq_destroy(evd->cq);
	free(evd->events);
	dapl_object_free(obj, DAT_HANDLE_TYPE_EVD);
}

DAT_RETURN dapl_evd_free(DAT_EVD_HANDLE handle)
{
	DAPL_CONTROL();
	struct dapl_evd *evd = any_evd(handle);

	if (!evd)
		return dapl_object_disown(handle, DAT_HANDLE_TYPE_EVD, DAPL_BAD_EVD);
	if (evd->ours)
		return DAPL_BAD_STATE(EVD_ASYNC);
	if (evd->users)
		return DAPL_BAD_STATE(EVD_IN_USE);
	dapl_evd_destroy(&evd->obj);
	return DAT_SUCCESS;
}

DAT_RETURN dapl_evd_query(DAT_EVD_HANDLE handle, DAT_EVD_PARAM_MASK mask, DAT_EVD_PARAM *param)
{
	DAPL_CONTROL();
	const struct dapl_evd *evd = any_evd(handle);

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
	DAPL_CONTROL();
	struct dapl_evd *evd = any_evd(handle);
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
	DAPL_CONTROL();
	struct dapl_evd *evd = any_evd(handle);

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

/* The transport sizes its CQs by the work queues that feed them, so this concerns it not at all. */
DAT_RETURN dapl_evd_resize(DAT_EVD_HANDLE handle, DAT_COUNT length)
{
	DAPL_CONTROL();
	struct dapl_evd *evd = any_evd(handle);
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
	else if (!reserve(evd, MAX(length, dapl_evd_count(evd))))
		ret = dapl_no_memory("resize an EVD");
	else
		evd->length = length;
	dapl_unlock(&evd->obj.lock);
	return ret;
}

static DAT_RETURN check_software_event(const struct dapl_evd *evd, const DAT_EVENT *event)
{
	if (!dapl_object_is(&evd->obj, DAT_HANDLE_TYPE_EVD))
		return DAPL_BAD_EVD;
	if (!(evd->flags & DAT_EVD_SOFTWARE_FLAG))
		return DAPL_BAD_ARG(1);
	if (!event || event->event_number != DAT_SOFTWARE_EVENT)
		return DAPL_BAD_ARG(2);
	if (dapl_evd_count(evd) >= evd->length)
		return DAPL_ERROR(DAT_QUEUE_FULL, DAT_NO_SUBTYPE);
	return DAT_SUCCESS;
}

DAT_RETURN dapl_evd_post_se(DAT_EVD_HANDLE handle, const DAT_EVENT *event)
{
	struct dapl_evd *evd = handle;
	DAT_RETURN ret;

	dapl_evd_lock(evd);
	ret = check_software_event(evd, event);
	if (ret) {
		dapl_unlock(&evd->obj.lock);
		return ret;
	}
	append(evd, DAT_SOFTWARE_EVENT, &event->event_data);
	dapl_evd_unlock(evd);
	return DAT_SUCCESS;
}
