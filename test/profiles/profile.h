/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A preloaded library that makes a software device behave as the driver that DAPL_TEST_PROFILE
 * names. It is a model, written from the drivers' source: doc/testing.md says what that proves.
 *
 * Where the driver would refuse a call, so does the model. Where the driver would crash or corrupt
 * memory, the model prints what happened and aborts.
 */
#ifndef TEST_PROFILE_H
#define TEST_PROFILE_H

#include <stdbool.h>
#include <stdint.h>

#include <infiniband/verbs.h>

enum profile_windows {
	WINDOWS_1 = 0x1,
	WINDOWS_2 = 0x2,
	WINDOWS_BOTH = WINDOWS_1 | WINDOWS_2
};

/* What becomes of the completions that a destroyed QP leaves in its CQs. */
enum profile_leftovers {
	LEFTOVERS_VANISH,
	LEFTOVERS_STAY,
	LEFTOVERS_ARE_FATAL
};

enum profile_resize {
	RESIZE_ABSENT,
	RESIZE_WORKS,
	RESIZE_UNMAPS /* it is slow, and when the kernel refuses, the CQ in use is unmapped */
};

enum profile_behaviour {
	PINS_QUEUES = 1 << 0,	       /* they count against RLIMIT_MEMLOCK */
	SIZES_QUEUE_IN_BYTES = 1 << 1, /* so its depth depends on the size of a request */
	SCATTERS_IN_POLL = 1 << 2,     /* the poll copies a small message to its buffer */
	WINDOWS_UP_TO_2_GIB = 1 << 3,
	INLINES_FIRST_SGE = 1 << 4,
	HIDES_READ_DEPTHS = 1 << 5, /* on iWARP, in requests and accepts */
	IGNORES_INLINE = 1 << 6,
	FENCES_ONLY_SENDS = 1 << 7,
	QP_ERROR_IS_DEVICE_FATAL = 1 << 8,
	DESTROY_RACES_POLL = 1 << 9,
	LEAVES_ERRNO = 1 << 10, /* when it refuses a QP */
	LACKS_INVALIDATE = 1 << 11,
	FLUSH_LEAVES_FIELDS = 1 << 12, /* opcode and wc_flags are not written */
};

struct profile {
	const char *name;
	uint32_t vendor_id;
	uint32_t vendor_part_id;
	uint32_t depth;
	uint32_t receive_depth; /* if it is set, a deeper queue is trimmed to it in silence */
	uint32_t sges;
	uint32_t read_sges;
	uint32_t max_inline;
	int reads_in;
	int reads_out;
	int reads_in_all; /* max_res_rd_atom */
	uint32_t max_message;
	enum profile_windows windows_flagged;
	enum profile_windows windows_working;
	bool reports_max_mw;
	bool srqs;
	bool atomics;
	enum profile_resize resize;
	enum profile_leftovers leftovers;
	unsigned int behaviours;
};

extern const struct profile *profile;

/* What a test can see. */

/* The entries of all the CQs that exist. */
long profile_cq_entries(void);
/* The type of service that was last set on an id, or -1. */
int profile_last_tos(void);

/* What a test can make happen. */

/* While this is set, messages take a buffer but never finish arriving, until their QP flushes. */
void profile_stall_arrivals(bool stall);
int profile_stalled_arrivals(void);

/* The next rdma_resolve_route() blocks until the release, as it does on a slow ibacm. */
void profile_hold_route(void);
bool profile_route_is_held(void);
void profile_release_route(void);

/* The next request is rejected as stale: the listener's host still knows its QP number. */
void profile_reject_as_stale(void);

/* Contexts that are opened from now on take the events below. */
void profile_enable_events(void);
/* Raise @type about the newest QP, its receive CQ, its SRQ, or its port, as @type requires. */
void profile_raise(enum ibv_event_type type);

#endif
