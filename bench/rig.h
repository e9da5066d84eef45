/* SPDX-License-Identifier: BSD-2-Clause */
/* Both ends of DAT connections in one process, on any provider. Every failure is fatal. */
#ifndef BENCH_RIG_H
#define BENCH_RIG_H

#include <stdbool.h>
#include <stdint.h>

#include "tools/common/report.h"

struct rig {
	DAT_IA_HANDLE ia;
	DAT_PZ_HANDLE pz;
	DAT_EVD_HANDLE requests, active_events, passive_events;
	DAT_IA_ADDRESS_PTR address;
	DAT_CONN_QUAL port;
};

struct pair {
	DAT_EP_HANDLE sender, receiver;
};

/* What one thread needs to pass 8-byte messages. The two EVDs may be the same. */
struct lane {
	_Alignas(128) uint64_t in;
	uint64_t out;
	DAT_LMR_TRIPLET in_segment, out_segment;
	DAT_RMR_CONTEXT remote_key;
	DAT_EVD_HANDLE receives, sends;
};

void rig_open(struct rig *rig, char *adapter);
void rig_close(const struct rig *rig);
/* Returns the whole of the new LMR. */
DAT_LMR_TRIPLET rig_register(const struct rig *rig, void *start, uint32_t size,
			     DAT_RMR_CONTEXT *remote_key);
/* The lane is registered, so it must stay where it is until the rig closes. */
void lane_open(const struct rig *rig, struct lane *lane, int queues);
/* The endpoints have the default attributes. */
struct pair pair_connect(const struct rig *rig, const struct lane *lane);
/* Connects endpoints that the caller has made. Returns the event that the sender got. */
DAT_EVENT pair_join(const struct rig *rig, struct pair pair, bool datagrams);
void pair_close(const struct rig *rig, struct pair pair);
/* The two ends of a connection between two rigs on one host. */
DAT_EP_HANDLE rig_connect(const struct rig *rig, const struct lane *lane, DAT_CONN_QUAL port);
DAT_EP_HANDLE rig_accept(const struct rig *rig, const struct lane *lane);

static inline void lane_post(struct lane *lane, struct pair pair)
{
	const DAT_DTO_COOKIE cookie = { .as_64 = 0 };

	must(dat_ep_post_recv(pair.receiver, 1, &lane->in_segment, cookie,
			      DAT_COMPLETION_DEFAULT_FLAG),
	     "post a receive");
	must(dat_ep_post_send(pair.sender, 1, &lane->out_segment, cookie,
			      DAT_COMPLETION_DEFAULT_FLAG),
	     "post a send");
}

/* Dequeues once. Returns whether there was a completion. */
static inline bool take_completion(DAT_EVD_HANDLE evd)
{
	DAT_EVENT event;
	const DAT_RETURN ret = dat_evd_dequeue(evd, &event);

	if (DAT_GET_TYPE(ret) == DAT_QUEUE_EMPTY)
		return false;
	must(ret, "dequeue an event");
	if (event.event_data.dto_completion_event_data.status != DAT_DTO_SUCCESS)
		fatal("a transfer failed");
	return true;
}

#endif
