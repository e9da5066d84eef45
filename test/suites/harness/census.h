/* SPDX-License-Identifier: BSD-2-Clause */
/* Count what this process holds. Needs neither Check nor libdat2. */
#ifndef TEST_CENSUS_H
#define TEST_CENSUS_H

#include <stdbool.h>
#include <stddef.h>

struct census {
	long descriptors;
	long threads;
	long shared_mappings; /* device queues, and the memory of shm */
	long pinned_kib;
};

struct census_text {
	char text[128];
};

struct census census_take(void);
bool census_equal(struct census a, struct census b);
struct census_text census_format(struct census census);

/* Bytes allocated. Take a first reading only after HEAP_WARM_UP cycles have filled the caches. */
size_t heap_in_use(void);
#define HEAP_WARM_UP 10
/* A leak costs at least this much each time: half of malloc's smallest chunk. */
#define HEAP_LEAK_BYTES 16

#endif
