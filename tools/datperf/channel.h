/* SPDX-License-Identifier: BSD-2-Clause */
/* Posts on one endpoint and counts its completions, which share an EVD. This is the hot path. */
#ifndef DATPERF_CHANNEL_H
#define DATPERF_CHANNEL_H

#include <stdbool.h>

#include "tools/common/report.h"
#include "tools/datperf/await.h"

#include <dat2/dat_ib_extensions.h>

/* A request's cookie is its number, from 1. A receive's is 0: not every provider names the DTO. */
struct channel {
	DAT_EP_HANDLE ep;
	DAT_EVD_HANDLE evd;
	const struct watch *watch;
	DAT_IB_ADDR_HANDLE peer; /* of a datagram endpoint */
	DAT_LMR_TRIPLET header;	 /* where a datagram's header goes; empty on a connection */
	DAT_EVENT_NUMBER completion;
	bool sleeps;
	uint32_t window;	 /* the most requests, and the most receives, outstanding */
	uint32_t receive_length; /* that each message must have */
	uint64_t posted;	 /* the last request */
	uint64_t signalled;	 /* the last request that will give an event */
	uint64_t completed;	 /* the last request that did */
	uint64_t arrived;	 /* messages received and not yet taken */
};

void channel_fail(const struct channel *channel, const DAT_EVENT *event)
	__attribute__((noreturn, cold));

/* Takes one completion. */
static inline void channel_progress(struct channel *channel)
{
	DAT_EVENT event;
	const DAT_DTO_COMPLETION_EVENT_DATA *dto = &event.event_data.dto_completion_event_data;

	if (channel->sleeps)
		await_sleeping(channel->watch, channel->evd, &event);
	else
		await_polling(channel->watch, channel->evd, &event);
	if (event.event_number != channel->completion || dto->status != DAT_DTO_SUCCESS)
		channel_fail(channel, &event);
	if (dto->user_cookie.as_64)
		channel->completed = dto->user_cookie.as_64;
	else if (dto->transfered_length == channel->header.segment_length + channel->receive_length)
		channel->arrived++;
	else
		channel_fail(channel, &event);
}

static inline void channel_take_message(struct channel *channel)
{
	while (!channel->arrived)
		channel_progress(channel);
	channel->arrived--;
}

/* Call between posts. Afterwards the buffer posted a window ago may be used again. */
static inline void channel_make_room(struct channel *channel)
{
	while (channel->posted - channel->completed >= channel->window)
		channel_progress(channel);
}

/* The last request must have been posted with signal set. */
static inline void channel_drain(struct channel *channel)
{
	while (channel->completed != channel->posted)
		channel_progress(channel);
}

/* Numbers a request. Unless it asks for an event, only two in a window give one. */
static inline DAT_COMPLETION_FLAGS channel_next_request(struct channel *channel, bool signal)
{
	channel->posted++;
	if (!signal && channel->posted - channel->signalled < channel->window / 2)
		return DAT_COMPLETION_SUPPRESS_FLAG;
	channel->signalled = channel->posted;
	return DAT_COMPLETION_DEFAULT_FLAG;
}

static inline void channel_post_receive(struct channel *channel, DAT_LMR_TRIPLET *local)
{
	DAT_LMR_TRIPLET iov[] = { channel->header, *local };
	const bool datagram = channel->header.segment_length;

	must(dat_ep_post_recv(channel->ep, 1 + datagram, datagram ? iov : local,
			      (DAT_DTO_COOKIE){ .as_64 = 0 }, DAT_COMPLETION_DEFAULT_FLAG),
	     "post a receive");
}

static inline void channel_send(struct channel *channel, DAT_LMR_TRIPLET *local, bool signal)
{
	const DAT_COMPLETION_FLAGS flags = channel_next_request(channel, signal);
	const DAT_DTO_COOKIE cookie = { .as_64 = channel->posted };

	if (channel->peer.ah)
		must(dat_ib_post_send_ud(channel->ep, 1, local, &channel->peer, cookie, flags),
		     "post a datagram");
	else
		must(dat_ep_post_send(channel->ep, 1, local, cookie, flags), "post a send");
}

static inline void channel_write(struct channel *channel, DAT_LMR_TRIPLET *local,
				 const DAT_RMR_TRIPLET *remote, bool signal)
{
	const DAT_COMPLETION_FLAGS flags = channel_next_request(channel, signal);
	const DAT_DTO_COOKIE cookie = { .as_64 = channel->posted };

	must(dat_ep_post_rdma_write(channel->ep, 1, local, cookie, remote, flags), "post a write");
}

static inline void channel_read(struct channel *channel, DAT_LMR_TRIPLET *local,
				const DAT_RMR_TRIPLET *remote, bool signal)
{
	const DAT_COMPLETION_FLAGS flags = channel_next_request(channel, signal);
	const DAT_DTO_COOKIE cookie = { .as_64 = channel->posted };

	must(dat_ep_post_rdma_read(channel->ep, 1, local, cookie, remote, flags), "post a read");
}

#endif
