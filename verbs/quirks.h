/* SPDX-License-Identifier: BSD-2-Clause */
/* Where drivers stray from the verbs model. quirks.c says which driver does, and why it matters. */
#ifndef VERBS_QUIRKS_H
#define VERBS_QUIRKS_H

#include <infiniband/verbs.h>
#include <stdbool.h>

enum verbs_quirk {
	QUIRK_UNORDERED_WRITES = 1 << 0,
	QUIRK_ENDLESS_RETRIES = 1 << 1,
	QUIRK_UNCHECKED_WINDOWS = 1 << 2,
	QUIRK_WRONG_INVALIDATE_FLAG = 1 << 3,
	QUIRK_WRONG_LENGTH_ERROR = 1 << 4,
	QUIRK_RECEIVE_NEEDS_SEGMENT = 1 << 5,
	QUIRK_NO_SOLICITED_EVENTS = 1 << 6,
	QUIRK_BAD_MMAP_OFFSET = 1 << 7,
	QUIRK_KERNEL_TCP = 1 << 8,
	QUIRK_NO_LATE_FLUSHES = 1 << 9,
	QUIRK_READS_NEED_NO_REMOTE_WRITE = 1 << 10,
	QUIRK_NO_CQ_RESIZE = 1 << 11,
	QUIRK_DESTROY_RACES_POLL = 1 << 12,
	QUIRK_FALSE_DEVICE_FATAL = 1 << 13,
	QUIRK_FENCES_SENDS_ONLY = 1 << 14,
	QUIRK_NO_READ_DEPTHS = 1 << 15,
	QUIRK_NO_INVALIDATE = 1 << 16,
	QUIRK_TRIMS_QUEUES = 1 << 17,
	QUIRK_POST_RAISES_SIGPIPE = 1 << 18,
	QUIRK_ERROR_STATE_LAGS = 1 << 19,
	QUIRK_FAILS_ANSWERED_READS = 1 << 20,
	QUIRK_LENDS_UNSIGNALLED = 1 << 21,
};

unsigned int verbs_quirks_of(const struct ibv_device_attr *attr, bool iwarp);

/* For QUIRK_BAD_MMAP_OFFSET: a CQ to make before any other queue of @context, and never to use. */
struct ibv_cq *verbs_cover_bad_mmap_offset(struct ibv_context *context);

/* For QUIRK_TRIMS_QUEUES: how many receives a queue holds, or max_qp_wr if that is unknown. */
int verbs_probe_receive_depth(struct ibv_context *context, const struct ibv_device_attr *device);

#endif
