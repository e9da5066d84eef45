/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What a scenario is written with. A scenario is a small program that copes with failure: it opens
 * a rig, calls fault_start(), does its work, and closes the rig. It runs once for each acquisition
 * after that call, with that one failing. The failure must show as DAT_INSUFFICIENT_RESOURCES or as
 * the end of a connection, or do no harm. A second try must work, and nothing may be left over.
 */
#ifndef TEST_RIG_H
#define TEST_RIG_H

#include "fault.h"
#include "harness.h"

/* Define a test. The body follows, and gets a zeroed `struct rig *r`. */
#define SCENARIO(name)                          \
	static void name##_body(struct rig *r); \
	TEST_EACH(name, sweep_count())          \
	{                                       \
		sweep(name##_body, _i);         \
	}                                       \
	static void name##_body(struct rig *r)

/* Make a call, and if the fault makes it fail, make it again. */
#define STEP(call) \
	do {       \
	} while (step_failed(HERE, #call, call))

/* Fail the test, naming the fault. */
#define REQUIRE(condition) ((condition) ? (void)0 : run_abort(HERE, #condition, 0))

enum end {
	ACTIVE,
	PASSIVE,
	ENDS
};

#define RIG_BYTES 65536

/* One IA that connects to itself. */
struct rig {
	DAT_IA_HANDLE ia;
	DAT_IA_ATTR attr;
	DAT_PZ_HANDLE pz;
	DAT_EVD_HANDLE async_evd, cm_evd, dto_evd;
	DAT_EP_HANDLE ep[ENDS];
	DAT_PSP_HANDLE psp;
	DAT_CONN_QUAL qual;
	struct region mem[ENDS];
	/* If set, this answers requests. Otherwise ep[PASSIVE] accepts them. */
	void (*answer)(struct rig *r, const DAT_CR_ARRIVAL_EVENT_DATA *request);
	bool unsupported;     /* set by a scenario that finds that the adapter lacks its feature */
	uint8_t attempt;      /* goes with each request, to tell those of earlier attempts */
	uint64_t posted;      /* cookies are bit numbers, handed out in order */
	uint64_t outstanding; /* a bit for each post that has not completed */
};

/* sweep.c */
int sweep_count(void);
void sweep(void (*scenario)(struct rig *r), int which);
bool step_failed(const char *file, int line, const char *call, DAT_RETURN ret);
/* Something has gone wrong: check that the fault can be the cause, and end it. */
void blame_fault(const char *what, unsigned int code);
_Noreturn void run_abort(const char *file, int line, const char *what, unsigned int code);

/* rig.c. A function that returns false has met the fault, and has left both EPs unconnected. */

/* The IA, its PZ and its EVDs. */
void rig_open_bare(struct rig *r);
/* Those, and memory, both EPs and a PSP. */
void rig_open(struct rig *r);
void rig_close(struct rig *r, DAT_CLOSE_FLAGS flags);
DAT_EVENT rig_next(DAT_EVD_HANDLE evd);
DAT_DTO_COOKIE rig_cookie(struct rig *r);
void rig_post_recv(struct rig *r, enum end end, size_t size);
/* Returns the seed that the message was filled from. */
unsigned int rig_post_send(struct rig *r, enum end from, size_t size);
void rig_request(struct rig *r);
/* Answer requests until a connection event comes. */
DAT_EVENT rig_outcome(struct rig *r);
/* Answer the request, and wait until both ends are established. */
bool rig_establish(struct rig *r);
bool rig_connect(struct rig *r);
/* Wait until every post has completed. */
bool rig_complete(struct rig *r);
/* Send into a receive that is posted already, and check what arrives. */
bool rig_send(struct rig *r, enum end from, size_t size);
bool rig_write_and_read(struct rig *r, DAT_RMR_TRIPLET remote);
/* Both ends must hear of it. Leaves them unconnected. */
void rig_disconnect(struct rig *r, DAT_CLOSE_FLAGS flags);
/* With no connection left: reset both EPs, and check that every post has completed. */
void rig_reset(struct rig *r);

#endif
