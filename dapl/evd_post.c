// SPDX-License-Identifier: BSD-2-Clause
/* Event dispatchers: the side on which events are queued, and the consumer is woken. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "dapl/api.h"
#include "dapl/cno.h"

/* Room for one batch of completions, however short the EVD is. */
enum {
	MIN_CAPACITY = 32
};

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
bool dapl_evd_reserve(struct dapl_evd *evd, DAT_COUNT length)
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

/* An EVD that overflows grows, for as long as there is memory and a DAT_COUNT can count it. */
bool dapl_evd_make_room(struct dapl_evd *evd)
{
	const DAT_COUNT count = dapl_evd_count(evd);

	if (count > (evd->limit - evd->events) / 2 && count <= INT_MAX / 2 &&
	    dapl_evd_reserve(evd, count))
		return true;
	if (evd->next == evd->events)
		return false;
	move_queue(evd, evd->events);
	return true;
}

/* True if the waiter sleeps on evd->wakes, and the caller must yet wake it. */
static bool end_sleep(struct dapl_evd *evd)
{
	dapl_assert_held(&evd->obj.lock);
	if (!evd->asleep)
		return false;
	evd->asleep = false;
	if (evd->cq)
		evd->obj.ia->hca->ops->cq_wake(evd->cq);
	else
		atomic_fetch_add(&evd->wakes, 1);
	return !evd->cq;
}

void dapl_evd_wake(struct dapl_evd *evd)
{
	if (end_sleep(evd))
		dapl_futex_wake(&evd->wakes, 1);
}

void dapl_evd_unlock(struct dapl_evd *evd)
{
	bool must_wake = false;
	DAT_COUNT count;

	if (evd->discards)
		evd->next = evd->end = evd->events;
	count = dapl_evd_count(evd);

	if (unlikely(count > evd->length) && !evd->overflowed)
		dapl_job_queue(&evd->overflow_job);
	evd->overflowed = count > evd->length;

	if (dapl_evd_has_waiter(evd)) {
		must_wake = evd->news && count >= evd->threshold && end_sleep(evd);
	} else {
		if (evd->news && count && evd->cno && evd->enabled)
			dapl_cno_notify(evd->cno, evd);
		evd->news = false;
	}
	dapl_unlock(&evd->obj.lock);
	/* Woken any sooner, the waiter would only sleep again, on the lock. */
	if (must_wake)
		dapl_futex_wake(&evd->wakes, 1);
}

/* False if memory has run out. */
static bool append_and_unlock(struct dapl_evd *evd, DAT_EVENT_NUMBER number,
			      const DAT_EVENT_DATA *data)
{
	const bool request = number == DAT_CONNECTION_REQUEST_EVENT ||
			     (int)number == DAT_IB_UD_CONNECTION_REQUEST_EVENT;
	const uint32_t marks = (request ? DAPL_EVENT_REQUEST : 0) |
			       ((int)number > DAT_IB_DTO_EVENT ? DAPL_EVENT_EXTENDED : 0);
	bool queued;

	dapl_evd_note_room(evd);
	queued = dapl_evd_can_push(evd);
	if (queued) {
		*evd->end++ = (struct dapl_event){ number, marks, *data };
		evd->requests += request;
	}
	evd->news = true;
	dapl_evd_unlock(evd);
	return queued;
}

/* True, with the EVD locked, if it is still the one that @ref names. */
static bool lock_ref(struct dapl_evd_ref ref)
{
	if (!ref.evd)
		return false;
	dapl_evd_lock(ref.evd);
	if (ref.evd->obj.serial == ref.serial && dapl_object_is(&ref.evd->obj, DAT_HANDLE_TYPE_EVD))
		return true;
	dapl_unlock(&ref.evd->obj.lock);
	return false;
}

struct dapl_evd_ref dapl_evd_ref(DAT_EVD_HANDLE handle, DAT_EVD_FLAGS flags,
				 const struct dapl_provider *provider)
{
	struct dapl_evd_ref ref = { 0 };
	struct dapl_evd *evd = handle;

	if (!dapl_handle_has_tag(handle, DAPL_TAG_LIVE + DAT_HANDLE_TYPE_EVD))
		return ref;
	dapl_evd_lock(evd);
	if (dapl_object_is(&evd->obj, DAT_HANDLE_TYPE_EVD) && (evd->flags & flags) &&
	    (!provider || evd->obj.provider == &provider->table))
		ref = (struct dapl_evd_ref){ evd, evd->obj.serial };
	dapl_unlock(&evd->obj.lock);
	return ref;
}

DAT_EVD_HANDLE dapl_evd_ref_handle(struct dapl_evd_ref ref)
{
	if (!lock_ref(ref))
		return DAT_HANDLE_NULL;
	dapl_unlock(&ref.evd->obj.lock);
	return ref.evd;
}

void dapl_evd_ref_add_users(struct dapl_evd_ref ref, int change)
{
	if (!lock_ref(ref))
		return;
	ref.evd->users += change;
	dapl_unlock(&ref.evd->obj.lock);
}

bool dapl_evd_ref_post(struct dapl_evd_ref ref, DAT_EVENT_NUMBER number, const DAT_EVENT_DATA *data)
{
	dapl_log(DAPL_LOG_EVD, "event %s on EVD %p", dapl_event_name(number), (void *)ref.evd);
	if (!lock_ref(ref))
		return false;
	if (append_and_unlock(ref.evd, number, data))
		return true;
	dapl_no_memory("queue an event on an EVD that has overflowed");
	return false;
}

void dapl_evd_post(struct dapl_evd *evd, DAT_EVENT_NUMBER number, const DAT_EVENT_DATA *data)
{
	dapl_evd_ref_post((struct dapl_evd_ref){ evd, evd->obj.serial }, number, data);
}

bool dapl_evd_takes_request(struct dapl_evd *evd)
{
	bool room;

	dapl_evd_lock(evd);
	room = evd->requests < evd->length && dapl_evd_can_push(evd);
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

void dapl_cq_lock(struct dapl_cq *cq)
{
	if (!cq->evd)
		return;
	dapl_evd_lock(cq->evd);
	dapl_evd_note_room(cq->evd);
}

void dapl_cq_unlock(struct dapl_cq *cq)
{
	if (cq->evd)
		dapl_evd_unlock(cq->evd);
}

void dapl_cq_collect(struct dapl_cq *cq)
{
	dapl_cq_lock(cq);
	cq->drain(cq);
	dapl_cq_unlock(cq);
}

void dapl_report_solicited(struct dapl_cq *cq)
{
	if (cq->evd && cq->evd->solicited_streams)
		cq->evd->news = true;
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

/* An EVD that is within its length always has room. */
DAT_RETURN dapl_evd_post_se(DAT_EVD_HANDLE handle, const DAT_EVENT *event)
{
	struct dapl_evd *evd = handle;
	DAT_RETURN ret;

	dapl_evd_lock(evd);
	ret = check_software_event(evd, event);
	if (ret)
		dapl_unlock(&evd->obj.lock);
	else
		append_and_unlock(evd, DAT_SOFTWARE_EVENT, &event->event_data);
	return ret;
}
