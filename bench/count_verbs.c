// SPDX-License-Identifier: BSD-2-Clause
/* The counted work, through bare verbs: signalled requests, and a poll per completion. */
#include <arpa/inet.h>
#include <errno.h>
#include <string.h>

#include <rdma/rdma_cma.h>

#include "bench/count.h"
#include "tools/common/report.h"

enum {
	DEPTH = 16,
	MAX_INLINE = 64,
	READS = 4,
	TIMEOUT_MS = 60000
};

static struct {
	char header[GRH_SIZE];
	uint64_t in, out;
} buffers;
static struct ibv_sge in_segment, out_segment, halves[2], other_out, datagram_in;
static uint32_t remote_key;
static struct ibv_cq *receives, *sends;
static struct ibv_qp *sender, *receiver;
static struct ibv_srq *srq;
static struct ibv_ah *destination;

static inline void post_receive(struct ibv_sge *in)
{
	struct ibv_recv_wr receive = { .sg_list = in, .num_sge = 1 }, *bad;

	if (ibv_post_recv(receiver, &receive, &bad))
		fatal("cannot post a receive");
}

static inline void post_request(struct ibv_send_wr *request)
{
	struct ibv_send_wr *bad;

	if (ibv_post_send(sender, request, &bad))
		fatal("cannot post a request");
}

#define REQUEST(op, segments, count, flags, ...)                           \
	(&(struct ibv_send_wr){ .sg_list = (segments),                     \
				.num_sge = (count),                        \
				.opcode = IBV_WR_##op,                     \
				.send_flags = IBV_SEND_SIGNALED | (flags), \
				__VA_ARGS__ })
#define REMOTE(buffer) .wr.rdma = { (uintptr_t) & (buffer), remote_key }

static void counted_message(void)
{
	post_receive(&in_segment);
	post_request(REQUEST(SEND, &out_segment, 1, IBV_SEND_INLINE));
}

static void counted_write(void)
{
	post_request(REQUEST(RDMA_WRITE, &out_segment, 1, IBV_SEND_INLINE, REMOTE(buffers.in)));
}

static void counted_read(void)
{
	post_request(REQUEST(RDMA_READ, &in_segment, 1, 0, REMOTE(buffers.out)));
}

static void counted_gather(void)
{
	post_receive(&in_segment);
	post_request(REQUEST(SEND, halves, 2, 0));
}

static void counted_alternate(void)
{
	post_receive(&in_segment);
	post_request(REQUEST(SEND, &out_segment, 1, IBV_SEND_INLINE));
	post_request(REQUEST(RDMA_WRITE, &other_out, 1, IBV_SEND_INLINE, REMOTE(buffers.in)));
}

static void counted_srq(void)
{
	struct ibv_recv_wr receive = { .sg_list = &in_segment, .num_sge = 1 }, *bad;

	if (ibv_post_srq_recv(srq, &receive, &bad))
		fatal("cannot post a receive");
	post_request(REQUEST(SEND, &out_segment, 1, IBV_SEND_INLINE));
}

static void counted_datagram(void)
{
	post_receive(&datagram_in);
	post_request(REQUEST(SEND, &out_segment, 1, IBV_SEND_INLINE,
			     .wr.ud = { destination, receiver->qp_num, RDMA_UDP_QKEY }));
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
	if (wanted == RDMA_CM_EVENT_ESTABLISHED && id->ps == RDMA_PS_UDP) {
		destination = ibv_create_ah(id->pd, &event->param.ud.ah_attr);
		CHECK(destination);
	}
	rdma_ack_cm_event(event);
	return id;
}

static struct ibv_qp *create_qp(struct rdma_cm_id *id, struct ibv_srq *shared)
{
	struct ibv_qp_init_attr attr = { .send_cq = sends,
					 .recv_cq = receives,
					 .srq = shared,
					 .cap = { DEPTH, DEPTH, 2, 2, MAX_INLINE },
					 .qp_type = id->qp_type };

	CHECK(!rdma_create_qp(id, NULL, &attr));
	return id->qp;
}

