/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What provider tests share: adapters, connections, assertions, waiting threads, peer processes.
 *
 * All of it uses the public DAT API alone, and fails the running test if a step goes wrong. A test
 * runs on every transport, so it branches on queried attributes only. The environment:
 *
 *   DAPL_TEST_IA       the adapter to test, by its name in dat.conf (DAT_OVERRIDE picks the file)
 *   DAPL_TEST_IA2      optional: an adapter on another port
 *   DAPL_TEST_GUEST=1  the machine is disposable: links and devices may be reconfigured
 *
 * To use it from another program, link libharness.la; runner.h says how to declare tests.
 */
#ifndef TEST_HARNESS_H
#define TEST_HARNESS_H

#include <netinet/in.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/types.h>

#include <dat2/udat.h>

#include "runner.h"

#define PATIENCE_US 20000000 /* for what must happen: reached only when a test fails */
#define BRIEF_US 20000	     /* for a timeout that is meant to expire */
#define SIDE_QLEN 256	     /* of each EVD of a side */
#define SIDE_BYTES 16384     /* of its buffer */
/* If a client's reject is lost, the kernel resends the reply to it for over a minute. */
#define ACCEPT_PATIENCE_US 90000000

/* Assertions (expect.c). Each reports the line that it was called from. */

#define HERE __FILE__, __LINE__

