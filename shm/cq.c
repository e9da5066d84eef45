// SPDX-License-Identifier: BSD-2-Clause
/* Completion queues: finding the queues with news, at a cost that does not grow with their number.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "shm/device.h"

enum {
	/* A free polls each CQ at most this often for long messages that have arrived. */
	MAX_PLACING_POLLS = 8,
	/* Once so many frees in a row have found a CQ idle, they stop visiting it. */
	MAX_IDLE_VISITS = 16,
};

/* Pairs with shm_notify(): the peer sees this, or the next poll of the queue sees its news. */
static void set_polling(struct shm_queue *queue, bool polled)
{
	queue->in_poll_set = polled;
	atomic_store(&queue->flags->polling, polled ? SHM_POLLED : SHM_NOT_POLLED);
}

static void mark(const struct shm_queue *queue)
{
	shm_doorbell_mark(queue->cq->hca->doorbells, queue->cq->doorbell,
			  queue->index % SHM_DOORBELL_BITS);
}

/*
 * Every poll looks at the few queues that were busy lately, so their peers need set no bit. A queue
 * joins this poll set at once if there is room, and else when it is rung twice in a short while.
 */
static void offer_to_poll_set(struct shm_cq *cq, struct shm_queue *queue)
{
	const bool frequent = ++cq->rings - queue->last_rung <= SHM_POLL_SET;

	queue->last_rung = cq->rings;
	if (cq->poll_set_size < SHM_POLL_SET) {
		cq->poll_set[cq->poll_set_size++] = queue;
	} else if (frequent) {
		struct shm_queue **victim = &cq->poll_set[cq->next_victim++ % SHM_POLL_SET];

		set_polling(*victim, false);
		/* For news that its peer made while it still took the queue for polled. */
		mark(*victim);
		*victim = queue;
	} else {
		return;
	}
	set_polling(queue, true);
}

static unsigned int poll_bit(struct shm_cq *cq, uint32_t bit)
{
	unsigned int done = 0;

	for (uint32_t index = bit; index < cq->capacity; index += SHM_DOORBELL_BITS) {
		struct shm_queue *queue = cq->queues[index];
		const unsigned int found = queue && queue->flags ? queue->poll(queue, true) : 0;

		if (found && !queue->in_poll_set)
			offer_to_poll_set(cq, queue);
		done += found;
	}
	return done;
}

/* Pairs with shm_wait_for_polls(): it sees the bit, or our polls see that the key is revoked. */
static void set_active(struct shm_cq *cq, bool active)
{
	_Atomic uint64_t *word = &cq->hca->active_cqs[cq->index / 64];
	const uint64_t bit = UINT64_C(1) << cq->index % 64;

	cq->active = active;
	if (active)
		atomic_fetch_or(word, bit);
	else
		atomic_fetch_and(word, ~bit);
}

static DAPL_NOINLINE unsigned int poll_doorbell(struct shm_cq *cq)
{
	struct shm_doorbell *doorbell = cq->doorbell;
	unsigned int done = 0;

	if (!cq->active)
		set_active(cq, true);
	for (uint64_t words = atomic_exchange(&doorbell->summary, 0); words; words &= words - 1) {
		const uint32_t word = (uint32_t)__builtin_ctzll(words);

		for (uint64_t bits = atomic_exchange(&doorbell->words[word], 0); bits;
		     bits &= bits - 1)
			done += poll_bit(cq, word * 64 + (uint32_t)__builtin_ctzll(bits));
	}
	return done;
}

void shm_queue_defer(struct shm_queue *queue)
{
	if (dapl_list_linked(&queue->deferred_link))
		return;
	dapl_list_add(&queue->cq->deferred, &queue->deferred_link);
	shm_cq_reschedule(queue->cq);
}

