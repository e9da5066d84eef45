/* SPDX-License-Identifier: BSD-2-Clause */
/* The work whose instructions are counted, which DAT and bare verbs each do in their own way. */
#ifndef BENCH_COUNT_H
#define BENCH_COUNT_H

#include <stdbool.h>
#include <stdint.h>

/* Each moves the 8 bytes of *out to *in. */
enum work_kind {
	WORK_MESSAGE,	/* a receive, and a send */
	WORK_WRITE,	/* an RDMA write */
	WORK_READ,	/* an RDMA read */
	WORK_GATHER,	/* a receive, and a send of two segments */
	WORK_ALTERNATE, /* a message, and then a write from another LMR */
	WORK_SRQ,	/* a message whose receive is posted to an SRQ */
	WORK_DATAGRAM,	/* a message between datagram endpoints */
	WORK_KINDS
};

enum {
	GRH_SIZE = 40
};

/* Callgrind counts inside the functions whose names begin with counted_, and nowhere else. */
struct work {
	enum work_kind kind;
	int queues; /* 1 if receives and requests complete on the same one, or else 2 */
	const uint64_t *in;
	uint64_t *out;
	void (*post)(void);
	/* Each polls once, and returns whether that gave a completion. */
	bool (*take_receive)(void);
	bool (*take_send)(void);
};

void count_rounds(const struct work *work);

void count_dat(char *adapter, enum work_kind kind, int queues);
void count_verbs(const char *address, enum work_kind kind, int queues);

#endif
