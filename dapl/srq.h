/* SPDX-License-Identifier: BSD-2-Clause */
/* Shared receive queues: buffers that wait until a message for some EP takes one. */
#ifndef DAPL_SRQ_H
#define DAPL_SRQ_H

#include "dapl/ep.h"

struct dapl_srq_buffer {
	DAT_DTO_COOKIE cookie;
	uint32_t segments;
	uint32_t next; /* in the free list, or in the backlog */
};

struct dapl_srq {
	struct dapl_object obj; /* its lock guards all down to the next comment */
	struct dapl_srq_buffer *buffers;
	DAT_LMR_TRIPLET *iov; /* max_segments for each buffer */
	uint32_t capacity;
	uint32_t free;
	uint32_t backlog; /* the oldest buffer that the device has not taken from us */
	uint32_t backlog_end;
	uint32_t backlog_length;
	uint32_t newest; /* the buffer that is being posted: here, it needs no register */
	uint32_t depth;
	uint32_t max_segments;
	uint32_t available;
	uint32_t low_watermark;
	bool armed;
	struct dapl_shortcut shortcut;

	_Atomic uint32_t taken; /* by an EP, and not dequeued yet */

	/* Guarded by the control lock. */
	struct dapl_pz *pz;
	struct dapl_backend_srq *backend;
	bool failed;
	unsigned int users;
	struct dapl_job low_job;
};

/* With the control lock. */
static inline struct dapl_srq *dapl_srq_get(DAT_SRQ_HANDLE handle, const struct dapl_ia *ia)
{
	return dapl_object_get(handle, DAT_HANDLE_TYPE_SRQ, ia);
}

void dapl_srq_destroy(struct dapl_object *obj);
/* Must it hear at once that a buffer was taken, for its low watermark or to refill the device? */
bool dapl_srq_cannot_wait(struct dapl_srq *srq);

/* With the SRQ's lock. Buffers keep their numbers. */
bool dapl_srq_grow(struct dapl_srq *srq, uint32_t capacity);

#endif
