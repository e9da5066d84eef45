/* SPDX-License-Identifier: BSD-2-Clause */
/* A view inside the library: its QPs, and the system calls by which it copies directly. */
#ifndef TEST_SHM_INSIDE_H
#define TEST_SHM_INSIDE_H

#include "dapl/ep.h"
#include "shm/qp.h"
#undef ARRAY_SIZE
#include "support.h"

#define NO_DIRECT_ACCESS "cross-memory access is refused here"

/* The QP of the side's EP, which must be connected. */
static inline struct shm_qp *qp_of(const struct side *s)
{
	return shm_qp_of(((struct dapl_ep *)s->ep)->qp);
}

struct direct_calls {
	/*
	 * If set, it runs once, just before the next call. It returns the remote vector that the
	 * kernel is to get: @remote, or a copy as the kernel would have made on entry.
	 */
	_Atomic(const struct iovec *(*)(const struct iovec *remote)) before_next;
	atomic_uint count;
	_Atomic size_t largest;
	atomic_int last_errno;
};

extern struct direct_calls direct_calls;

/* Does the kernel let this process at the memory of a child? */
bool direct_access_works(void);

#endif
