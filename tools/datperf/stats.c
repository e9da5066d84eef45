// SPDX-License-Identifier: BSD-2-Clause
/* Percentiles of a histogram of durations. */
#include "tools/datperf/stats.h"

static uint64_t middle_of(uint64_t bucket)
{
	const uint64_t row = bucket >> HISTOGRAM_BITS;
	const uint64_t shift = row ? row - 1 : 0;

	return ((bucket - (shift << HISTOGRAM_BITS)) << shift) + (UINT64_C(1) << shift) / 2;
}

uint64_t histogram_percentile(const struct histogram *histogram, unsigned int percent)
{
	const uint64_t rank = (histogram->count * percent + 99) / 100;
	uint64_t bucket = 0, seen = histogram->buckets[0];

	while (seen < rank)
		seen += histogram->buckets[++bucket];
	return middle_of(bucket);
}
