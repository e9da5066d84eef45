// SPDX-License-Identifier: BSD-2-Clause
/* Completion queues: an entry for every post that can be outstanding on an EVD's QPs. */
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <unistd.h>

#include "verbs/verbs.h"

/* An EVD's first CQ has its length, within these bounds. */
enum {
	MIN_FIRST_SIZE = 255,
	MAX_FIRST_SIZE = 4095
};

#define SWEEP_PERIOD (200 * DAPL_MSEC)

DAT_RETURN verbs_cq_create(struct dapl_hca *hca, uint32_t length, struct dapl_cq **out)
{
	struct verbs_cq_set *set = calloc(1, sizeof(*set));
	DAT_RETURN ret;

	if (!set)
		return dapl_no_memory("create an EVD");
	set->wake_fd = dapl_fd_above_stdio(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
	if (set->wake_fd < 0) {
		ret = dapl_exhausted(DAT_RESOURCE_TEVD, "create an EVD");
		goto free_set;
	}
	set->channel = ibv_create_comp_channel(hca->verbs);
	if (!set->channel || verbs_adopt_fd(&set->channel->fd)) {
		ret = dapl_exhausted(DAT_RESOURCE_TEVD, "create a completion channel");
		goto destroy_channel;
	}
	set->cq = (struct dapl_cq){ .poll = verbs_poll_all_cqs,
				    .drain = verbs_drain,
				    .dequeue = dapl_dequeue_polling };
	set->hca = to_hca(hca);
	set->first_size = MIN(MAX(length, (uint32_t)MIN_FIRST_SIZE), (uint32_t)MAX_FIRST_SIZE);
	set->watch =
		(struct dapl_watch){ .control = hca->control, .ready = verbs_cq_on_notification };
	set->users = 1;
	dapl_list_add(&set->hca->cqs, &set->link);
	*out = &set->cq;
	return DAT_SUCCESS;

destroy_channel:
	if (set->channel)
		ibv_destroy_comp_channel(set->channel);
	close(set->wake_fd);
free_set:
	free(set);
	return ret;
}

static void cq_destroy(struct verbs_cq *cq)
{
	ibv_destroy_cq(cq->ibv);
	free(cq);
}

static void set_put(struct verbs_cq_set *set)
{
	if (--set->users)
		return;
	while (set->cqs) {
		struct verbs_cq *cq = set->cqs;

		set->cqs = cq->next;
		cq_destroy(cq);
	}
	ibv_destroy_comp_channel(set->channel);
	close(set->wake_fd);
	dapl_list_del(&set->link);
	free(set->srq_qps);
	free(set);
}

void verbs_cq_destroy(struct dapl_cq *base)
{
	dapl_watch_stop(&to_cq_set(base)->watch);
	set_put(to_cq_set(base));
}

static void choose_poll(struct verbs_cq_set *set)
{
	set->only = set->cqs && !set->cqs->next ? set->cqs->ibv : NULL;
	set->cq.poll = set->only ? verbs_poll_one_cq : verbs_poll_all_cqs;
	set->cq.dequeue = set->only ? verbs_dequeue_one_cq : dapl_dequeue_polling;
}

static uint32_t max_size(const struct verbs_cq_set *set)
{
	return (uint32_t)set->hca->device->attr.max_cqe;
}

/* Every CQ adds to the cost of an empty dequeue, so each is as large as all before it together. */
static struct verbs_cq *cq_add(struct verbs_cq_set *set, uint32_t entries)
{
	struct verbs_cq *cq = calloc(1, sizeof(*cq));
	uint64_t size = 0;

	if (!cq)
		return NULL;
	for (const struct verbs_cq *other = set->cqs; other; other = other->next)
		size += other->reserved;
	size = MAX(size, MAX(set->first_size, entries));
	cq->ibv = ibv_create_cq(set->hca->hca.verbs, (int)MIN(size, max_size(set)), set,
				set->channel, 0);
	if (!cq->ibv) {
		free(cq);
		return NULL;
	}
	cq->size = (uint32_t)cq->ibv->cqe;

	dapl_cq_lock(&set->cq);
	cq->next = set->cqs;
	set->cqs = cq;
	choose_poll(set);
	if (set->watched || set->has_waiter)
		verbs_cq_request_notification(set);
	dapl_cq_unlock(&set->cq);
	return cq;
}

/*
 * Where the device can do this, one CQ serves the EVD for as long as its limit allows. Drivers pin
 * a power of two of entries, one of which is their own, so this asks for just that.
 */
static struct verbs_cq *cq_grow(struct verbs_cq_set *set, uint32_t entries)
{
	struct verbs_cq *cq = set->cqs;
	uint32_t size;
	int error;

	if (!cq || verbs_has_quirk(&set->hca->hca, QUIRK_NO_CQ_RESIZE) ||
	    cq->reserved + entries > max_size(set))
		return NULL;
	size = MIN(UINT32_MAX >> __builtin_clz(cq->reserved + entries), max_size(set));
	dapl_cq_lock(&set->cq);
	error = ibv_resize_cq(cq->ibv, (int)size);
	if (!error)
		cq->size = size;
	dapl_cq_unlock(&set->cq);
	return error ? NULL : cq;
}

DAT_RETURN verbs_cq_reserve(struct verbs_cq_set *set, uint32_t entries,
			    struct verbs_cq_reservation *room)
{
	struct verbs_cq *cq = set->cqs;

	while (cq && cq->size - cq->reserved < entries)
		cq = cq->next;
	if (!cq)
		cq = cq_grow(set, entries);
	if (!cq)
		cq = cq_add(set, entries);
	if (!cq)
		return verbs_exhausted(DAT_RESOURCE_TEVD, "create a completion queue");
	cq->reserved += entries;
	set->users++;
	*room = (struct verbs_cq_reservation){ set, cq, entries };
	return DAT_SUCCESS;
}

void verbs_cq_share(const struct verbs_cq_reservation *room, struct verbs_cq_reservation *copy)
{
	room->set->users++;
	*copy = (struct verbs_cq_reservation){ room->set, room->cq, 0 };
}

/* Keep the newest CQ, which is the largest, and drop the others as they fall out of use. */
static void drop_if_unused(struct verbs_cq_set *set, struct verbs_cq *cq)
{
	struct verbs_cq **link = &set->cqs;

	if (cq->reserved || cq == set->cqs)
		return;
	while (*link != cq)
		link = &(*link)->next;
	dapl_cq_lock(&set->cq);
	*link = cq->next;
	choose_poll(set);
	dapl_cq_unlock(&set->cq);
	cq_destroy(cq);
}

/* The QP is destroyed. Some devices leave its completions behind, and add more. */
void verbs_cq_unreserve(struct verbs_cq_reservation *room)
{
	struct verbs_cq_set *set = room->set;

	if (!set)
		return;
	dapl_cq_collect(&set->cq);
	room->cq->reserved -= room->entries;
	drop_if_unused(set, room->cq);
	room->set = NULL;
	set_put(set);
}

void verbs_cq_collect_all(struct verbs_hca *hca)
{
	dapl_list_for_each(node, &hca->cqs) {
		struct verbs_cq_set *set = container_of(node, struct verbs_cq_set, link);

		if (set->users > (set->cq.evd ? 1U : 0U))
			dapl_cq_collect(&set->cq);
	}
}

/*
 * A failed transfer shows nowhere but in its CQ, and must break the connection even if the consumer
 * only watches for connection events. So while there are QPs, the event thread polls now and then.
 */
void verbs_cq_sweep(struct dapl_timer *timer)
{
	struct verbs_hca *hca = container_of(timer, struct verbs_hca, cq_sweep);

	verbs_cq_collect_all(hca);
	verbs_cq_start_sweeps(hca);
}

void verbs_cq_start_sweeps(struct verbs_hca *hca)
{
	if (hca->qp_count && !dapl_timer_running(&hca->cq_sweep))
		dapl_timer_start(&hca->cq_sweep, dapl_now() + SWEEP_PERIOD);
}
