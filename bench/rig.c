// SPDX-License-Identifier: BSD-2-Clause
/* Opens an adapter, and connects it to itself. */
#include "bench/rig.h"

#include <dat2/dat_ib_extensions.h>

enum {
	QUEUE_LENGTH = 64,
	TIMEOUT_US = 60000000
};

static DAT_EVD_HANDLE create_evd(const struct rig *rig, DAT_EVD_FLAGS flags)
{
	DAT_EVD_HANDLE evd;

	must(dat_evd_create(rig->ia, QUEUE_LENGTH, DAT_HANDLE_NULL, flags, &evd), "create an EVD");
	return evd;
}

void rig_open(struct rig *rig, char *adapter)
{
	DAT_EVD_HANDLE async_evd = DAT_HANDLE_NULL;
	DAT_PSP_HANDLE psp;
	DAT_IA_ATTR attr;

	must(dat_ia_open(adapter, QUEUE_LENGTH, &async_evd, &rig->ia), "open the adapter");
	must(dat_ia_query(rig->ia, &async_evd, DAT_IA_FIELD_ALL, &attr, 0, NULL),
	     "query the adapter");
	rig->address = attr.ia_address_ptr;
	must(dat_pz_create(rig->ia, &rig->pz), "create a protection zone");
	rig->requests = create_evd(rig, DAT_EVD_CR_FLAG);
	rig->active_events = create_evd(rig, DAT_EVD_CONNECTION_FLAG);
	rig->passive_events = create_evd(rig, DAT_EVD_CONNECTION_FLAG);
	must(dat_psp_create_any(rig->ia, &rig->port, rig->requests, DAT_PSP_CONSUMER_FLAG, &psp),
	     "listen");
}

void rig_close(const struct rig *rig)
{
	must(dat_ia_close(rig->ia, DAT_CLOSE_ABRUPT_FLAG), "close the adapter");
}

DAT_LMR_TRIPLET rig_register(const struct rig *rig, void *start, uint32_t size,
			     DAT_RMR_CONTEXT *remote_key)
{
	const DAT_REGION_DESCRIPTION where = { .for_va = start };
	DAT_LMR_CONTEXT key;
	DAT_LMR_HANDLE lmr;
	DAT_VADDR address;
	DAT_VLEN length;

	must(dat_lmr_create(rig->ia, DAT_MEM_TYPE_VIRTUAL, where, size, rig->pz,
			    DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA, &lmr, &key, remote_key, &length,
			    &address),
	     "register the buffers");
	return (DAT_LMR_TRIPLET){ (uintptr_t)start, size, key };
}

void lane_open(const struct rig *rig, struct lane *lane, int queues)
{
	DAT_LMR_CONTEXT key;

	*lane = (struct lane){ .receives = create_evd(rig, DAT_EVD_DTO_FLAG) };
	lane->sends = queues == 1 ? lane->receives : create_evd(rig, DAT_EVD_DTO_FLAG);
	key = rig_register(rig, lane, sizeof(*lane), &lane->remote_key).lmr_context;
	lane->in_segment = (DAT_LMR_TRIPLET){ (uintptr_t)&lane->in, sizeof(lane->in), key };
	lane->out_segment = (DAT_LMR_TRIPLET){ (uintptr_t)&lane->out, sizeof(lane->out), key };
}

static DAT_EVENT expect(DAT_EVD_HANDLE evd, DAT_EVENT_NUMBER wanted)
{
	DAT_EVENT event;
	DAT_COUNT more;

	must(dat_evd_wait(evd, TIMEOUT_US, 1, &event, &more), "wait for a connection's event");
	if (event.event_number != wanted)
		fatal("got %s, not %s", describe_event(event.event_number), describe_event(wanted));
	return event;
}

static DAT_EP_HANDLE create_ep(const struct rig *rig, const struct lane *lane,
			       DAT_EVD_HANDLE events)
{
	DAT_EP_HANDLE ep;

	must(dat_ep_create(rig->ia, rig->pz, lane->receives, lane->sends, events, NULL, &ep),
	     "create an endpoint");
	return ep;
}

static void start_connecting(const struct rig *rig, DAT_EP_HANDLE ep, DAT_CONN_QUAL port)
{
	must(dat_ep_connect(ep, rig->address, port, TIMEOUT_US, 0, NULL, DAT_QOS_BEST_EFFORT,
			    DAT_CONNECT_DEFAULT_FLAG),
	     "connect");
}

static void accept_next(const struct rig *rig, DAT_EP_HANDLE ep, DAT_EVENT_NUMBER request)
{
	const DAT_EVENT event = expect(rig->requests, request);

	must(dat_cr_accept(event.event_data.cr_arrival_event_data.cr_handle, ep, 0, NULL),
	     "accept a connection");
}

DAT_EP_HANDLE rig_connect(const struct rig *rig, const struct lane *lane, DAT_CONN_QUAL port)
{
	DAT_EP_HANDLE ep = create_ep(rig, lane, rig->active_events);

	start_connecting(rig, ep, port);
	expect(rig->active_events, DAT_CONNECTION_EVENT_ESTABLISHED);
	return ep;
}

DAT_EP_HANDLE rig_accept(const struct rig *rig, const struct lane *lane)
{
	DAT_EP_HANDLE ep = create_ep(rig, lane, rig->passive_events);

	accept_next(rig, ep, DAT_CONNECTION_REQUEST_EVENT);
	expect(rig->passive_events, DAT_CONNECTION_EVENT_ESTABLISHED);
	return ep;
}

DAT_EVENT pair_join(const struct rig *rig, struct pair pair, bool datagrams)
{
	const DAT_EVENT_NUMBER asked =
		datagrams ? (DAT_EVENT_NUMBER)DAT_IB_UD_CONNECTION_REQUEST_EVENT :
			    DAT_CONNECTION_REQUEST_EVENT;
	const DAT_EVENT_NUMBER joined =
		datagrams ? (DAT_EVENT_NUMBER)DAT_IB_UD_CONNECTION_EVENT_ESTABLISHED :
			    DAT_CONNECTION_EVENT_ESTABLISHED;
	DAT_EVENT event;

	start_connecting(rig, pair.sender, rig->port);
	accept_next(rig, pair.receiver, asked);
	event = expect(rig->active_events, joined);
	expect(rig->passive_events, joined);
	return event;
}

struct pair pair_connect(const struct rig *rig, const struct lane *lane)
{
	const struct pair pair = { create_ep(rig, lane, rig->active_events),
				   create_ep(rig, lane, rig->passive_events) };

	pair_join(rig, pair, false);
	return pair;
}

void pair_close(const struct rig *rig, struct pair pair)
{
	must(dat_ep_disconnect(pair.sender, DAT_CLOSE_ABRUPT_FLAG), "disconnect");
	expect(rig->active_events, DAT_CONNECTION_EVENT_DISCONNECTED);
	expect(rig->passive_events, DAT_CONNECTION_EVENT_DISCONNECTED);
	must(dat_ep_free(pair.sender), "free an endpoint");
	must(dat_ep_free(pair.receiver), "free an endpoint");
}
