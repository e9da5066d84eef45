// SPDX-License-Identifier: BSD-2-Clause
/* Sets up the connections between the two ends, and takes them down. */
#include <endian.h>
#include <errno.h>
#include <inttypes.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "tools/datperf/control.h"
#include "tools/datperf/link.h"
#include "tools/datperf/options.h"

enum {
	SPARE_DTOS = 4, /* dapl 2.1 cannot fill a queue to the last slot */
	MAX_READS = 16,
	SMALL_STRIDE = 256,
	DATAGRAM_HEADER = 40,
};

/* The token of the control connection: "datperf", and the version of the protocol. */
#define GREETING UINT64_C(0x6461747065726601)

static uint32_t least(uint32_t a, uint32_t b)
{
	return a < b ? a : b;
}

static void pin(int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	if (sched_setaffinity(0, sizeof(set), &set))
		fatal("cannot run on CPU %d: %s", cpu,
		      errno == EINVAL ? "it is absent or not allowed" : strerror(errno));
}

void link_open(struct link *link, const char *adapter, int cpu)
{
	*link = (struct link){ 0 };
	adapter_open(&link->adapter, adapter);
	if (cpu != ANY_CPU)
		pin(cpu);
	link->watch.conn_evd = adapter_create_evd(&link->adapter, 1024, DAT_EVD_CONNECTION_FLAG);
	link->small = adapter_allocate(&link->adapter, 5 * SMALL_STRIDE);
	link->control_in = region_part(&link->small, 0, sizeof(struct message));
	link->control_out = region_part(&link->small, SMALL_STRIDE, sizeof(struct message));
	link->note_in = region_part(&link->small, 2 * SMALL_STRIDE, NOTE_BYTES);
	link->note_out = region_part(&link->small, 3 * SMALL_STRIDE, NOTE_BYTES);
}

void link_listen(struct link *link, uint16_t port)
{
	DAT_IA_HANDLE ia = link->adapter.ia;
	DAT_PSP_HANDLE psp;
	DAT_RETURN ret;

	link->cr_evd = adapter_create_evd(&link->adapter, 8, DAT_EVD_CR_FLAG);
	link->port = port;
	if (port)
		ret = dat_psp_create(ia, port, link->cr_evd, DAT_PSP_CONSUMER_FLAG, &psp);
	else
		ret = dat_psp_create_any(ia, &link->port, link->cr_evd, DAT_PSP_CONSUMER_FLAG,
					 &psp);
	if (DAT_GET_TYPE(ret) == DAT_CONN_QUAL_IN_USE)
		fatal("port %u is in use: choose another with --port", port);
	must(ret, "listen");
}

void link_aim(struct link *link, uint16_t port, uint64_t timeout_ns)
{
	link->port = port;
	link->watch.timeout_ns = timeout_ns;
}

static DAT_EP_HANDLE create_ep(const struct link *link, DAT_EVD_HANDLE evd, uint32_t window,
			       uint32_t max_size, bool datagram)
{
	const DAT_IA_ATTR *limits = &link->adapter.attr;
	const DAT_EP_ATTR attr = {
		.service_type =
			datagram ? (DAT_SERVICE_TYPE)DAT_IB_SERVICE_TYPE_UD : DAT_SERVICE_TYPE_RC,
		.max_message_size = max_size,
		.max_rdma_size = max_size,
		.max_recv_dtos = window + SPARE_DTOS,
		.max_request_dtos = window + SPARE_DTOS,
		.max_recv_iov = 1 + datagram,
		.max_request_iov = 1,
		.max_rdma_read_in = least(MAX_READS, limits->max_rdma_read_per_ep_in),
		.max_rdma_read_out = least(MAX_READS, limits->max_rdma_read_per_ep_out),
		.max_rdma_read_iov = 1,
		.max_rdma_write_iov = 1,
	};
	DAT_EP_HANDLE ep;

	must(dat_ep_create(link->adapter.ia, link->adapter.pz, evd, evd, link->watch.conn_evd,
			   &attr, &ep),
	     "create an endpoint");
	return ep;
}