/* Start a new budget. The queue that has waited longest is the first to spend it. */
static DAPL_NOINLINE unsigned int poll_deferred(struct shm_cq *cq, bool thorough)
{
	unsigned int done = 0;

	cq->copied = 0;
	while (!dapl_list_empty(&cq->deferred)) {
		struct shm_queue *queue;

		if (!shm_cq_may_copy(cq)) {
			shm_cq_reschedule(cq);
			break;
		}
		queue = container_of(dapl_list_pop(&cq->deferred), struct shm_queue, deferred_link);
		done += queue->poll(queue, thorough || !queue->in_poll_set);
	}
	return done;
}

static DAPL_INLINE unsigned int poll_queues(struct shm_cq *cq, bool thorough)
{
	unsigned int done = unlikely(cq->copied) ? poll_deferred(cq, thorough) : 0;

	for (uint32_t i = 0; i < cq->poll_set_size; i++)
		done += cq->poll_set[i]->poll(cq->poll_set[i], thorough);
	if (unlikely(atomic_load(&cq->doorbell->summary)))
		done += poll_doorbell(cq);
	return done;
}

/* A peer's RDMA makes no event and has no end, so it is no reason to poll again. */
static bool poll_for_consumer(struct dapl_cq *base)
{
	struct shm_cq *cq = shm_cq_of(base);
	const unsigned int done = poll_queues(cq, false);
	const bool reported = cq->reported;

	if (!done) {
		shm_cq_note_empty_poll(cq);
		return false;
	}
	dapl_store(&cq->progress, dapl_load(&cq->progress) + done);
	cq->reported = false;
	return reported;
}

bool shm_cq_collect(struct shm_cq *cq)
{
	return poll_queues(cq, true);
}

static void drain(struct dapl_cq *base)
{
	shm_cq_collect(shm_cq_of(base));
}

void shm_cq_mark_all(struct shm_cq *cq)
{
	for (uint32_t index = 0; index < cq->capacity; index++)
		if (cq->queues[index])
			mark(cq->queues[index]);
}

/* Empty the poll set, so that the doorbell tells of all news from now on. */
static void deactivate(struct shm_cq *cq)
{
	while (cq->poll_set_size) {
		struct shm_queue *queue = cq->poll_set[--cq->poll_set_size];

		set_polling(queue, false);
		queue->poll(queue, true);
	}
	if (dapl_list_empty(&cq->deferred))
		set_active(cq, false);
}

static void place_arrivals(struct shm_cq *cq)
{
	bool more = true;

	for (int polls = 0; more && polls < MAX_PLACING_POLLS; polls++) {
		dapl_cq_lock(&cq->cq);
		cq->idle_visits = shm_cq_collect(cq) ? 0 : cq->idle_visits + 1;
		if (cq->idle_visits == MAX_IDLE_VISITS) {
			cq->idle_visits = 0;
			deactivate(cq);
		}
		more = !dapl_list_empty(&cq->deferred);
		dapl_cq_unlock(&cq->cq);
	}
}

static void wait_for_poll(struct shm_cq *cq)
{
	dapl_cq_lock(&cq->cq);
	dapl_cq_unlock(&cq->cq);
}

static void visit_cqs(const struct shm_hca *hca, size_t word, uint64_t bits,
		      void (*visit)(struct shm_cq *cq))
{
	for (; bits; bits &= bits - 1) {
		struct shm_cq *cq = hca->cqs[word * 64 + (size_t)__builtin_ctzll(bits)];

		if (cq)
			visit(cq);
	}
}

void shm_place_arrivals(struct shm_hca *hca)
{
	for (size_t word = 0; word < ARRAY_SIZE(hca->active_cqs); word++) {
		_Atomic uint64_t *rung = &hca->doorbells->rung[word];
		const uint64_t bits = atomic_load(rung) ? atomic_exchange(rung, 0) : 0;

		visit_cqs(hca, word, bits | atomic_load(&hca->active_cqs[word]), place_arrivals);
	}
}

void shm_wait_for_polls(const struct shm_hca *hca)
{
	for (size_t word = 0; word < ARRAY_SIZE(hca->active_cqs); word++)
		visit_cqs(hca, word, atomic_load(&hca->active_cqs[word]), wait_for_poll);
}

