/* SPDX-License-Identifier: BSD-2-Clause */
/* The work whose instructions are counted, which DAT and bare verbs each do in their own way. */
#ifndef BENCH_COUNT_H
#define BENCH_COUNT_H

#include <stdbool.h>
#include <stdint.h>

/* Callgrind counts inside the functions whose names begin with counted_, and nowhere else. */
struct work {
	const uint64_t *in;
	uint64_t *out;
	void (*post)(void); /* a receive into *in, then a send of *out */
	/* Each polls once, and returns whether that gave a completion. */
	bool (*take_receive)(void);
	bool (*take_send)(void);
};

/* Counts @work, and puts @queues in the label of each dump. */
void count_rounds(const struct work *work, int queues);

void count_dat(char *adapter, int queues);
void count_verbs(const char *address, int queues);

#endif
