// SPDX-License-Identifier: BSD-2-Clause
/* Completion channels: sleeping until a CQ has news, in a waiter or in the event thread. */
#include <sys/eventfd.h>

#include "verbs/verbs.h"

void verbs_cq_request_notification(const struct verbs_cq_set *set)
{
	const int solicited_only = set->cq.solicited_only &&
				   !verbs_has_quirk(&set->hca->hca, QUIRK_NO_SOLICITED_EVENTS);

	for (const struct verbs_cq *cq = set->cqs; cq; cq = cq->next)
		ibv_req_notify_cq(cq->ibv, solicited_only);
}

/* The waiter and the event thread may both be woken for one notification. One of them gets it. */
static int take_notification(struct verbs_cq_set *set)
{
	struct ibv_cq *cq;
	void *context;

	if (ibv_get_cq_event(set->channel, &cq, &context))
		return errno;
	ibv_ack_cq_events(cq, 1);
	dapl_report_solicited(&set->cq);
	return 0;
}

static void rearm_and_drain(struct verbs_cq_set *set)
{
	verbs_cq_request_notification(set);
	verbs_drain(&set->cq);
}

bool verbs_cq_on_notification(struct dapl_watch *watch, uint32_t events)
{
	struct verbs_cq_set *set = container_of(watch, struct verbs_cq_set, watch);
	int error;

	dapl_cq_lock(&set->cq);
	error = take_notification(set);
	rearm_and_drain(set);
	dapl_cq_unlock(&set->cq);
	if (error == EIO || (events & EPOLLERR))
		dapl_watch_stop(watch);
	return false;
}

DAT_RETURN verbs_cq_watch(struct dapl_cq *base, bool watch)
{
	struct verbs_cq_set *set = to_cq_set(base);

	if (!watch)
		dapl_watch_stop(&set->watch);
	else if (dapl_watch_start(&set->watch, set->channel->fd, EPOLLIN))
		return dapl_exhausted(DAT_RESOURCE_TEVD, "watch for completions");
	else
		rearm_and_drain(set);
	set->watched = watch;
	return DAT_SUCCESS;
}

unsigned int verbs_cq_arm(struct dapl_cq *base)
{
	struct verbs_cq_set *set = to_cq_set(base);

	set->has_waiter = true;
	verbs_cq_request_notification(set);
	return set->channel_dead;
}

void verbs_cq_sleep(struct dapl_cq *base, unsigned int ticket, uint64_t deadline)
{
	struct verbs_cq_set *set = to_cq_set(base);
	struct pollfd fds[] = { { .fd = ticket ? -1 : set->channel->fd, .events = POLLIN },
				{ .fd = set->wake_fd, .events = POLLIN } };

	if (dapl_poll(fds, ARRAY_SIZE(fds), deadline) > 0)
		set->revents = fds[0].revents;
}

void verbs_cq_disarm(struct dapl_cq *base)
{
	struct verbs_cq_set *set = to_cq_set(base);
	eventfd_t count;

	if (set->woken)
		eventfd_read(set->wake_fd, &count);
	if (set->revents) {
		/* The channel of a device that is gone reports an error for ever. */
		if (take_notification(set) == EIO || (set->revents & POLLERR))
			set->channel_dead = true;
		if (set->watched)
			rearm_and_drain(set);
	}
	set->has_waiter = false;
	set->woken = false;
	set->revents = 0;
}

void verbs_cq_wake(struct dapl_cq *base)
{
	const eventfd_t one = 1;

	to_cq_set(base)->woken = true;
	dapl_write(to_cq_set(base)->wake_fd, &one, sizeof(one));
}
