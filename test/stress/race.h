/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The race test's world: a few IAs, each with a listener and some EPs, which all threads share.
 *
 * Take the locks in this order: a slot's control, its streams' posting, a node's answering, its
 * collecting, its listening. They only keep the model exact. Posts, dequeues and calls that change
 * an EP's state have a lock each, and so race with each other inside the provider.
 */
#ifndef TEST_RACE_H
#define TEST_RACE_H

#include "harness.h"

#define NODES 3
#define SLOTS 4 /* to a node */
#define DEPTH 8
#define MESSAGE_BYTES 40000 /* enough for shm to send it as a large one */
#define WINDOW_BYTES 512

/* Fail the test. Unlike ck_assert(), this takes no lock that would order the threads. */
#define HOLDS(condition, ...)                      \
	do {                                       \
		if (!(condition))                  \
			ck_abort_msg(__VA_ARGS__); \
	} while (0)

enum direction {
	RECEIVES,
	REQUESTS,
	DIRECTIONS
};

/* One work queue. Posts are numbered over the life of the slot, and the number is the cookie. */
struct stream {
	pthread_mutex_t posting;
	atomic_uint posted;
	atomic_uint offered; /* the same, but counts a post before the call */
	atomic_uint completed;
	DAT_DTOS ops[2 * DEPTH];
	uint32_t sent; /* messages; under posting */

	/* Under the node's collecting lock, and of the present connection. */
	bool failed;
	bool heard;
	uint32_t last_heard;
};

/* A place for an EP. */
struct slot {
	struct node *node;
	int index;
	DAT_EVD_HANDLE conn_evd;
	DAT_EP_HANDLE ep; /* changes under all three of the slot's locks */
	struct stream streams[DIRECTIONS];

	pthread_mutex_t control; /* guards the rest */
	DAT_EP_STATE state;	 /* as of the last event taken */
	DAT_RMR_TRIPLET peer;	 /* its node's windows */
};

struct windows {
	unsigned char readable[WINDOW_BYTES];
	unsigned char writable[NODES * SLOTS][WINDOW_BYTES];
};

struct memory {
	struct windows windows;
	/* Twice the depth, so that the model never keeps a post from finding the queue full. */
	unsigned char buffers[SLOTS][DIRECTIONS][2 * DEPTH][MESSAGE_BYTES];
};

struct node {
	int index;
	struct side *side; /* changes under all of the node's locks */
	struct memory *memory;
	struct region region;
	struct slot slots[SLOTS];
	pthread_mutex_t collecting[DIRECTIONS];

	pthread_mutex_t answering;
	bool closed;
	pthread_t acceptor;
	DAT_EVD_HANDLE cr_evd;
	uint64_t acceptor_dice;

	pthread_mutex_t listening;
	DAT_CONN_QUAL qual; /* or 0 */
	struct sockaddr_storage address;
};

enum tally {
	ESTABLISHED,
	REJECTED,
	RECEIVED,
	FLUSHED,
	FREED,
	CLOSED,
	TALLIES
};

/* race.c */
unsigned int roll(uint64_t *dice, unsigned int sides);
void tally(enum tally what);

/* race_work.c */
/* With the stream's posting lock. RDMA needs the control lock too. A full queue is no error. */
DAT_RETURN work_post(struct slot *slot, DAT_DTOS op, uint64_t *dice);
/* Check every completion that has come, after waiting up to @timeout for the first. */
void work_collect(struct node *node, enum direction direction, DAT_TIMEOUT timeout);
/* The connection has ended, so all that was posted must have completed. */
void work_expect_flushed(struct slot *slot);
/* A connection is about to begin. */
void work_begin(struct slot *slot);
/* With all of the slot's locks: its EP has gone, and what has not completed never will. */
void work_forget(struct slot *slot);

/* race_model.c: each makes a call with the slot's control lock, and checks it against the model. */
void slot_create(struct slot *slot);
void slot_connect(struct slot *slot, struct node *to, DAT_TIMEOUT timeout);
/* False if the slot is in use, and the request is still to be answered. */
bool slot_accept(struct slot *slot, DAT_CR_HANDLE cr);
void slot_await(struct slot *slot);
void slot_query(struct slot *slot);
void slot_request(struct slot *slot, DAT_DTOS op, uint64_t *dice);
void slot_disconnect(struct slot *slot, DAT_CLOSE_FLAGS flags);
void slot_reset(struct slot *slot);
void slot_replace(struct slot *slot);

#endif
