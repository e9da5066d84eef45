/* SPDX-License-Identifier: BSD-2-Clause */
/* Count what the process holds, as the kernel and the allocator see it. */
#ifndef TEST_CENSUS_H
#define TEST_CENSUS_H

enum holding {
	HOLDS_DESCRIPTORS,
	HOLDS_THREADS,
	HOLDS_HEAP,   /* bytes in use */
	HOLDS_MAPPED, /* bytes; under a sanitizer, those of shared mappings only */
	HOLDS_PINNED, /* KiB */
	HOLDS_RDMA,   /* the sum of what `rdma resource` shows; 0 outside a guest */
	HOLDINGS
};

struct census {
	long of[HOLDINGS];
};

struct census census_take(void);
/* The same, once every thread but the caller has ended. */
struct census census_at_rest(void);
/* Wait until the process holds what it held, or fail the test, saying @when. */
void census_expect(const struct census *before, const char *when);
void census_print(const struct census *census, const char *label);

#endif
