// SPDX-License-Identifier: BSD-2-Clause
/* Event dispatchers: the side on which the consumer takes events out. */
#include <sys/param.h>

#include "dapl/api.h"
#include "dapl/ep.h"

enum {
	POLLS_PER_CLOCK = 4,
	MAX_SPIN_PENALTY = 1024
};

struct waiter {
	struct dapl_evd *evd;
	struct dapl_cancel cancel;
	uint64_t deadline;
	unsigned int ticket;
};

static DAPL_NOINLINE void apply_marks(DAT_EVENT *event, uint32_t marks)
{
	if (marks & DAPL_EVENT_COUNTED)
		dapl_ep_uncount_buffer(event->event_data.dto_completion_event_data.ep_handle);
	if (marks & DAPL_EVENT_REQUEST)
		((struct dapl_evd *)event->evd_handle)->requests--;
	if (marks & DAPL_EVENT_EXTENDED)
		dapl_event_extend(event);
}

static DAPL_INLINE void pop(struct dapl_evd *evd, DAT_EVENT *event)
{
	const struct dapl_event *queued = evd->next++;

	event->event_number = queued->number;
	event->evd_handle = evd;
	event->event_data = queued->data;
	if (unlikely(queued->marks))
		apply_marks(event, queued->marks);
}

static bool fill(struct dapl_evd *evd, DAT_COUNT threshold)
{
	if (evd->next == evd->end)
		evd->next = evd->end = evd->events;
	if (unlikely(dapl_load(&evd->pending_work) & DAPL_EVD_STALLED) &&
	    dapl_evd_count(evd) < threshold)
		dapl_wq_resume_stalled(evd);
	while (dapl_evd_count(evd) < threshold && evd->cq && evd->cq->poll(evd->cq))
		;
	return dapl_evd_count(evd) >= threshold;
}

DAPL_NOINLINE DAT_RETURN dapl_evd_unlock_contended(struct dapl_evd *evd, DAT_RETURN ret)
{
	return dapl_unlock_contended_with(&evd->obj.lock, ret);
}

static DAPL_NOINLINE DAT_RETURN dequeue_queued(struct dapl_evd *evd, DAT_EVENT *event)
{
	pop(evd, event);
	return dapl_evd_dequeued(evd);
}

/* The code is bare, like the others that programs compare without DAT_GET_TYPE(). */
DAT_RETURN dapl_dequeue_empty(struct dapl_cq *cq)
{
	struct dapl_evd *evd = cq->evd;

	evd->counters[DCNT_EVD_DEQUEUE_NOT_FOUND]++;
	if (unlikely(!dapl_lock_release(&evd->obj.lock)))
		return dapl_evd_unlock_contended(evd, DAT_QUEUE_EMPTY);
	return DAT_QUEUE_EMPTY;
}

DAT_RETURN dapl_dequeue_polling(struct dapl_cq *cq, DAT_EVENT *event)
{
	struct dapl_evd *evd = cq->evd;

	if (evd->next == evd->end)
		evd->next = evd->end = evd->events;
	while (evd->next == evd->end && cq->poll(cq))
		;
	return evd->next == evd->end ? dapl_dequeue_empty(cq) : dequeue_queued(evd, event);
}

static DAT_RETURN dequeue_checked(struct dapl_evd *evd, DAT_EVENT *event)
{
	if (!event)
		return DAPL_BAD_ARG(2);
	if (dapl_evd_has_waiter(evd))
		return DAPL_BAD_STATE(EVD_WAITER);
	if (!fill(evd, 1)) {
		evd->counters[DCNT_EVD_DEQUEUE_NOT_FOUND]++;
		return DAT_QUEUE_EMPTY;
	}
	evd->counters[DCNT_EVD_DEQUEUE_FOUND]++;
	pop(evd, event);
	return DAT_SUCCESS;
}

static DAPL_NOINLINE DAT_RETURN dequeue_and_unlock(struct dapl_evd *evd, DAT_EVENT *event)
{
	DAT_RETURN ret;

	if (!dapl_object_is(&evd->obj, DAT_HANDLE_TYPE_EVD))
		return dapl_unlock_with(&evd->obj.lock, DAPL_BAD_EVD);
	ret = dequeue_checked(evd, event);
	dapl_evd_unlock(evd);
	return ret;
}

