/* SPDX-License-Identifier: BSD-2-Clause */
/* The results, as a table that fills in during the run or as JSON after it. */
#ifndef DATPERF_OUTPUT_H
#define DATPERF_OUTPUT_H

#include "tools/datperf/link.h"
#include "tools/datperf/options.h"

/* A count of 0 means that the part was not measured. */
struct result {
	enum test test;
	uint32_t size;
	struct {
		uint64_t count;
		double median_us, p99_us;
	} latency;
	struct {
		uint64_t count;
		double seconds;
	} rate;
};

void table_begin(const struct link *link);
/* A row is printed in these three steps. */
void table_label(const struct result *result);
void table_latency(const struct result *result);
void table_rate(const struct result *result);

void print_json(FILE *out, const struct link *link, const struct result *results, size_t count);

#endif
