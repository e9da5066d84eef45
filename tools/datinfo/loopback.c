// SPDX-License-Identifier: BSD-2-Clause
/* Connects an adapter to itself, and checks a send, an RDMA write and an RDMA read. */
#include <string.h>

#include "tools/common/report.h"
#include "tools/datinfo/commands.h"

enum {
	PATIENCE_US = 30 * 1000 * 1000,
	QUEUE_LENGTH = 8,
	SIZE = 1024,
};

enum buffer {
	SOURCE,
	RECEIVED,
	WRITTEN,
	READ_BACK,
	BUFFERS
};

/* Static, because a transfer that timed out may land until the adapter is closed. */
static unsigned char buffers[BUFFERS][SIZE];

struct end {
	DAT_EP_HANDLE ep;
	DAT_EVD_HANDLE connection, transfers;
};

struct loop {
	const struct probe *probe;
	char *why;
	DAT_PZ_HANDLE pz;
	DAT_LMR_CONTEXT lmr_context;
	DAT_RMR_CONTEXT rmr_context;
	struct end client, server;
	DAT_EVENT event; /* the latest */
};

static bool fail(const struct loop *l, const char *action, const char *cause)
{
	snprintf(l->why, SENTENCE_SIZE, "cannot %s: %s", action, cause);
	return false;
}

static bool done(const struct loop *l, DAT_RETURN ret, const char *action)
{
	const struct return_text code = describe_return(ret);

	return ret == DAT_SUCCESS || fail(l, action, code.text);
}

static bool await(struct loop *l, DAT_EVD_HANDLE evd, DAT_EVENT_NUMBER wanted, const char *action)
{
	DAT_DTO_COMPLETION_STATUS status;
	DAT_COUNT more;

	if (!done(l, dat_evd_wait(evd, PATIENCE_US, 1, &l->event, &more), action))
		return false;
	if (l->event.event_number != wanted)
		return fail(l, action, describe_event(l->event.event_number));
	if (wanted != DAT_DTO_COMPLETION_EVENT)
		return true;
	status = l->event.event_data.dto_completion_event_data.status;
	return status == DAT_DTO_SUCCESS || fail(l, action, describe_status(status));
}

static bool create_evd(const struct loop *l, DAT_EVD_FLAGS flags, DAT_EVD_HANDLE *evd)
{
	return done(l, dat_evd_create(l->probe->ia, QUEUE_LENGTH, NULL, flags, evd),
		    "create an EVD");
}

/* Short queues, so that the check itself needs little locked memory. */
static bool create_end(const struct loop *l, struct end *end)
{
	DAT_EP_ATTR attr = {
		.service_type = DAT_SERVICE_TYPE_RC,
		.max_message_size = SIZE,
		.max_rdma_size = SIZE,
		.max_recv_dtos = 1,
		.max_request_dtos = 1,
		.max_recv_iov = 1,
		.max_request_iov = 1,
		.max_rdma_read_in = 1,
		.max_rdma_read_out = 1,
		.max_rdma_read_iov = 1,
		.max_rdma_write_iov = 1,
	};

	return create_evd(l, DAT_EVD_CONNECTION_FLAG, &end->connection) &&
	       create_evd(l, DAT_EVD_DTO_FLAG, &end->transfers) &&
	       done(l,
		    dat_ep_create(l->probe->ia, l->pz, end->transfers, end->transfers,
				  end->connection, &attr, &end->ep),
		    "create an endpoint");
}

static bool set_up(struct loop *l)
{
	const DAT_REGION_DESCRIPTION region = { .for_va = buffers };
	DAT_LMR_HANDLE lmr;
	DAT_VADDR address;
	DAT_VLEN length;

	memset(buffers, 0, sizeof(buffers));
	for (size_t i = 0; i < SIZE; i++)
		buffers[SOURCE][i] = (unsigned char)(i % 251 + 1);
	return done(l, dat_pz_create(l->probe->ia, &l->pz), "create a protection zone") &&
	       done(l,
		    dat_lmr_create(l->probe->ia, DAT_MEM_TYPE_VIRTUAL, region, sizeof(buffers),
				   l->pz, DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA, &lmr,
				   &l->lmr_context, &l->rmr_context, &length, &address),
		    "register memory") &&
	       create_end(l, &l->client) && create_end(l, &l->server);
}

