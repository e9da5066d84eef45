/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The two ends of a shm connection in one process: a consumer of the provider, which is linked in,
 * and a peer that the fuzzer plays. They meet only on names that one of the two has bound.
 */
#ifndef FUZZ_RIG_H
#define FUZZ_RIG_H

#include "fuzz.h"
#include "shm/cm.h"

#define OK(call) REQUIRE((call) == DAT_SUCCESS)
#define PATIENCE_US 20000000 /* reached only by a failure */

/* consumer.c */

enum {
	MAX_POSTS = 512
};

/* The posts to one work queue. A cookie is an index here. */
struct ledger {
	DAT_EVD_HANDLE evd;
	uint32_t posted;
	uint32_t completed;
	bool failed;
	uint32_t length[MAX_POSTS];
};

struct consumer {
	DAT_IA_HANDLE ia;
	DAT_PZ_HANDLE pz;
	DAT_EVD_HANDLE async_evd, cr_evd, conn_evd;
	DAT_PSP_HANDLE psp;
	DAT_CONN_QUAL qual;
	void (*on_completion)(enum dapl_direction direction,
			      const DAT_DTO_COMPLETION_EVENT_DATA *dto);

	/* For one input. */
	DAT_EP_HANDLE ep;
	struct ledger ledger[DAPL_DIRECTIONS];
	bool started; /* it has connected or accepted */
	bool established;
	DAT_EVENT_NUMBER ending; /* or 0 */
};

extern struct consumer consumer;

void consumer_open(void);
void consumer_begin(void);
void consumer_connect(uint16_t port);
void consumer_accept(DAT_CR_HANDLE cr);
/* The next request, or null. */
DAT_CR_HANDLE consumer_request(void);
/* The cookie for the next post, which consumer_posted() then enters if it was taken. */
DAT_DTO_COOKIE consumer_cookie(enum dapl_direction direction);
bool consumer_posted(enum dapl_direction direction, uint32_t length, DAT_RETURN ret);
/* Take all events, and check that each post completes once and in order. */
void consumer_poll(void);
/* Wait for a completion, just long enough to go to sleep. */
void consumer_wait(enum dapl_direction direction);
/* Once the peer has hung up: the connection must end, with nothing lost and nothing left over. */
void consumer_end(void);
/* Let the event thread do what it has been asked to. */
void settle(void);

/* peer.c */

struct peer {
	int listener;
	uint16_t port;
	int socket;
	int files[SHM_FILES];
	struct shm_keys *keys;
	struct shm_doorbells *doorbells;
	struct shm_rings *rings;
	uint64_t probe;
};

extern struct peer peer;

enum {
	PEER_DOMAIN = 7,
	PEER_KEY = SHM_KEYS + 1, /* for all of peer_memory */
	PEER_MAX_FILES = 8
};

void peer_open(void);
/* Make the rings, and a socket to the consumer's PSP. */
void peer_connect(void);
/* Take the socket of a consumer that has connected, and its request. */
void peer_accept(void);
/* A message with nothing wrong in it. Returns its size. */
size_t peer_compose(struct shm_message *message, uint16_t type);
/* How many of peer.files go with it. */
size_t peer_file_count(uint16_t type);
void peer_send(const void *bytes, size_t size, const int *files, size_t count);
void peer_send_good(enum shm_message_type type);
/* False if there is no message. The caller closes the delivery. */
bool peer_receive(struct shm_delivery *delivery);
void peer_hang_up(void);

#endif