static bool grow(struct shm_cq *cq)
{
	const uint32_t capacity = MAX(2 * cq->capacity, (uint32_t)SHM_POLL_SET);
	struct shm_queue **queues = realloc(cq->queues, capacity * sizeof(struct shm_queue *));

	if (!queues)
		return false;
	memset(queues + cq->capacity, 0, (capacity - cq->capacity) * sizeof(struct shm_queue *));
	cq->queues = queues;
	cq->capacity = capacity;
	return true;
}

DAT_RETURN shm_queue_add(struct shm_cq *cq, struct shm_queue *queue)
{
	dapl_cq_lock(&cq->cq);
	while (cq->first_free < cq->capacity && cq->queues[cq->first_free])
		cq->first_free++;
	if (cq->first_free < cq->capacity || grow(cq)) {
		queue->cq = cq;
		queue->index = cq->first_free;
		cq->queues[queue->index] = queue;
	}
	dapl_cq_unlock(&cq->cq);
	return queue->cq ? DAT_SUCCESS : dapl_no_memory("connect");
}

void shm_queue_start(struct shm_queue *queue, struct shm_notify_flags *flags)
{
	dapl_cq_lock(&queue->cq->cq);
	queue->flags = flags;
	set_polling(queue, false);
	dapl_cq_unlock(&queue->cq->cq);
}

/* The last poll has a budget of its own, which is enough for all that a ring can hold. */
static void poll_last(struct shm_queue *queue)
{
	const uint32_t copied = queue->cq->copied;

	queue->cq->copied = 0;
	queue->poll(queue, true);
	queue->cq->copied = copied;
}

void shm_queue_remove(struct shm_queue *queue)
{
	struct shm_cq *cq = queue->cq;

	dapl_cq_lock(&cq->cq);
	if (queue->flags)
		poll_last(queue);
	dapl_list_del(&queue->deferred_link);
	for (uint32_t i = 0; i < cq->poll_set_size; i++)
		if (cq->poll_set[i] == queue)
			cq->poll_set[i] = cq->poll_set[--cq->poll_set_size];
	cq->queues[queue->index] = NULL;
	cq->first_free = MIN(cq->first_free, queue->index);
	queue->cq = NULL;
	dapl_cq_unlock(&cq->cq);
}

DAT_RETURN shm_cq_create(struct dapl_hca *base, uint32_t length, struct dapl_cq **out)
{
	struct shm_hca *hca = shm_hca_of(base);
	struct shm_cq *cq;

	(void)length;
	while (hca->first_free_cq < SHM_DOORBELLS && hca->cqs[hca->first_free_cq])
		hca->first_free_cq++;
	if (hca->first_free_cq == SHM_DOORBELLS) {
		dapl_error("cannot create an EVD: an IA has at most %d for transfers (share them)",
			   SHM_DOORBELLS);
		return DAPL_NO_RESOURCE(TEVD);
	}
	cq = calloc(1, sizeof(*cq));
	if (!cq)
		return dapl_no_memory("create an EVD");
	cq->cq = (struct dapl_cq){ .poll = poll_for_consumer,
				   .drain = drain,
				   .dequeue = shm_dequeue,
				   .spin = base->settings.spin_us * DAPL_USEC };
	cq->hca = hca;
	cq->index = hca->first_free_cq;
	dapl_list_init(&cq->deferred);
	shm_doorbell_init(cq);
	hca->cqs[cq->index] = cq;
	*out = &cq->cq;
	return DAT_SUCCESS;
}

void shm_cq_destroy(struct dapl_cq *base)
{
	struct shm_cq *cq = shm_cq_of(base);

	dapl_job_cancel(&cq->service);
	dapl_timer_stop(&cq->poll_check);
	set_active(cq, false);
	cq->hca->cqs[cq->index] = NULL;
	cq->hca->first_free_cq = MIN(cq->hca->first_free_cq, cq->index);
	free(cq->queues);
	free(cq);
}
