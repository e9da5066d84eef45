/* SPDX-License-Identifier: BSD-2-Clause */
/* The harness's census, with the heap to the byte, every mapping, and the kernel's RDMA objects. */
#ifndef TEST_HOLDINGS_H
#define TEST_HOLDINGS_H

enum holding {
	HOLDS_DESCRIPTORS,
	HOLDS_THREADS,
	HOLDS_HEAP,   /* bytes in use */
	HOLDS_MAPPED, /* bytes; 0 under a sanitizer, which maps memory as it goes */
	HOLDS_SHARED,
	HOLDS_PINNED, /* KiB */
	HOLDS_RDMA,   /* the sum of what `rdma resource` shows; 0 outside a guest */
	HOLDINGS
};

struct holdings {
	long of[HOLDINGS];
};

struct holdings holdings_take(void);
/* The same, once every thread but the caller has ended. */
struct holdings holdings_at_rest(void);
/* Under a sanitizer glibc keeps old threads' stacks, each with some heap. Have it keep enough. */
void holdings_cache_stacks(void);
/* Wait until the process holds what it held, or fail the test, saying @when. */
void holdings_expect(const struct holdings *before, const char *when);
void holdings_print(const struct holdings *holdings, const char *label);

#endif
