/* SPDX-License-Identifier: BSD-2-Clause */
/* The clock, and a histogram of durations. */
#ifndef DATPERF_STATS_H
#define DATPERF_STATS_H

#include <stdint.h>
#include <time.h>

/* A bucket for each nanosecond up to 2048, then 1024 for each doubling: within 0.05%. */
enum {
	HISTOGRAM_BITS = 10,
	HISTOGRAM_BUCKETS = (64 - HISTOGRAM_BITS + 1) << HISTOGRAM_BITS,
};

struct histogram {
	uint64_t count;
	uint64_t buckets[HISTOGRAM_BUCKETS];
};

static inline uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
}

static inline void histogram_add(struct histogram *histogram, uint64_t ns)
{
	const int shift = 63 - HISTOGRAM_BITS - __builtin_clzll(ns | 1U << HISTOGRAM_BITS);

	histogram->buckets[((uint64_t)shift << HISTOGRAM_BITS) + (ns >> shift)]++;
	histogram->count++;
}

/* The least duration that this many percent of the samples do not exceed. */
uint64_t histogram_percentile(const struct histogram *histogram, unsigned int percent);

#endif