/* The call returns success; exactly @code; or an error of @type, with the error class. */
#define OK(call) expect_code_at(HERE, #call, call, DAT_SUCCESS, ~0U)
#define RETURNS(call, code) expect_code_at(HERE, #call, call, code, ~0U)
#define FAILS(call, type) \
	expect_code_at(HERE, #call, call, DAT_CLASS_ERROR | (type), ~DAT_SUBTYPE_MASK)

/* Wait for the next event, which must be the one described, and return it. */
#define expect_event(evd, number) expect_event_at(HERE, evd, number)
#define expect_dto(evd, id, status) expect_dto_at(HERE, evd, id, status)
#define expect_done(evd, id) expect_dto(evd, id, DAT_DTO_SUCCESS)
/* The next connection event is DISCONNECTED or BROKEN: all that a failure's peer can count on. */
#define expect_ended(evd) expect_ended_at(HERE, evd)
/* Wait for a completion, and return its status. */
#define next_status(evd) \
	(expect_event(evd, DAT_DTO_COMPLETION_EVENT).event_data.dto_completion_event_data.status)
#define expect_empty(evd) RETURNS(dat_evd_dequeue(evd, &(DAT_EVENT){ 0 }), DAT_QUEUE_EMPTY)
#define expect_state(ep, state) ck_assert_int_eq(ep_state(ep), state)

void expect_code_at(const char *file, int line, const char *call, DAT_RETURN got, DAT_RETURN want,
		    DAT_RETURN mask);
DAT_EVENT expect_event_at(const char *file, int line, DAT_EVD_HANDLE evd, DAT_EVENT_NUMBER number);
DAT_DTO_COMPLETION_EVENT_DATA expect_dto_at(const char *file, int line, DAT_EVD_HANDLE evd,
					    uint64_t id, DAT_DTO_COMPLETION_STATUS status);
void expect_ended_at(const char *file, int line, DAT_EVD_HANDLE evd);

/* Call with a start time while spinning on a condition: yields, and fails once patience ends. */
void keep_waiting(uint64_t since_us, const char *what);
uint64_t now_us(void);

/* Write, and recognise, bytes that depend on @seed and on their position. None is zero. */
void fill(void *bytes, size_t size, unsigned int seed);
bool is_filled(const void *bytes, size_t size, unsigned int seed);
bool is_zero(const void *bytes, size_t size);
/* Read a byte that a transfer may be writing, as programs that poll memory do. */
unsigned char peek(const void *byte);

/* One adapter, and the objects on it (side.c). */

struct region {
	unsigned char *bytes; /* zeroed at first */
	size_t size;
	DAT_LMR_HANDLE lmr;
	DAT_LMR_CONTEXT lmr_context;
	DAT_RMR_CONTEXT rmr_context;
};

struct side {
	DAT_IA_HANDLE ia;
	DAT_IA_ATTR attr;
	DAT_PROVIDER_ATTR provider;
	DAT_PZ_HANDLE pz;
	DAT_EVD_HANDLE async_evd, cr_evd, conn_evd, recv_evd, request_evd;
	DAT_EP_HANDLE ep;   /* default attributes */
	struct region mem;  /* every privilege */
	DAT_PSP_HANDLE psp; /* these two are set by side_listen() */
	DAT_CONN_QUAL qual;
};

char *test_ia_name(void);
bool in_guest(void);
/* Tests do less on an emulated processor: a guest's, or that of qemu-user. */
#define SCALED(native, guest) (in_guest() || getenv("DAPL_TEST_EMULATED") ? (guest) : (native))

struct side *side_open(void);
struct side *side_open_named(char *name);
/* Close abruptly, with whatever else the test has made. */
void side_close(struct side *s);
/* Free the side's objects one by one and close gracefully, which proves that no other is left. */
void side_dismantle(struct side *s);
/* Replace the side's EP by one with these attributes. */
void side_renew_ep(struct side *s, const DAT_EP_ATTR *attr);
/* A provider-specific attribute, or NULL. */
const char *side_attr(const struct side *s, const char *name);
bool transport_is(const struct side *s, const char *name);
/* "CMA", "SCM" or "UCM", for the few things in which their protocols differ. */
bool manager_is(const struct side *s, const char *name);
/* Do the bytes of one packet land in any order, as on rxe and siw? Then a write goes in two parts.
 */
bool places_in_any_order(const struct side *s);
/* How far a write must overshoot its region for no byte of it to land. */
size_t refused_overshoot(const struct side *s);

DAT_EVD_HANDLE evd_create(const struct side *s, DAT_COUNT qlen, DAT_EVD_FLAGS flags);
DAT_EVD_PARAM evd_param(DAT_EVD_HANDLE evd);
DAT_RETURN evd_post(DAT_EVD_HANDLE evd, void *pointer);
DAT_EP_HANDLE ep_create(const struct side *s, const DAT_EP_ATTR *attr);
DAT_EP_PARAM ep_param(DAT_EP_HANDLE ep);
DAT_EP_STATE ep_state(DAT_EP_HANDLE ep);

struct region region_create(const struct side *s, DAT_PZ_HANDLE pz, size_t size,
			    DAT_MEM_PRIV_FLAGS privileges);
void region_free(struct region *r);
DAT_LMR_TRIPLET local_at(const struct region *r, size_t offset, size_t size);
DAT_RMR_TRIPLET remote_at(const struct region *r, size_t offset, size_t size);

static inline DAT_DTO_COOKIE cookie(uint64_t id)
{
	return (DAT_DTO_COOKIE){ .as_64 = id };
}

/* Post one segment of the side's buffer on the side's EP. RDMA moves as much as @remote holds. */
DAT_RETURN post_recv(const struct side *s, size_t offset, size_t size, uint64_t id);
DAT_RETURN post_send(const struct side *s, size_t offset, size_t size, uint64_t id);
DAT_RETURN post_write(const struct side *s, size_t offset, DAT_RMR_TRIPLET remote, uint64_t id);
DAT_RETURN post_read(const struct side *s, size_t offset, DAT_RMR_TRIPLET remote, uint64_t id);

/* Connections (pair.c). On iWARP the client must be the first to send. */

struct pair {
	struct side *client, *server;
};

/* Listen on a free qualifier. */
void side_listen(struct side *s);
/* Stop listening, and reserve the side's EP on a free qualifier, which becomes s->qual. */
DAT_RSP_HANDLE side_reserve(struct side *s);
/* Start to connect @ep to a qualifier at the address of @to. */
DAT_RETURN ep_connect(DAT_EP_HANDLE ep, const struct side *to, DAT_CONN_QUAL qual);
DAT_CR_HANDLE side_next_request(const struct side *s);
/* Accept the next request on the side's EP, and wait until it is established. */
void side_accept(const struct side *s);
bool same_address(const struct sockaddr *a, const struct sockaddr *b);

/* Two IAs in this process, with the server listening. */
struct pair pair_open(void);
/* Start to connect, and return the request as the server sees it. */
DAT_CR_HANDLE pair_request(struct pair p);
/* Accept that request, and wait until both sides are established. */
void pair_accept(struct pair p, DAT_CR_HANDLE cr);
void pair_establish(struct pair p);
/* pair_open(), then pair_establish(). */
struct pair pair_connect(void);
/* Send a message each way, through the start of the buffers. Needs idle work queues. */
void pair_ping(struct pair p);
/* The client disconnects, and both sides see it. */
void pair_disconnect(struct pair p, DAT_CLOSE_FLAGS flags);
void pair_close(struct pair p);

/* A thread that blocks in one wait (waiter.c). */

struct waiter {
	DAT_HANDLE handle;
	DAT_COUNT threshold;
	pthread_t thread;
	atomic_int tid;
	DAT_RETURN ret;
	DAT_EVENT event; /* from an EVD */
	DAT_COUNT nmore;
	DAT_EVD_HANDLE evd; /* from a CNO */
};

/* These return once the thread is inside its wait. */
void waiter_start_evd(struct waiter *w, DAT_EVD_HANDLE evd, DAT_COUNT threshold);
void waiter_start_cno(struct waiter *w, DAT_CNO_HANDLE cno);
/* What the wait returned. */
DAT_RETURN waiter_join(struct waiter *w);

/* A peer in a child process (peer.c). */

struct peer {
	pid_t pid;
	int fd; /* a socket to the other process */
};

/* Where a side listens. */
struct invitation {
	struct sockaddr_storage address;
	DAT_CONN_QUAL qual;
};

/* Run @body in a child, where assertions work too. Call it before this process opens an IA. */
struct peer peer_start(void (*body)(struct peer parent));
void peer_tell(struct peer to, const void *bytes, size_t size);
void peer_hear(struct peer from, void *bytes, size_t size);
/* One process says that it has come this far, and the other waits for that. */
void peer_signal(struct peer to);
void peer_await(struct peer from);
/* Connect a side in each process: one calls peer_serve(), the other peer_connect(). */
void peer_serve(struct peer client, struct side *s);
void peer_connect(struct peer server, const struct side *s);
/* peer_serve() without the accept. */
void peer_invite(struct peer client, struct side *s);
/* The two halves of peer_connect(), without the wait for the connection. */
struct invitation peer_invitation(struct peer server);
void ep_dial(DAT_EP_HANDLE ep, struct invitation to, DAT_TIMEOUT timeout);
/* Wait for the child, which must have succeeded; or kill it, and wait. */
void peer_join(struct peer child);
void peer_kill(struct peer child);
/*
 * Nothing tells ucm that a peer has died, so there a connection has to try a transfer, which
 * probe_dead_peer() posts and counts. For that to fail soon, the IA needs short timeouts.
 */
void shorten_timeouts(void);
struct side *side_open_impatient(void);
int probe_dead_peer(const struct side *s, uint64_t id);
/* Stop every thread of the child, and let them go on. */
void peer_freeze(struct peer child);
void peer_thaw(struct peer child);

#endif
