// SPDX-License-Identifier: BSD-2-Clause
/* The counted work, through bare verbs: an inline, signalled send, and a poll per completion. */
#include <arpa/inet.h>
#include <errno.h>
#include <string.h>

#include <rdma/rdma_cma.h>

#include "bench/count.h"
#include "tools/common/report.h"

enum {
	DEPTH = 16,
	MAX_INLINE = 64,
	TIMEOUT_MS = 60000
};

static struct {
	uint64_t in, out;
} buffers;
static struct ibv_sge in_segment, out_segment;
static struct ibv_cq *receives, *sends;
static struct ibv_qp *sender, *receiver;

static void counted_post(void)
{
	struct ibv_recv_wr receive = { .sg_list = &in_segment, .num_sge = 1 }, *bad_receive;
	struct ibv_send_wr *bad_send;
	struct ibv_send_wr send = { .sg_list = &out_segment,
				    .num_sge = 1,
				    .opcode = IBV_WR_SEND,
				    .send_flags = IBV_SEND_SIGNALED | IBV_SEND_INLINE };

	if (ibv_post_recv(receiver, &receive, &bad_receive))
		fatal("cannot post a receive");
	if (ibv_post_send(sender, &send, &bad_send))
		fatal("cannot post a send");
}

static inline bool poll_once(struct ibv_cq *cq)
{
	struct ibv_wc completion;
	const int count = ibv_poll_cq(cq, 1, &completion);

	if (!count)
		return false;
	if (count < 0 || completion.status != IBV_WC_SUCCESS)
		fatal("a transfer failed");
	return true;
}

static bool counted_take_receive(void)
{
	return poll_once(receives);
}

static bool counted_take_send(void)
{
	return poll_once(sends);
}

#define CHECK(ok)                                                      \
	do {                                                           \
		if (!(ok))                                             \
			fatal("failed: %s: %s", #ok, strerror(errno)); \
	} while (0)

/* Returns the id that the next event is for. */
static struct rdma_cm_id *expect(struct rdma_event_channel *channel, enum rdma_cm_event_type wanted)
{
	struct rdma_cm_event *event;
	struct rdma_cm_id *id;

	CHECK(!rdma_get_cm_event(channel, &event));
	if (event->event != wanted)
		fatal("got %s, not %s", rdma_event_str(event->event), rdma_event_str(wanted));
	id = event->id;
	rdma_ack_cm_event(event);
	return id;
}

static struct ibv_qp *create_qp(struct rdma_cm_id *id)
{
	struct ibv_qp_init_attr attr = { .send_cq = sends,
					 .recv_cq = receives,
					 .cap = { DEPTH, DEPTH, 1, 1, MAX_INLINE },
					 .qp_type = IBV_QPT_RC };

	CHECK(!rdma_create_qp(id, NULL, &attr));
	return id->qp;
}

/* What this creates lasts until the program exits. */
static void connect_to_self(const char *address, int queues)
{
	struct rdma_event_channel *channel = rdma_create_event_channel();
	struct rdma_conn_param param = { .retry_count = 6, .rnr_retry_count = 7 };
	struct sockaddr_in own = { .sin_family = AF_INET };
	struct rdma_cm_id *listener, *active, *passive;
	const struct ibv_mr *mr;

	if (inet_pton(AF_INET, address, &own.sin_addr) != 1)
		bad_usage("%s is not an IPv4 address", address);
	CHECK(channel);
	CHECK(!rdma_create_id(channel, &listener, NULL, RDMA_PS_TCP));
	CHECK(!rdma_bind_addr(listener, (struct sockaddr *)&own));
	CHECK(!rdma_listen(listener, 1));
	CHECK(!rdma_create_id(channel, &active, NULL, RDMA_PS_TCP));
	CHECK(!rdma_resolve_addr(active, (struct sockaddr *)&own, rdma_get_local_addr(listener),
				 TIMEOUT_MS));
	expect(channel, RDMA_CM_EVENT_ADDR_RESOLVED);
	CHECK(!rdma_resolve_route(active, TIMEOUT_MS));
	expect(channel, RDMA_CM_EVENT_ROUTE_RESOLVED);

	receives = ibv_create_cq(active->verbs, 4 * DEPTH, NULL, NULL, 0);
	sends = queues == 1 ? receives : ibv_create_cq(active->verbs, 4 * DEPTH, NULL, NULL, 0);
	CHECK(receives && sends);
	sender = create_qp(active);
	CHECK(!rdma_connect(active, &param));
	passive = expect(channel, RDMA_CM_EVENT_CONNECT_REQUEST);
	receiver = create_qp(passive);
	CHECK(!rdma_accept(passive, &param));
	expect(channel, RDMA_CM_EVENT_ESTABLISHED);
	expect(channel, RDMA_CM_EVENT_ESTABLISHED);

	mr = ibv_reg_mr(sender->pd, &buffers, sizeof(buffers), IBV_ACCESS_LOCAL_WRITE);
	CHECK(mr);
	in_segment = (struct ibv_sge){ (uintptr_t)&buffers.in, sizeof(buffers.in), mr->lkey };
	out_segment = (struct ibv_sge){ (uintptr_t)&buffers.out, sizeof(buffers.out), mr->lkey };
}

void count_verbs(const char *address, int queues)
{
	const struct work work = { &buffers.in, &buffers.out, counted_post, counted_take_receive,
				   counted_take_send };

	connect_to_self(address, queues);
	count_rounds(&work, queues);
}
