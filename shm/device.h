/* SPDX-License-Identifier: BSD-2-Clause */
/* The same-host device: its adapters, keys and CQs. */
#ifndef SHM_DEVICE_H
#define SHM_DEVICE_H

#include <limits.h>

#include "dapl/backend/report.h"
#include "shm/wire.h"

enum {
	/* The most that one system call copies, and what one poll may copy before it returns. */
	SHM_PIECE = 512 * 1024,
	SHM_POLL_SET = 8,
	/* Above this for each segment, one direct copy is faster than two of our own. */
	SHM_PULL_ABOVE = 16 * 1024,
	/* Less than this is not worth a system call of its own at the other end. */
	SHM_MIN_SHARE = 32 * 1024,
};

/* The adapter's own table of keys, which no peer can write. */
struct shm_key_table {
	struct shm_key keys[SHM_KEYS];
	struct shm_key_use {
		atomic_uint refs; /* of requests that are copying to or from its memory now */
		uint32_t next_free;
	} uses[SHM_KEYS];
};

/* Guarded by the control lock. The data path reads the tables of keys with no lock. */
struct shm_hca {
	struct dapl_hca hca;
	int files[SHM_FILE_RINGS];
	uint64_t probe; /* what peers read and write to see if they can */
	uint32_t last_number;
	struct dapl_list qps;

	struct shm_key_table *table;
	struct shm_keys *published_keys;
	uint32_t keys_used;
	uint32_t free_keys; /* they form a queue through next_free */
	uint32_t oldest_free_key;
	uint32_t newest_free_key;

	struct shm_doorbells *doorbells;
	/* A bit for each CQ whose polls may be copying. It is written under that CQ's lock. */
	_Atomic uint64_t active_cqs[SHM_DOORBELLS / 64];
	uint32_t first_free_cq;
	struct shm_cq *cqs[SHM_DOORBELLS];
};

struct shm_pd {
	struct dapl_pd pd;
	uint32_t domain;
};

/* A QP's receive or request queue, as its CQ polls it. Guarded by that CQ's lock. */
struct shm_queue {
	/* Returns how much it got done. Only a @thorough poll leaves nothing but deferred copies.
	 */
	unsigned int (*poll)(struct shm_queue *queue, bool thorough);
	struct dapl_wq *wq;
	struct shm_cq *cq; /* written under the control lock too; NULL once the QP is stopped */
	struct shm_notify_flags *flags; /* NULL until the QP is connected */
	uint32_t index;
	uint32_t last_rung;
	bool in_poll_set;
	struct dapl_list deferred_link;
};

/* Guarded by the CQ's lock. */
struct shm_cq {
	struct dapl_cq cq;
	struct shm_doorbell *doorbell;
	uint32_t copied; /* bytes, in this poll or else in the last one */
	bool reported;	 /* a completion, since the consumer last polled */
	bool overdue; /* this poll is the timer's, which has found that the consumer's have ended */
	uint32_t poll_set_size;
	_Atomic uint32_t progress; /* what the consumer's own polls got done */
	struct shm_queue *poll_set[SHM_POLL_SET];
	struct dapl_list deferred; /* queues with more to copy, which take turns */
	struct shm_queue **queues;
	uint32_t capacity;
	uint32_t first_free;
	uint32_t rings; /* counts the queues that were polled for their bit */
	uint32_t next_victim;
	uint64_t armed; /* what we last wrote to the doorbell */
	bool active;	/* its bit in the adapter's active_cqs */

	/* Guarded by the control lock. */
	struct shm_hca *hca;
	uint32_t index;
	uint32_t idle_visits;
	struct dapl_job service;
	struct dapl_timer poll_check;
	uint32_t progress_seen;
};

static inline struct shm_hca *shm_hca_of(struct dapl_hca *hca)
{
	return container_of(hca, struct shm_hca, hca);
}

static inline struct shm_cq *shm_cq_of(struct dapl_cq *cq)
{
	return container_of(cq, struct shm_cq, cq);
}

static inline struct shm_pd *shm_pd_of(struct dapl_pd *pd)
{
	return container_of(pd, struct shm_pd, pd);
}

/* For a domain or a QP. Never 0. */
static inline uint32_t shm_new_number(struct shm_hca *hca)
{
	return ++hca->last_number ? hca->last_number : ++hca->last_number;
}

/* memfd.c. A failure is NULL with errno set, to EPROTO for a file that is not as it should be. */
void *shm_file_create(enum shm_file kind, int *fd);
void *shm_file_map(enum shm_file kind, int fd);
void shm_file_unmap(enum shm_file kind, const void *memory);

