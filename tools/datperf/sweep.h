/* SPDX-License-Identifier: BSD-2-Clause */
/* The client's work: one measurement after another. */
#ifndef DATPERF_SWEEP_H
#define DATPERF_SWEEP_H

#include "tools/datperf/output.h"

enum {
	MAX_RESULTS = TESTS * MAX_SIZES
};

/* Connects, measures, prints the table if one is wanted, and returns the number of results. */
size_t sweep(struct link *link, const struct options *options, struct result *results);

#endif
