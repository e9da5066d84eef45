// SPDX-License-Identifier: BSD-2-Clause
/* The counted work, through DAT. */
#include <string.h>

#include "bench/count.h"
#include "bench/rig.h"

#include <dat2/dat_ib_extensions.h>

enum {
	DEPTH = 16
};

static const DAT_DTO_COOKIE cookie;
static struct lane lane;
static struct pair pair;
static DAT_SRQ_HANDLE srq;
static DAT_IB_ADDR_HANDLE destination;
static DAT_RMR_TRIPLET remote_in, remote_out;
static DAT_LMR_TRIPLET halves[2], other_out, datagram_in;
static struct {
	char header[GRH_SIZE];
	uint64_t in;
} datagram;

static inline void post_receive(DAT_LMR_TRIPLET *in)
{
	must(dat_ep_post_recv(pair.receiver, 1, in, cookie, DAT_COMPLETION_DEFAULT_FLAG),
	     "post a receive");
}

static inline void post_send(DAT_COUNT segments, DAT_LMR_TRIPLET *out)
{
	must(dat_ep_post_send(pair.sender, segments, out, cookie, DAT_COMPLETION_DEFAULT_FLAG),
	     "post a send");
}

static inline void post_write(DAT_LMR_TRIPLET *out)
{
	must(dat_ep_post_rdma_write(pair.sender, 1, out, cookie, &remote_in,
				    DAT_COMPLETION_DEFAULT_FLAG),
	     "post a write");
}

static void counted_message(void)
{
	lane_post(&lane, pair);
}

static void counted_write(void)
{
	post_write(&lane.out_segment);
}

static void counted_read(void)
{
	must(dat_ep_post_rdma_read(pair.sender, 1, &lane.in_segment, cookie, &remote_out,
				   DAT_COMPLETION_DEFAULT_FLAG),
	     "post a read");
}

static void counted_gather(void)
{
	post_receive(&lane.in_segment);
	post_send(2, halves);
}

static void counted_alternate(void)
{
	lane_post(&lane, pair);
	post_write(&other_out);
}

static void counted_srq(void)
{
	must(dat_srq_post_recv(srq, 1, &lane.in_segment, cookie), "post a receive");
	post_send(1, &lane.out_segment);
}

static void counted_datagram(void)
{
	post_receive(&datagram_in);
	must(dat_ib_post_send_ud(pair.sender, 1, &lane.out_segment, &destination, cookie,
				 DAT_COMPLETION_DEFAULT_FLAG),
	     "post a datagram");
}

static bool counted_take_receive(void)
{
	return take_completion(lane.receives);
}

static bool counted_take_send(void)
{
	return take_completion(lane.sends);
}

static void describe_buffers(const struct rig *rig)
{
	const DAT_LMR_TRIPLET out = lane.out_segment;
	const uint32_t half = out.segment_length / 2;
	DAT_RMR_CONTEXT unused;

	remote_in = (DAT_RMR_TRIPLET){ (uintptr_t)&lane.in, sizeof(lane.in), lane.remote_key };
	remote_out = (DAT_RMR_TRIPLET){ (uintptr_t)&lane.out, sizeof(lane.out), lane.remote_key };
	halves[0] = (DAT_LMR_TRIPLET){ out.virtual_address, half, out.lmr_context };
	halves[1] = (DAT_LMR_TRIPLET){ out.virtual_address + half, half, out.lmr_context };
	other_out = rig_register(rig, &lane.out, sizeof(lane.out), &unused);
	datagram_in = rig_register(rig, &datagram, sizeof(datagram), &unused);
}

static void connect_pair(const struct rig *rig, enum work_kind kind)
{
	const bool datagrams = kind == WORK_DATAGRAM;
	DAT_SRQ_ATTR srq_attr = { .max_recv_dtos = DEPTH, .max_recv_iov = 1 };
	DAT_EP_ATTR attr = { .service_type = datagrams ? (DAT_SERVICE_TYPE)DAT_IB_SERVICE_TYPE_UD :
							 DAT_SERVICE_TYPE_RC,
			     .max_message_size = sizeof(datagram),
			     .max_rdma_size = sizeof(datagram),
			     .max_recv_dtos = DEPTH,
			     .max_request_dtos = DEPTH,
			     .max_recv_iov = 2,
			     .max_request_iov = 2,
			     .max_rdma_read_in = 4,
			     .max_rdma_read_out = 4,
			     .max_rdma_read_iov = 1,
			     .max_rdma_write_iov = 1 };
	DAT_IB_EXTENSION_EVENT_DATA resolution;
	DAT_EVENT event;

	must(dat_ep_create(rig->ia, rig->pz, lane.receives, lane.sends, rig->active_events, &attr,
			   &pair.sender),
	     "create an endpoint");
	if (kind == WORK_SRQ) {
		must(dat_srq_create(rig->ia, rig->pz, &srq_attr, &srq), "create an SRQ");
		must(dat_ep_create_with_srq(rig->ia, rig->pz, lane.receives, lane.sends,
					    rig->passive_events, srq, &attr, &pair.receiver),
		     "create an endpoint");
	} else {
		must(dat_ep_create(rig->ia, rig->pz, lane.receives, lane.sends, rig->passive_events,
				   &attr, &pair.receiver),
		     "create an endpoint");
	}
	event = pair_join(rig, pair, datagrams);
	if (datagrams) {
		memcpy(&resolution, event.event_extension_data, sizeof(resolution));
		destination = resolution.remote_ah;
	}
}

void count_dat(char *adapter, enum work_kind kind, int queues)
{
	static void (*const posts[WORK_KINDS])(void) = {
		[WORK_MESSAGE] = counted_message,     [WORK_WRITE] = counted_write,
		[WORK_READ] = counted_read,	      [WORK_GATHER] = counted_gather,
		[WORK_ALTERNATE] = counted_alternate, [WORK_SRQ] = counted_srq,
		[WORK_DATAGRAM] = counted_datagram,
	};
	const struct work work = { .kind = kind,
				   .queues = queues,
				   .in = kind == WORK_DATAGRAM ? &datagram.in : &lane.in,
				   .out = &lane.out,
				   .post = posts[kind],
				   .take_receive = counted_take_receive,
				   .take_send = counted_take_send };
	struct rig rig;

	rig_open(&rig, adapter);
	lane_open(&rig, &lane, queues);
	describe_buffers(&rig);
	connect_pair(&rig, kind);
	count_rounds(&work);
	/* dapl 2.1 can crash as it closes datagram endpoints, so that is left to the exit. */
	if (kind == WORK_DATAGRAM)
		return;
	pair_close(&rig, pair);
	rig_close(&rig);
}