/* keys.c */
DAT_RETURN shm_pd_create(struct dapl_hca *hca, struct dapl_pd **out);
void shm_pd_destroy(struct dapl_pd *pd);
DAT_RETURN shm_mr_create(struct dapl_pd *pd, void *address, size_t length,
			 DAT_MEM_PRIV_FLAGS rights, struct dapl_mr **out);
void shm_mr_destroy(struct dapl_mr *mr);
DAT_RETURN shm_window_create(struct dapl_mr *mr, const DAT_LMR_TRIPLET *range,
			     DAT_MEM_PRIV_FLAGS rights, struct dapl_qp *only,
			     struct dapl_window **out);
void shm_window_revoke(struct dapl_window *base);
void shm_window_destroy(struct dapl_window *base);

/* What a copy asks of a key. */
struct shm_access {
	uint32_t key;
	uint32_t rights;
	uint32_t domain;
	uint32_t qp_number;
	uint64_t address;
	uint32_t length;
};

/* With no lock. */
bool shm_key_allows(const struct shm_key *table, const struct shm_access *access);

/* Sequentially consistent, to pair with key_revoke(). */
static DAPL_INLINE bool shm_key_in_force(const struct shm_key *table, uint32_t key)
{
	return atomic_load(&table[key % SHM_KEYS].key) == key;
}

/*
 * Keep a free of @key from returning, and say if it is in force. Either way it needs an unref.
 * Pairs with key_retire(): we see that the key is gone, or it sees our reference.
 */
static DAPL_INLINE bool shm_key_ref(struct shm_key_table *table, uint32_t key)
{
	atomic_fetch_add(&table->uses[key % SHM_KEYS].refs, 1);
	return shm_key_in_force(table->keys, key);
}

static DAPL_INLINE void shm_key_unref(struct shm_key_table *table, uint32_t key)
{
	atomic_uint *refs = &table->uses[key % SHM_KEYS].refs;

	atomic_fetch_sub(refs, 1);
	if (unlikely(!shm_key_in_force(table->keys, key)))
		dapl_futex_wake(refs, INT_MAX);
}

/* srq.c */
DAT_RETURN shm_srq_create(struct dapl_pd *pd, uint32_t depth, uint32_t max_segments,
			  struct dapl_backend_srq **out);
void shm_srq_destroy(struct dapl_backend_srq *base);

/* cq.c, with the control lock. */
DAT_RETURN shm_cq_create(struct dapl_hca *base, uint32_t length, struct dapl_cq **out);
void shm_cq_destroy(struct dapl_cq *base);
DAT_RETURN shm_queue_add(struct shm_cq *cq, struct shm_queue *queue);
void shm_queue_start(struct shm_queue *queue, struct shm_notify_flags *flags);
void shm_queue_remove(struct shm_queue *queue);
/* Place what waits in the adapter's rings. */
void shm_place_arrivals(struct shm_hca *hca);
/* Return once each poll that is copying now has ended. */
void shm_wait_for_polls(const struct shm_hca *hca);

/* cq.c, with the CQ's lock. True if there was anything to do. */
bool shm_cq_collect(struct shm_cq *cq);
void shm_cq_mark_all(struct shm_cq *cq);
/* The poll has used up its budget, and @queue has more to copy: see that it is polled again. */
void shm_queue_defer(struct shm_queue *queue);

static inline bool shm_cq_may_copy(const struct shm_cq *cq)
{
	return cq->copied < SHM_PIECE;
}

static DAPL_INLINE void shm_cq_note_empty_poll(const struct shm_cq *cq)
{
	dapl_store(&cq->doorbell->empty_polls, dapl_load(&cq->doorbell->empty_polls) + 1);
}

/* receiver.c: a CQ's dequeue(), which is quick with no news, and with one plain message. */
DAT_RETURN shm_dequeue(struct dapl_cq *base, DAT_EVENT *event);

/* doorbell.c */
void shm_doorbell_init(struct shm_cq *cq);
void shm_doorbell_mark(struct shm_doorbells *doorbells, struct shm_doorbell *doorbell,
		       uint32_t bit);
/* On the event thread: collect for the consumer, unless it is polling. */
void shm_cq_service(struct shm_cq *cq);
/* On the event thread: take a peer's word that the consumer is polling. False if that is no news.
 */
bool shm_cq_leave_to_consumer(struct shm_cq *cq);
/* With the CQ's lock: have the waiter or the event thread poll again. */
void shm_cq_reschedule(struct shm_cq *cq);
DAT_RETURN shm_cq_watch(struct dapl_cq *base, bool watch);
unsigned int shm_cq_arm(struct dapl_cq *base);
void shm_cq_sleep(struct dapl_cq *base, unsigned int ticket, uint64_t deadline);
void shm_cq_disarm(struct dapl_cq *base);
void shm_cq_wake(struct dapl_cq *base);

#endif