DAT_RETURN dapl_evd_dequeue_slowly(struct dapl_cq *detour, DAT_EVENT *event)
{
	return dequeue_and_unlock(detour->evd, event);
}

static DAPL_NOINLINE DAT_RETURN dequeue_contended(struct dapl_evd *evd, DAT_EVENT *event)
{
	dapl_lock_contended(&evd->obj.lock);
	return dequeue_and_unlock(evd, event);
}

/* The hottest call of all. Each way out is a tail call, so it needs no stack frame. */
DAT_RETURN dapl_evd_dequeue(DAT_EVD_HANDLE handle, DAT_EVENT *event)
{
	struct dapl_evd *evd = handle;

	if (unlikely(!dapl_trylock(&evd->obj.lock)))
		return dequeue_contended(evd, event);
	if (unlikely(!dapl_object_is(&evd->obj, DAT_HANDLE_TYPE_EVD) || !event))
		return dequeue_and_unlock(evd, event);
	if (evd->next != evd->end)
		return dapl_load(&evd->pending_work) ? dequeue_and_unlock(evd, event) :
						       dequeue_queued(evd, event);
	return evd->source->dequeue(evd->source, event);
}

static void arm(struct waiter *waiter)
{
	struct dapl_evd *evd = waiter->evd;

	waiter->ticket = evd->cq ? evd->obj.ia->hca->ops->cq_arm(evd->cq) : dapl_load(&evd->wakes);
	dapl_evd_drain(evd);
}

static void disarm(struct dapl_evd *evd)
{
	evd->asleep = false;
	if (evd->cq)
		evd->obj.ia->hca->ops->cq_disarm(evd->cq);
}

static void sleep_unlocked(void *arg)
{
	const struct waiter *waiter = arg;
	struct dapl_evd *evd = waiter->evd;

	dapl_assert_nothing_held_after(DAPL_RANK_NONE);
	if (evd->cq)
		evd->obj.ia->hca->ops->cq_sleep(evd->cq, waiter->ticket, waiter->deadline);
	else
		dapl_futex_wait(&evd->wakes, waiter->ticket, waiter->deadline);
}

static void leave_and_unlock(struct dapl_evd *evd)
{
	dapl_evd_set_pending(evd, DAPL_EVD_WAITER, false);
	evd->evicted = false;
	if (dapl_object_is(&evd->obj, DAT_HANDLE_TYPE_EVD)) {
		dapl_evd_unlock(evd);
		return;
	}
	dapl_futex_wake(&evd->pending_work, 1);
	dapl_unlock(&evd->obj.lock);
}

static void cancelled(void *arg)
{
	const struct waiter *waiter = arg;

	dapl_evd_lock(waiter->evd);
	disarm(waiter->evd);
	leave_and_unlock(waiter->evd);
}

static DAT_RETURN interruption(const struct dapl_evd *evd)
{
	if (!dapl_object_is(&evd->obj, DAT_HANDLE_TYPE_EVD))
		return DAPL_ERROR(DAT_ABORT, DAT_NO_SUBTYPE);
	return evd->evicted ? DAPL_BAD_STATE(EVD_UNWAITABLE) : DAT_SUCCESS;
}

static bool satisfied(const struct dapl_evd *evd)
{
	return evd->news && dapl_evd_count(evd) >= evd->threshold;
}

/* Poll for a little while, letting others at the lock. True if the wait is over. */
static bool spin(const struct waiter *waiter)
{
	struct dapl_evd *evd = waiter->evd;
	uint64_t end = 0;

	evd->news = false;
	for (unsigned int polls = 1;; polls++) {
		dapl_unlock(&evd->obj.lock);
		dapl_cpu_relax();
		dapl_evd_lock(evd);
		if (interruption(evd))
			return true;
		evd->cq->poll(evd->cq);
		if (satisfied(evd))
			return true;
		if (polls % POLLS_PER_CLOCK)
			continue;
		if (!end)
			end = MIN(dapl_now() + evd->cq->spin, waiter->deadline);
		else if (dapl_now() >= end)
			return false;
	}
}

/* A spin that fails may have kept the peer from the processor, so each one buys more waits without.
 */
