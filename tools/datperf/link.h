/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The connections between the two ends. The control connection carries orders and answers. The
 * data connections share an EVD of their own, and the first carries the traffic that is measured.
 */
#ifndef DATPERF_LINK_H
#define DATPERF_LINK_H

#include "tools/datperf/adapter.h"
#include "tools/datperf/channel.h"

enum {
	NOTE_BYTES = 8,
	/* A window of messages that fits in this has a slot for each; larger ones share one slot.
	 */
	RING_BYTES = 128 << 10,
};

/* What the client decides for the whole run. */
struct plan {
	uint32_t max_size;
	uint32_t window;
	uint32_t connections;
	bool wait;
	bool datagrams;
};

struct link {
	struct adapter adapter;
	struct watch watch;
	struct plan plan;
	struct channel control, data;
	struct channel idle; /* the datagrams' or, while they are measured, the connection's */

	DAT_EVD_HANDLE cr_evd; /* null in the client */
	struct sockaddr_storage server;
	struct sockaddr_in6 server_ia; /* the address that its adapter reports */
	DAT_CONN_QUAL port;

	struct region small; /* holds the control messages, the notes and a datagram's header */
	DAT_LMR_TRIPLET control_in, control_out;
	DAT_LMR_TRIPLET note_in, note_out; /* credits and fences, which have no content */

	struct region in, out;
	DAT_RMR_TRIPLET peer_in, peer_out;
};

static inline bool link_is_server(const struct link *link)
{
	return link->cr_evd;
}

/* Pins the calling thread, but not the threads that the provider has started by then. */
void link_open(struct link *link, const char *adapter, int cpu);
/* Makes this end the server. Port 0 means any; either way it ends up in link->port. */
void link_listen(struct link *link, uint16_t port);
/* Makes this end the client of the address in its field server. */
void link_aim(struct link *link, uint16_t port, uint64_t timeout_ns);
void link_connect_control(struct link *link);
/* The largest window that the adapter allows. */
uint32_t link_max_window(const struct link *link);
/* The largest datagram, or 0 if the adapter has none. */
uint32_t link_max_datagram(const struct link *link);
/* Exchanges the data connection and the datagram endpoint. */
void link_switch_channels(struct link *link);
/* Allocates what link->plan needs. */
void link_allocate(struct link *link);
void link_connect_data(struct link *link);
void link_close(struct link *link);

/* A connection that carries nothing. Each side passes a token, and must be passed the same. */
DAT_EP_HANDLE link_connect_idle(struct link *link, uint64_t token);
void link_disconnect(struct link *link, DAT_EP_HANDLE ep);

#endif
