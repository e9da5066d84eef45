/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Make one acquisition fail. The program defines malloc(), socket(), ibv_create_qp() and the like
 * itself (interpose.c), and passes on to the real libraries every call but the chosen one. Only
 * calls from libdat2 and libdaplofa count.
 */
#ifndef TEST_FAULT_H
#define TEST_FAULT_H

#include <stdbool.h>

enum fault_kind {
	FAULT_HEAP = 1,
	FAULT_MAPPING = 2,
	FAULT_SYSTEM = 4, /* descriptors, threads, and what is done with them */
	FAULT_RDMA = 8,
	FAULT_ANY = 15
};

/* Each thread's calls are numbered apart, since the order between threads varies. */
enum fault_thread {
	ON_CALLER = 1,
	ON_EVENT_THREAD = 2
};

struct fault_plan {
	const char *name;
	unsigned int kinds;   /* of enum fault_kind */
	unsigned int threads; /* of enum fault_thread */
	bool lasting;	      /* later calls fail too, until fault_stop() */
};

/* Choose the call, counting from 1 at fault_start(). With 0, none fails. */
void fault_choose(const struct fault_plan *plan, int nth);
void fault_start(void);
void fault_stop(void);
/* The function that has failed since fault_choose(), or NULL. */
const char *fault_fired(void);

/* For interpose.c: is this code in one of our libraries, and is this call to fail? */
bool fault_is_ours(const void *code);
bool fault_strikes(enum fault_kind kind, const char *function, const void *caller);

#endif