/* What this creates lasts until the program exits. */
static void connect_to_self(const char *address, enum work_kind kind, int queues)
{
	const enum rdma_port_space space = kind == WORK_DATAGRAM ? RDMA_PS_UDP : RDMA_PS_TCP;
	struct rdma_event_channel *channel = rdma_create_event_channel();
	struct rdma_conn_param param = { .responder_resources = READS,
					 .initiator_depth = READS,
					 .retry_count = 6,
					 .rnr_retry_count = 7 };
	struct ibv_srq_init_attr srq_attr = { .attr = { .max_wr = DEPTH, .max_sge = 1 } };
	struct sockaddr_in own = { .sin_family = AF_INET };
	struct rdma_cm_id *listener, *active, *passive;

	if (inet_pton(AF_INET, address, &own.sin_addr) != 1)
		bad_usage("%s is not an IPv4 address", address);
	CHECK(channel);
	CHECK(!rdma_create_id(channel, &listener, NULL, space));
	CHECK(!rdma_bind_addr(listener, (struct sockaddr *)&own));
	CHECK(!rdma_listen(listener, 1));
	CHECK(!rdma_create_id(channel, &active, NULL, space));
	CHECK(!rdma_resolve_addr(active, (struct sockaddr *)&own, rdma_get_local_addr(listener),
				 TIMEOUT_MS));
	expect(channel, RDMA_CM_EVENT_ADDR_RESOLVED);
	CHECK(!rdma_resolve_route(active, TIMEOUT_MS));
	expect(channel, RDMA_CM_EVENT_ROUTE_RESOLVED);

	receives = ibv_create_cq(active->verbs, 4 * DEPTH, NULL, NULL, 0);
	sends = queues == 1 ? receives : ibv_create_cq(active->verbs, 4 * DEPTH, NULL, NULL, 0);
	CHECK(receives && sends);
	sender = create_qp(active, NULL);
	srq = kind == WORK_SRQ ? ibv_create_srq(sender->pd, &srq_attr) : NULL;
	CHECK(srq || kind != WORK_SRQ);
	CHECK(!rdma_connect(active, &param));
	passive = expect(channel, RDMA_CM_EVENT_CONNECT_REQUEST);
	receiver = create_qp(passive, srq);
	CHECK(!rdma_accept(passive, &param));
	expect(channel, RDMA_CM_EVENT_ESTABLISHED);
	if (space == RDMA_PS_TCP)
		expect(channel, RDMA_CM_EVENT_ESTABLISHED);
}

static void register_buffers(void)
{
	const struct ibv_mr *other = ibv_reg_mr(sender->pd, &buffers.out, sizeof(buffers.out), 0);
	const struct ibv_mr *mr = ibv_reg_mr(sender->pd, &buffers, sizeof(buffers),
					     IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE |
						     IBV_ACCESS_REMOTE_READ);
	const uint32_t half = sizeof(buffers.out) / 2;

	CHECK(mr && other);
	remote_key = mr->rkey;
	in_segment = (struct ibv_sge){ (uintptr_t)&buffers.in, sizeof(buffers.in), mr->lkey };
	out_segment = (struct ibv_sge){ (uintptr_t)&buffers.out, sizeof(buffers.out), mr->lkey };
	other_out = (struct ibv_sge){ out_segment.addr, out_segment.length, other->lkey };
	halves[0] = (struct ibv_sge){ out_segment.addr, half, mr->lkey };
	halves[1] = (struct ibv_sge){ out_segment.addr + half, half, mr->lkey };
	datagram_in =
		(struct ibv_sge){ (uintptr_t)&buffers, GRH_SIZE + in_segment.length, mr->lkey };
}

void count_verbs(const char *address, enum work_kind kind, int queues)
{
	static void (*const posts[WORK_KINDS])(void) = {
		[WORK_MESSAGE] = counted_message,     [WORK_WRITE] = counted_write,
		[WORK_READ] = counted_read,	      [WORK_GATHER] = counted_gather,
		[WORK_ALTERNATE] = counted_alternate, [WORK_SRQ] = counted_srq,
		[WORK_DATAGRAM] = counted_datagram,
	};
	const struct work work = { .kind = kind,
				   .queues = queues,
				   .in = &buffers.in,
				   .out = &buffers.out,
				   .post = posts[kind],
				   .take_receive = counted_take_receive,
				   .take_send = counted_take_send };

	connect_to_self(address, kind, queues);
	register_buffers();
	count_rounds(&work);
}
