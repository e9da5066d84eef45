/* SPDX-License-Identifier: BSD-2-Clause */
/* What the tests of the same-host transport share. */
#ifndef TEST_SHM_SUPPORT_H
#define TEST_SHM_SUPPORT_H

#include <sched.h>

#include "harness.h"

#define DEPTH 64 /* of the work queues of an end */
#define SEGMENTS 32
#define KIB ((size_t)1024)
#define MIB (KIB * KIB)

enum path {
	DIRECT,
	RING,
	PATHS
};

/* For the adapters that this process and its children open from now on. */
void use_path(int path);
uint32_t random_below(uint64_t *state, uint32_t limit);
void random_bytes(uint64_t *state, void *bytes, size_t size);
/* Count a turn of a polling loop from 0, and now and then keep_waiting(). */
void spin(unsigned int *turns, const char *what);
/* Spin, with no DAT call, until the byte is not zero. */
void watch_byte(const unsigned char *byte);

/* Pin this thread to the nth of the processors, counting round. */
void run_on(const cpu_set_t *allowed, int nth);

/* Keep this process's stderr from now on. Counting the lines that hold @text forgets them all. */
void log_capture(void);
int log_count(const char *text);

/* Zeroed, between bytes that guarded_check() expects to find unchanged. It is never freed. */
struct region guarded_region(const struct side *s, DAT_PZ_HANDLE pz, size_t size,
			     DAT_MEM_PRIV_FLAGS privileges);
void guarded_check(const struct region *r);

/* One end of a connection between two processes. The side's buffer is a guarded region. */
struct end {
	struct side *s;
	struct peer peer;
	DAT_RMR_TRIPLET far; /* the other end's buffer */
};

struct side *deep_side(size_t size);
/* Two of them, with the server listening. */
struct pair deep_pair(size_t size);
void deep_close(struct side *s);
/* The pair still connects, and then has nothing left over. */
void expect_service(struct pair p);
/* Run @body in a child, which calls end_join(), and connect to it. */
struct end end_start(void (*body)(struct peer parent), size_t size);
/* The same, with this thread on a processor apart from the peer and the event thread. */
struct end end_start_apart(void (*body)(struct peer parent), size_t size);
struct end end_join(struct peer parent, size_t size);
DAT_RMR_TRIPLET far_at(const struct end *e, size_t offset, size_t size);
/* Return once both processes have called it. */
void meet(struct peer other);
/* Return once every thread of the child has stopped. */
void peer_stop(struct peer child);

/* Random sends, writes and reads, which must complete once each and in order (traffic.c). */

#define TRAFFIC_BYTES (64 * KIB)

struct flow {
	uint64_t posted, completed;
	bool failed;
};

struct traffic {
	struct end end;
	uint64_t random;
	bool may_fail; /* otherwise than by a flush */
	struct flow receives, requests;
};

void traffic_step(struct traffic *t);
/* Go on until this many requests have completed. */
void traffic_run(struct traffic *t, uint64_t requests);
/* Go on until the connection ends. By then everything must have completed. */
void traffic_finish(struct traffic *t);

#endif
