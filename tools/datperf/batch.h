/* SPDX-License-Identifier: BSD-2-Clause */
/* A batch is a known number of transfers of one kind and size, with checks before and after. */
#ifndef DATPERF_BATCH_H
#define DATPERF_BATCH_H

#include "tools/datperf/link.h"
#include "tools/datperf/options.h"
#include "tools/datperf/stats.h"

struct batch {
	enum test test;
	enum mode mode;
	uint32_t size;
	uint64_t count;
	uint64_t seed;
	struct histogram *samples; /* the client's: a latency loop adds count of them */

	/* Both ends work these out. Transfer n, from 1, uses slot (n - 1) % slots. */
	uint32_t slots, stride;
	uint64_t transfers;
	bool stamped;
};

/*
 * One end of a measuring loop. expect() posts the first receives, before the other end may run.
 * run() leaves no receive posted and no request outstanding. Either may be null.
 */
struct loop_end {
	void (*expect)(struct link *link, const struct batch *batch);
	void (*run)(struct link *link, const struct batch *batch);
	bool gets_data;
};

struct loop {
	struct loop_end client, server;
};

extern const struct loop send_latency, send_bandwidth;
extern const struct loop write_latency, write_bandwidth;
extern const struct loop read_latency, read_bandwidth;
extern const struct loop connect_cycles;

/* Runs a batch as the client, and returns the nanoseconds that its loop took. */
uint64_t batch_run(struct link *link, struct batch *batch);
void batch_serve(struct link *link, struct batch *batch);

/* The offset of the slot after this one. */
static inline uint32_t batch_next_slot(const struct batch *batch, uint32_t offset)
{
	offset += batch->stride;
	return offset == batch->slots * batch->stride ? 0 : offset;
}

/* Call after each post of a latency loop: the clock is read while the transfer is under way. */
static inline void batch_sample(const struct batch *batch, uint64_t *last)
{
	const uint64_t now = now_ns();

	if (*last)
		histogram_add(batch->samples, now - *last);
	*last = now;
}

#endif