static void open_channel(struct link *link, struct channel *channel, uint32_t window,
			 uint32_t max_size)
{
	const bool datagram = channel->header.segment_length;

	channel->completion =
		datagram ? (DAT_EVENT_NUMBER)DAT_IB_DTO_EVENT : DAT_DTO_COMPLETION_EVENT;
	channel->watch = &link->watch;
	channel->window = window;
	channel->evd =
		adapter_create_evd(&link->adapter, 2 * (window + SPARE_DTOS), DAT_EVD_DTO_FLAG);
	channel->ep = create_ep(link, channel->evd, window, max_size, datagram);
}

/* Waits for the next connection event, which must be this endpoint's. */
static void await_connection(const struct link *link, DAT_EP_HANDLE ep, DAT_EVENT *event)
{
	await_sleeping(&link->watch, link->watch.conn_evd, event);
	if (event->event_data.connect_event_data.ep_handle != ep)
		lost_peer(describe_event(event->event_number));
}

/* A transport may pad private data. */
static bool is_token(const void *data, DAT_COUNT size, uint64_t wire_token)
{
	return size >= (DAT_COUNT)sizeof(wire_token) &&
	       !memcmp(data, &wire_token, sizeof(wire_token));
}

/* What the server accepts with. A datagram endpoint cannot be resolved through any other address.
 */
struct answer {
	uint64_t wire_token;
	struct sockaddr_in6 address;
};

static bool is_established(const DAT_EVENT *event)
{
	return event->event_number == DAT_CONNECTION_EVENT_ESTABLISHED ||
	       (int)event->event_number == DAT_IB_UD_CONNECTION_EVENT_ESTABLISHED;
}

static DAT_EVENT connect_ep(struct link *link, DAT_EP_HANDLE ep, uint64_t wire_token)
{
	struct sockaddr *server = ep == link->idle.ep ? (struct sockaddr *)&link->server_ia :
							(struct sockaddr *)&link->server;
	const DAT_CONNECTION_EVENT_DATA *reply;
	DAT_EVENT event;

	must(dat_ep_connect(ep, server, link->port, DAT_TIMEOUT_INFINITE, sizeof(wire_token),
			    &wire_token, DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG),
	     "connect");
	await_connection(link, ep, &event);
	if (!is_established(&event)) {
		const struct address_text address = describe_address(server);

		fatal("cannot connect to %s port %" PRIu64 ": %s", address.text,
		      (uint64_t)link->port, describe_event(event.event_number));
	}
	reply = &event.event_data.connect_event_data;
	if (!is_token(reply->private_data, reply->private_data_size, wire_token))
		fatal("wrong payload in the server's private data: is it this version of datperf?");
	if (reply->private_data_size >= (DAT_COUNT)sizeof(struct answer))
		memcpy(&link->server_ia,
		       (const char *)reply->private_data + offsetof(struct answer, address),
		       sizeof(link->server_ia));
	return event;
}

static DAT_EVENT accept_ep(struct link *link, DAT_EP_HANDLE ep, uint64_t wire_token)
{
	const struct sockaddr *own = link->adapter.attr.ia_address_ptr;
	struct answer answer = { .wire_token = wire_token };
	DAT_CR_PARAM request;
	DAT_CR_HANDLE cr;
	DAT_EVENT event;

	for (;;) {
		await_sleeping(&link->watch, link->cr_evd, &event);
		cr = event.event_data.cr_arrival_event_data.cr_handle;
		must(dat_cr_query(cr, DAT_CR_FIELD_ALL, &request), "query a connection request");
		if (is_token(request.private_data, request.private_data_size, wire_token))
			break;
		report("refused a connection with the wrong private data");
		must(dat_cr_reject(cr, 0, NULL), "reject a connection");
	}
	memcpy(&answer.address, own, address_length(own));
	must(dat_cr_accept(cr, ep, sizeof(answer), &answer), "accept a connection");
	await_connection(link, ep, &event);
	if (!is_established(&event))
		lost_peer(describe_event(event.event_number));
	return event;
}

/* Returns the event that says that it is established. */
static DAT_EVENT join(struct link *link, DAT_EP_HANDLE ep, uint64_t token)
{
	return link_is_server(link) ? accept_ep(link, ep, htobe64(token)) :
				      connect_ep(link, ep, htobe64(token));
}