static bool spin_if_it_pays(const struct waiter *waiter)
{
	struct dapl_evd *evd = waiter->evd;

	if (!evd->cq || !evd->cq->spin)
		return false;
	if (evd->spins_to_skip) {
		evd->spins_to_skip--;
		return false;
	}
	if (spin(waiter)) {
		evd->spin_penalty -= (evd->spin_penalty + 7) / 8;
		return true;
	}
	evd->spins_to_skip = evd->spin_penalty;
	evd->spin_penalty = MIN(2 * evd->spin_penalty + 1, (unsigned int)MAX_SPIN_PENALTY);
	return false;
}

static DAT_RETURN block(struct waiter *waiter)
{
	struct dapl_evd *evd = waiter->evd;
	DAT_RETURN ret;

	if (spin_if_it_pays(waiter))
		return interruption(evd);
	do {
		const bool was_empty = !dapl_evd_count(evd);

		evd->news = false;
		arm(waiter);
		/* A device cannot say whether what came before the arming was solicited. */
		if (was_empty && dapl_evd_count(evd))
			evd->news = true;
		if (!satisfied(evd)) {
			evd->asleep = true;
			evd->counters[DCNT_EVD_WAIT_NOTIFY]++;
			dapl_unlock(&evd->obj.lock);
			dapl_cancel_window(&waiter->cancel, sleep_unlocked, cancelled, waiter);
			dapl_evd_lock(evd);
		}
		disarm(evd);
		ret = interruption(evd);
		if (ret)
			return ret;
		if (!satisfied(evd))
			dapl_evd_drain(evd);
		if (satisfied(evd))
			return DAT_SUCCESS;
	} while (waiter->deadline == DAPL_NEVER || dapl_now() < waiter->deadline);
	return DAT_TIMEOUT_EXPIRED;
}

static DAT_RETURN check_wait(const struct dapl_evd *evd, DAT_COUNT threshold,
			     const DAT_EVENT *event, const DAT_COUNT *nmore)
{
	if (!dapl_object_is(&evd->obj, DAT_HANDLE_TYPE_EVD))
		return DAPL_BAD_EVD;
	if (threshold < 1 || threshold > evd->length)
		return DAPL_BAD_ARG(3);
	if (!event)
		return DAPL_BAD_ARG(4);
	if (!nmore)
		return DAPL_BAD_ARG(5);
	if (!evd->waitable)
		return DAPL_BAD_STATE(EVD_UNWAITABLE);
	if (dapl_evd_has_waiter(evd))
		return DAPL_BAD_STATE(EVD_WAITER);
	if (threshold > 1 && evd->solicited_streams)
		return DAPL_BAD_STATE(EVD_CONFIG_SOLICITED);
	if (threshold > 1 && evd->unsignalled_streams)
		return DAPL_BAD_STATE(EVD_CONFIG_NOTIFY);
	return DAT_SUCCESS;
}

static DAT_RETURN wait_and_unlock(struct waiter *waiter, DAT_TIMEOUT timeout, DAT_COUNT threshold,
				  DAT_EVENT *event, DAT_COUNT *nmore)
{
	struct dapl_evd *evd = waiter->evd;
	DAT_RETURN ret = fill(evd, threshold) ? DAT_SUCCESS : DAT_TIMEOUT_EXPIRED;
	const bool blocks = ret && timeout;

	evd->counters[DCNT_EVD_WAIT]++;
	if (blocks) {
		evd->counters[DCNT_EVD_WAIT_BLOCKED]++;
		waiter->deadline = dapl_deadline(timeout);
		evd->threshold = threshold;
		dapl_evd_set_pending(evd, DAPL_EVD_WAITER, true);
		ret = block(waiter);
	}
	if (!ret)
		pop(evd, event);
	*nmore = dapl_evd_count(evd);
	if (blocks)
		leave_and_unlock(evd);
	else
		dapl_evd_unlock(evd);
	return ret;
}

DAT_RETURN dapl_evd_wait(DAT_EVD_HANDLE handle, DAT_TIMEOUT timeout, DAT_COUNT threshold,
			 DAT_EVENT *event, DAT_COUNT *nmore)
{
	struct waiter waiter = { .evd = handle, .cancel = dapl_cancel_disable() };
	DAT_RETURN ret;

	dapl_evd_lock(waiter.evd);
	ret = check_wait(waiter.evd, threshold, event, nmore);
	if (ret)
		dapl_unlock(&waiter.evd->obj.lock);
	else
		ret = wait_and_unlock(&waiter, timeout, threshold, event, nmore);
	dapl_cancel_restore(&waiter.cancel);
	return ret;
}
