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

/*
 * glibc counts the chunks, arenas and stacks that it caches as in use, and no number of cycles is
 * sure to fill its caches. This value of GLIBC_TUNABLES turns them off as a program starts.
 */
#define HEAP_UNCACHED \
	"glibc.malloc.tcache_count=0:glibc.malloc.arena_max=1:glibc.pthread.stack_cache_size=0"
bool heap_is_uncached(void);

/* Bytes allocated. Take a first reading after HEAP_WARM_UP cycles: some things are made once. */
size_t heap_in_use(void);
#define HEAP_WARM_UP 10
/* A leak costs at least this much each time: half of malloc's smallest chunk. */
#define HEAP_LEAK_BYTES 16

#endif