/* A refusal reaches the client and not the listener, so a silent listener's cause is there. */
static bool await_request(struct loop *l, DAT_EVD_HANDLE requests)
{
	if (await(l, requests, DAT_CONNECTION_REQUEST_EVENT, "connect"))
		return true;
	if (dat_evd_dequeue(l->client.connection, &l->event) == DAT_SUCCESS)
		fail(l, "connect", describe_event(l->event.event_number));
	return false;
}

static bool connect_ends(struct loop *l)
{
	DAT_EVD_HANDLE requests;
	DAT_PSP_HANDLE psp;
	DAT_CONN_QUAL port;

	return create_evd(l, DAT_EVD_CR_FLAG, &requests) &&
	       done(l,
		    dat_psp_create_any(l->probe->ia, &port, requests, DAT_PSP_CONSUMER_FLAG, &psp),
		    "listen") &&
	       done(l,
		    dat_ep_connect(l->client.ep, l->probe->attr.ia_address_ptr, port, PATIENCE_US,
				   0, NULL, DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG),
		    "connect") &&
	       await_request(l, requests) &&
	       done(l,
		    dat_cr_accept(l->event.event_data.cr_arrival_event_data.cr_handle, l->server.ep,
				  0, NULL),
		    "accept") &&
	       await(l, l->client.connection, DAT_CONNECTION_EVENT_ESTABLISHED, "connect");
}

static DAT_LMR_TRIPLET segment_of(const struct loop *l, enum buffer buffer)
{
	return (DAT_LMR_TRIPLET){ (uintptr_t)buffers[buffer], SIZE, l->lmr_context };
}

static bool completes(struct loop *l, const struct end *end, DAT_RETURN posted, const char *action)
{
	return done(l, posted, action) &&
	       await(l, end->transfers, DAT_DTO_COMPLETION_EVENT, action);
}

static bool arrived(const struct loop *l, enum buffer buffer, const char *action)
{
	return !memcmp(buffers[buffer], buffers[SOURCE], SIZE) ||
	       fail(l, action, "the bytes that arrived are wrong");
}

static bool transfer(struct loop *l)
{
	DAT_RMR_TRIPLET remote = { (uintptr_t)buffers[WRITTEN], SIZE, l->rmr_context };
	DAT_LMR_TRIPLET source = segment_of(l, SOURCE), received = segment_of(l, RECEIVED);
	DAT_LMR_TRIPLET read_back = segment_of(l, READ_BACK);
	const DAT_DTO_COOKIE cookie = { NULL };
	const struct end *client = &l->client;

	/* The read follows the write, so by its end both have landed. */
	return done(l, dat_ep_post_recv(l->server.ep, 1, &received, cookie, 0), "post a receive") &&
	       completes(l, client, dat_ep_post_send(client->ep, 1, &source, cookie, 0), "send") &&
	       completes(l, &l->server, DAT_SUCCESS, "receive") && arrived(l, RECEIVED, "send") &&
	       completes(l, client,
			 dat_ep_post_rdma_write(client->ep, 1, &source, cookie, &remote, 0),
			 "write by RDMA") &&
	       completes(l, client,
			 dat_ep_post_rdma_read(client->ep, 1, &read_back, cookie, &remote, 0),
			 "read by RDMA") &&
	       arrived(l, WRITTEN, "write by RDMA") && arrived(l, READ_BACK, "read by RDMA");
}

bool loopback(const struct probe *probe, char why[SENTENCE_SIZE])
{
	struct loop l = { .probe = probe, .why = why };

	return set_up(&l) && connect_ends(&l) && transfer(&l);
}