void link_connect_control(struct link *link)
{
	open_channel(link, &link->control, 1, sizeof(struct message));
	link->control.sleeps = true;
	link->control.receive_length = sizeof(struct message);
	channel_post_receive(&link->control, &link->control_in);
	join(link, link->control.ep, GREETING);
}

uint32_t link_max_window(const struct link *link)
{
	const DAT_IA_ATTR *limits = &link->adapter.attr;

	return least(limits->max_dto_per_ep, limits->max_evd_qlen / 2) - SPARE_DTOS;
}

uint32_t link_max_datagram(const struct link *link)
{
	const char *mtu = adapter_attribute(&link->adapter, "DAT_IB_TRANSPORT_MTU");
	const char *datagrams = adapter_attribute(&link->adapter, DAT_IB_ATTR_UD);

	return mtu && datagrams && !strcmp(datagrams, "TRUE") ? (uint32_t)strtoul(mtu, NULL, 10) :
								0;
}

void link_switch_channels(struct link *link)
{
	const struct channel data = link->data;

	link->data = link->idle;
	link->idle = data;
}

static void open_datagram_channel(struct link *link)
{
	if (!link_max_datagram(link))
		fatal("%s has no datagrams: use an scm or a ucm adapter", link->adapter.name);
	link->idle.header = region_part(&link->small, 4 * SMALL_STRIDE, DATAGRAM_HEADER);
	open_channel(link, &link->idle, link->plan.window, link_max_datagram(link));
	link->idle.sleeps = link->plan.wait;
}

static void resolve_datagram_peer(struct link *link)
{
	const DAT_EVENT event = join(link, link->idle.ep, 0);
	DAT_IB_EXTENSION_EVENT_DATA extension;

	memcpy(&extension, event.event_extension_data, sizeof(extension));
	link->idle.peer = extension.remote_ah;
}

void link_allocate(struct link *link)
{
	const DAT_IA_ATTR *limits = &link->adapter.attr;
	const uint32_t max_size = least(limits->max_message_size, limits->max_rdma_size);
	const struct plan *plan = &link->plan;
	const uint32_t bytes = plan->max_size > RING_BYTES ? plan->max_size : RING_BYTES;

	if (plan->max_size > max_size)
		fatal("%s moves at most %u bytes at once", link->adapter.name, max_size);
	if (plan->window > link_max_window(link))
		fatal("%s allows a window of at most %u", link->adapter.name,
		      link_max_window(link));
	link->in = adapter_allocate(&link->adapter, bytes);
	link->out = adapter_allocate(&link->adapter, bytes);
	open_channel(link, &link->data, plan->window, least(bytes, max_size));
	link->data.sleeps = plan->wait;
	if (plan->datagrams)
		open_datagram_channel(link);
}

void link_connect_data(struct link *link)
{
	join(link, link->data.ep, 0);
	if (link->plan.datagrams)
		resolve_datagram_peer(link);
	for (uint32_t i = 1; i < link->plan.connections; i++)
		link_connect_idle(link, i);
}

DAT_EP_HANDLE link_connect_idle(struct link *link, uint64_t token)
{
	DAT_EP_HANDLE ep = create_ep(link, link->data.evd, 1, NOTE_BYTES, false);

	join(link, ep, token);
	return ep;
}

void link_disconnect(struct link *link, DAT_EP_HANDLE ep)
{
	DAT_EVENT event;

	if (!link_is_server(link))
		must(dat_ep_disconnect(ep, DAT_CLOSE_ABRUPT_FLAG), "disconnect");
	await_connection(link, ep, &event);
	if (event.event_number != DAT_CONNECTION_EVENT_DISCONNECTED)
		lost_peer(describe_event(event.event_number));
	must(dat_ep_free(ep), "free an endpoint");
}

void link_close(struct link *link)
{
	DAT_EVENT event;

	/* The client goes first, so that the server's last answer is not flushed. */
	if (link_is_server(link))
		await_sleeping(&link->watch, link->watch.conn_evd, &event);
	adapter_close(&link->adapter);
	free(link->small.bytes);
	free(link->in.bytes);
	free(link->out.bytes);
}
