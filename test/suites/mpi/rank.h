/* SPDX-License-Identifier: BSD-2-Clause */
/* One process of a job, as an MPI runtime builds it: a link to each peer, made on demand. */
#ifndef TEST_RANK_H
#define TEST_RANK_H

#include "harness.h"

#define MAX_RANKS 64
#define SLOT_BYTES 20480
/* No rank gets more than a round ahead of another, so rounds take turns with two slots. */
#define TURNS 2

/* What a launcher would tell its processes. They all map it. */
struct job {
	int size;
	atomic_int arrivals; /* at barriers */
	atomic_int crossings;
	struct {
		struct sockaddr address;
		DAT_CONN_QUAL qual;
	} listeners[MAX_RANKS];
};

struct link_memory {
	unsigned char written[TURNS][SLOT_BYTES];
	unsigned char received[TURNS][SLOT_BYTES];
	unsigned char to_write[SLOT_BYTES];
	unsigned char to_send[SLOT_BYTES];
};

enum link_state {
	LINK_IDLE,
	LINK_CONNECTING,
	LINK_YIELDED, /* our request crossed the peer's, and lost */
	LINK_ACCEPTING,
	LINK_UP,
	LINK_DOWN,
};

struct link {
	enum link_state state;
	DAT_EP_HANDLE ep;
	DAT_CR_HANDLE crossed; /* the peer's request, until our own has been rejected */
	struct region region;
	struct link_memory *memory;
	DAT_RMR_TRIPLET remote;	 /* the peer's written[] */
	size_t received[TURNS];	 /* the length of what has arrived, or 0 */
	unsigned int unfinished; /* requests */
	unsigned int flushes_due;
};

struct rank {
	struct job *job;
	int id;
	int barriers;

	DAT_IA_HANDLE ia;
	DAT_PZ_HANDLE pz;
	DAT_EVD_HANDLE async_evd, connection_evd, dto_evd;
	DAT_PSP_HANDLE psp;
	struct link links[MAX_RANKS];
};

/* Run @body in @size processes, which must all succeed. Returns how many connects crossed. */
int job_run(int size, void (*body)(struct rank *r));

/* Start to connect, unless one of the two has done so. */
void rank_connect(struct rank *r, int peer);
bool rank_may_speak(const struct rank *r, int peer);
void rank_post_receive(struct rank *r, int peer, int turn);
/* Deal with every event that is there. */
void rank_progress(struct rank *r);
/* Wait for all ranks, outside the library. */
void rank_barrier(struct rank *r);
/* Disconnect every link gracefully, and wait until all are down. */
void rank_disconnect(struct rank *r);

/* Make progress until @condition holds. */
#define rank_await(r, condition)                                                \
	for (const uint64_t since_ = now_us(); rank_progress(r), !(condition);) \
	keep_waiting(since_, #condition)

#define for_each_peer(r, peer)                                              \
	for (int(peer) = ((r)->id + 1) % (r)->job->size; (peer) != (r)->id; \
	     (peer) = ((peer) + 1) % (r)->job->size)

#endif
