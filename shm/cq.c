// SPDX-License-Identifier: BSD-2-Clause
/* Completion queues: finding the ports that have news, at a cost that does not grow with their
 * number. */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "shm/shm.h"

/*
 * Every poll looks at the few ports that were busy lately, so their peers need set no bit. A port
 * joins them at once if there is room, and else when it is heard twice in a short while.
 */
static void set_heat(struct shm_port *port, bool hot)
{
	port->hot = hot;
	atomic_store(&port->wishes->heat, hot ? SHM_HOT : SHM_COLD);
}

static void mark(const struct shm_port *port)
{
	shm_bell_mark(port->cq->bell, port->index % SHM_BELL_BITS);
}

static void warm_up(struct shm_cq *cq, struct shm_port *port)
{
	const bool frequent = ++cq->heard - port->last_heard <= SHM_HOT_PORTS;

	port->last_heard = cq->heard;
	if (cq->hot_count < SHM_HOT_PORTS) {
		cq->hot[cq->hot_count++] = port;
	} else if (frequent) {
		struct shm_port **victim = &cq->hot[cq->next_victim++ % SHM_HOT_PORTS];

		set_heat(*victim, false);
		/* For news that its peer made while it still took the port for hot. */
		mark(*victim);
		*victim = port;
	} else {
		return;
	}
	set_heat(port, true);
}

static unsigned int answer_bit(struct shm_cq *cq, uint32_t bit)
{
	unsigned int done = 0;

	for (uint32_t index = bit; index < cq->capacity; index += SHM_BELL_BITS) {
		struct shm_port *port = cq->ports[index];
		const unsigned int found = port && port->live ? port->poll(port, true) : 0;

		if (found && !port->hot)
			warm_up(cq, port);
		done += found;
	}
	return done;
}

static DAPL_NOINLINE unsigned int answer_bell(struct shm_cq *cq)
{
	unsigned int done = 0;

	for (uint64_t words = atomic_exchange(&cq->bell->summary, 0); words; words &= words - 1) {
		const uint32_t word = (uint32_t)__builtin_ctzll(words);

		for (uint64_t bits = atomic_exchange(&cq->bell->words[word], 0); bits;
		     bits &= bits - 1)
			done += answer_bit(cq, word * 64 + (uint32_t)__builtin_ctzll(bits));
	}
	return done;
}

static DAPL_INLINE unsigned int poll_ports(struct shm_cq *cq, bool thorough)
{
	unsigned int done = 0;

	for (uint32_t i = 0; i < cq->hot_count; i++)
		done += cq->hot[i]->poll(cq->hot[i], thorough);
	if (unlikely(atomic_load(&cq->bell->summary)))
		done += answer_bell(cq);
	return done;
}

/* A peer's RDMA makes no event and has no end, so it is no reason to poll again. */
static bool poll_for_consumer(struct dapl_cq *base)
{
	struct shm_cq *cq = shm_cq_of(base);
	const struct dapl_event *end = base->evd->end;
	const unsigned int done = poll_ports(cq, false);

	if (!done)
		return false;
	dapl_store(&cq->progress, dapl_load(&cq->progress) + done);
	return base->evd->end != end;
}

bool shm_cq_collect(struct shm_cq *cq)
{
	return poll_ports(cq, true);
}

static void drain(struct dapl_cq *base)
{
	shm_cq_collect(shm_cq_of(base));
}

void shm_cq_mark_all(struct shm_cq *cq)
{
	for (uint32_t index = 0; index < cq->capacity; index++)
		if (cq->ports[index])
			mark(cq->ports[index]);
}

static bool grow(struct shm_cq *cq)
{
	const uint32_t capacity = MAX(2 * cq->capacity, (uint32_t)SHM_HOT_PORTS);
	struct shm_port **ports = reallocarray(cq->ports, capacity, sizeof(struct shm_port *));

	if (!ports)
		return false;
	memset(ports + cq->capacity, 0, (capacity - cq->capacity) * sizeof(struct shm_port *));
	cq->ports = ports;
	cq->capacity = capacity;
	return true;
}

DAT_RETURN shm_port_add(struct shm_cq *cq, struct shm_port *port)
{
	DAT_RETURN ret = DAT_SUCCESS;

	dapl_evd_lock(cq->cq.evd);
	while (cq->first_free < cq->capacity && cq->ports[cq->first_free])
		cq->first_free++;
	if (cq->first_free < cq->capacity || grow(cq)) {
		port->cq = cq;
		port->index = cq->first_free;
		cq->ports[port->index] = port;
		set_heat(port, false);
	} else {
		ret = dapl_no_memory("connect");
	}
	dapl_evd_unlock(cq->cq.evd);
	return ret;
}

void shm_port_go_live(struct shm_port *port)
{
	dapl_evd_lock(port->cq->cq.evd);
	port->live = true;
	dapl_evd_unlock(port->cq->cq.evd);
}

void shm_port_remove(struct shm_port *port)
{
	struct shm_cq *cq = port->cq;

	if (!cq)
		return;
	dapl_evd_lock(cq->cq.evd);
	if (port->live)
		port->poll(port, true);
	for (uint32_t i = 0; i < cq->hot_count; i++)
		if (cq->hot[i] == port)
			cq->hot[i] = cq->hot[--cq->hot_count];
	cq->ports[port->index] = NULL;
	cq->first_free = MIN(cq->first_free, port->index);
	port->cq = NULL;
	dapl_evd_unlock(cq->cq.evd);
}

static struct shm_bell *bell_take(struct shm_hca *hca)
{
	for (size_t word = 0; word < ARRAY_SIZE(hca->bells_used); word++) {
		if (~hca->bells_used[word]) {
			const int bit = __builtin_ctzll(~hca->bells_used[word]);

			hca->bells_used[word] |= UINT64_C(1) << bit;
			return &hca->bells[word * 64 + (size_t)bit];
		}
	}
	return NULL;
}

DAT_RETURN shm_cq_create(struct dapl_hca *hca, struct dapl_evd *evd, struct dapl_cq **out)
{
	struct shm_cq *cq = calloc(1, sizeof(*cq));

	if (!cq)
		return dapl_no_memory("create an EVD");
	cq->hca = shm_hca_of(hca);
	cq->bell = bell_take(cq->hca);
	if (!cq->bell) {
		dapl_error("cannot create an EVD: an IA has at most %d for transfers (share them)",
			   SHM_BELLS);
		free(cq);
		return DAPL_NO_RESOURCE(TEVD);
	}
	cq->cq = (struct dapl_cq){ .poll = poll_for_consumer,
				   .drain = drain,
				   .dequeue = dapl_evd_dequeue_polled,
				   .evd = evd,
				   .spin = hca->settings.spin_us * DAPL_USEC };
	shm_bell_init(cq);
	*out = &cq->cq;
	return DAT_SUCCESS;
}

void shm_cq_destroy(struct dapl_cq *base)
{
	struct shm_cq *cq = shm_cq_of(base);
	const size_t index = (size_t)(cq->bell - cq->hca->bells);

	dapl_job_cancel(&cq->attend);
	dapl_timer_stop(&cq->look_in);
	cq->hca->bells_used[index / 64] &= ~(UINT64_C(1) << index % 64);
	free(cq->ports);
	free(cq);
}
