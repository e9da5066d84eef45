// SPDX-License-Identifier: BSD-2-Clause
/* The one datagram QP that carries all of an adapter's handshakes. */
#include <fcntl.h>
#include <infiniband/verbs.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "openib_ucm/ucm.h"

/* A close waits this long for the device to take one more of the last datagrams. */
#define CLOSE_LIMIT DAPL_SEC
/* A QP that cannot be restarted is tried again this often. */
#define REPAIR_PERIOD (500 * DAPL_MSEC)

enum {
	QKEY = 0x78654321,
	SENDS = 64,
	FEW_RECEIVES = 32,
	BATCH = 16,
	SLOT_SIZE = sizeof(struct ibv_grh) + SCM_HEADER_SIZE + SCM_MAX_DATA,
	/* A datagram that is too long for its receive would stop the QP, so all overflow to here.
	 */
	SINK_SIZE = 4096,
};

/* An address handle must outlive its send. It then stays, for the next send to that LID. */
struct send_slot {
	struct ibv_ah *ah;
	uint16_t lid;
	bool busy;
};

struct ucm_queue {
	struct ucm_cm *cm;
	struct ibv_pd *pd;
	struct ibv_comp_channel *channel;
	struct ibv_cq *send_cq; /* armed only when a send has to wait */
	struct ibv_cq *receive_cq;
	struct ibv_qp *qp;
	struct dapl_watch watch;
	struct dapl_timer repair;
	bool repair_reported; /* it fails, and a line has said so */

	uint8_t *memory; /* the sink, the slots of the sends, and those of the receives */
	struct ibv_mr *mr;
	uint32_t receives;
	unsigned int busy_sends;
	struct send_slot sends[SENDS];
};

static size_t slot_offset(size_t slot)
{
	return SINK_SIZE + slot * SLOT_SIZE;
}

static size_t memory_size(const struct ucm_queue *queue)
{
	return slot_offset(SENDS + queue->receives);
}

static struct ibv_sge segment(const struct ucm_queue *queue, size_t offset, size_t size)
{
	return (struct ibv_sge){ (uintptr_t)queue->memory + offset, (uint32_t)size,
				 queue->mr->lkey };
}

static int post_receive(const struct ucm_queue *queue, uint64_t slot)
{
	struct ibv_sge sges[] = { segment(queue, slot_offset(slot), SLOT_SIZE),
				  segment(queue, 0, SINK_SIZE) };
	struct ibv_recv_wr wr = { .wr_id = slot, .sg_list = sges, .num_sge = ARRAY_SIZE(sges) };
	struct ibv_recv_wr *bad;

	return ibv_post_recv(queue->qp, &wr, &bad);
}

static int move(const struct ucm_queue *queue, enum ibv_qp_state state, int mask)
{
	struct ibv_qp_attr attr = { .qp_state = state,
				    .port_num = (uint8_t)queue->cm->cm.hca->port.number,
				    .qkey = QKEY };

	return ibv_modify_qp(queue->qp, &attr, IBV_QP_STATE | mask);
}

/* Returns 0 or an errno. The P_Key is the port's first, whatever the data's is, as in dapl 2.1. */
static int start(struct ucm_queue *queue)
{
	int error = move(queue, IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY);

	for (uint32_t i = 0; !error && i < queue->receives; i++)
		error = post_receive(queue, SENDS + i);
	if (!error)
		error = ibv_req_notify_cq(queue->receive_cq, 0);
	if (!error)
		error = move(queue, IBV_QPS_RTR, 0);
	return error ? error : move(queue, IBV_QPS_RTS, IBV_QP_SQ_PSN);
}

static void discard_completions(struct ibv_cq *cq)
{
	struct ibv_wc wc[BATCH];

	while (ibv_poll_cq(cq, BATCH, wc) > 0)
		continue;
}

/* One failure stops a QP. It starts again under the same number, and the peers resend. */
static void repair(struct dapl_timer *timer)
{
	struct ucm_queue *queue = container_of(timer, struct ucm_queue, repair);
	const struct dapl_hca *hca = queue->cm->cm.hca;
	int error = move(queue, IBV_QPS_RESET, 0);

	dapl_log(DAPL_LOG_CM, "restarting the handshake QP of %s", hca->port.device);
	if (!error) {
		discard_completions(queue->send_cq);
		discard_completions(queue->receive_cq);
		for (size_t i = 0; i < ARRAY_SIZE(queue->sends); i++)
			queue->sends[i].busy = false;
		queue->busy_sends = 0;
		error = start(queue);
	}
	errno = error;
	if (error && hca->port_active && !queue->repair_reported)
		dapl_exhausted(DAT_RESOURCE_DEVICE, "restart the queue pair for handshakes");
	queue->repair_reported = error && (queue->repair_reported || hca->port_active);
	if (error)
		dapl_timer_start(timer, dapl_now() + REPAIR_PERIOD);
	else
		ucm_send_unsent(queue->cm);
}

static void schedule_repair(struct ucm_queue *queue)
{
	if (!dapl_timer_running(&queue->repair))
		dapl_timer_start(&queue->repair, dapl_now());
}

static void reap_sends(struct ucm_queue *queue)
{
	struct ibv_wc wc[SENDS];
	const int count = queue->busy_sends ? ibv_poll_cq(queue->send_cq, SENDS, wc) : 0;

	for (int i = 0; i < count; i++) {
		queue->sends[wc[i].wr_id].busy = false;
		queue->busy_sends--;
		if (wc[i].status != IBV_WC_SUCCESS)
			schedule_repair(queue);
	}
}

/* False if @limit sends or more are still busy. Then the channel will tell of the next one's end.
 */
static bool sends_are_below(struct ucm_queue *queue, unsigned int limit)
{
	reap_sends(queue);
	if (queue->busy_sends < limit)
		return true;
	ibv_req_notify_cq(queue->send_cq, 0);
	reap_sends(queue);
	return queue->busy_sends < limit;
}

static struct send_slot *choose_slot(struct ucm_queue *queue, uint16_t lid)
{
	struct send_slot *first_free = NULL;

	for (unsigned int i = 0; i < SENDS; i++) {
		struct send_slot *slot = &queue->sends[(lid + i) % SENDS];

		if (!slot->busy && slot->ah && slot->lid == lid)
			return slot;
		if (!slot->busy && !first_free)
			first_free = slot;
	}
	return first_free;
}

static bool aim(struct ucm_queue *queue, struct send_slot *slot, uint16_t lid)
{
	const struct dapl_hca *hca = queue->cm->cm.hca;
	struct ibv_ah_attr attr = { .dlid = lid,
				    .sl = (uint8_t)hca->settings.service_level,
				    .port_num = (uint8_t)hca->port.number };

	if (slot->ah && slot->lid == lid)
		return true;
	if (slot->ah)
		ibv_destroy_ah(slot->ah);
	slot->ah = ibv_create_ah(queue->pd, &attr);
	slot->lid = lid;
	if (!slot->ah)
		dapl_log(DAPL_LOG_CM, "cannot make an address handle for LID %u: %m", lid);
	return slot->ah;
}

static void post_send(struct ucm_queue *queue, struct send_slot *slot, uint32_t qp_number,
		      const void *bytes, size_t size)
{
	const size_t index = (size_t)(slot - queue->sends);
	struct ibv_sge sge = segment(queue, slot_offset(index), size);
	struct ibv_send_wr wr = { .wr_id = index,
				  .sg_list = &sge,
				  .num_sge = 1,
				  .opcode = IBV_WR_SEND,
				  .send_flags = IBV_SEND_SIGNALED,
				  .wr.ud = { slot->ah, qp_number, QKEY } };
	struct ibv_send_wr *bad;

	memcpy(queue->memory + slot_offset(index), bytes, size);
	slot->busy = !ibv_post_send(queue->qp, &wr, &bad);
	queue->busy_sends += slot->busy;
}

bool ucm_queue_send(struct ucm_queue *queue, uint16_t lid, uint32_t qp_number, const void *bytes,
		    size_t size)
{
	struct send_slot *slot = sends_are_below(queue, SENDS) ? choose_slot(queue, lid) : NULL;

	if (slot && aim(queue, slot, lid))
		post_send(queue, slot, qp_number, bytes, size);
	return slot;
}

/* True if there may be more. */
static bool receive_batch(struct ucm_queue *queue)
{
	struct ibv_wc wc[BATCH];
	const int count = ibv_poll_cq(queue->receive_cq, BATCH, wc);

	for (int i = 0; i < count; i++) {
		const uint8_t *slot = queue->memory + slot_offset(wc[i].wr_id);

		if (wc[i].status == IBV_WC_SUCCESS && wc[i].byte_len >= sizeof(struct ibv_grh))
			ucm_receive(queue->cm, slot + sizeof(struct ibv_grh),
				    wc[i].byte_len - sizeof(struct ibv_grh));
		if (wc[i].status != IBV_WC_SUCCESS || post_receive(queue, wc[i].wr_id))
			schedule_repair(queue);
	}
	return count == BATCH;
}

/* All that has come by now, which is no more than the queue holds. */
static void receive_waiting(struct ucm_queue *queue)
{
	for (uint32_t seen = 0; seen < queue->receives && receive_batch(queue);)
		seen += BATCH;
}

/* Each of the two CQs has at most one event. Returns false if the device is gone. */
static bool take_events(const struct ucm_queue *queue)
{
	struct ibv_cq *cq;
	void *context;

	while (!ibv_get_cq_event(queue->channel, &cq, &context))
		ibv_ack_cq_events(cq, 1);
	return errno == EAGAIN;
}

/* The channel stays readable for as long as its event is left there. */
static bool on_completions(struct dapl_watch *watch, uint32_t events)
{
	struct ucm_queue *queue = container_of(watch, struct ucm_queue, watch);

	if (receive_batch(queue))
		return true;
	if (!take_events(queue) || events & (EPOLLERR | EPOLLHUP))
		dapl_watch_stop(watch);
	ibv_req_notify_cq(queue->receive_cq, 0);
	receive_waiting(queue); /* what came just before that has no event */
	ucm_send_unsent(queue->cm);
	return false;
}

static DAT_RETURN cannot_open(const struct ucm_queue *queue)
{
	if (errno != ENOMEM && errno != EPERM)
		return dapl_exhausted(DAT_RESOURCE_DEVICE, "set up the queue pair for handshakes");
	dapl_error(
		"cannot set up %zu KiB of buffers for handshakes: %m (raise `ulimit -l`, or lower DAPL_UCM_QP_SIZE)",
		memory_size(queue) / 1024);
	return DAPL_NO_RESOURCE(MEMORY);
}

/* These return false with errno set, and leave what they have made to ucm_queue_close(). */

static bool make_buffers(struct ucm_queue *queue)
{
	const size_t size = memory_size(queue);
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		return false;
	queue->mr = ibv_reg_mr(queue->pd, memory, size, IBV_ACCESS_LOCAL_WRITE);
	if (queue->mr)
		queue->memory = memory;
	else
		munmap(memory, size);
	return queue->mr;
}

/* Many systems let a user lock only 64 KiB. */
static bool make_buffers_that_fit(struct ucm_queue *queue, struct ibv_context *verbs)
{
	const uint32_t wanted = queue->receives;

	queue->pd = ibv_alloc_pd(verbs);
	if (!queue->pd)
		return false;
	if (make_buffers(queue))
		return true;
	queue->receives = MIN(wanted, FEW_RECEIVES);
	if (!make_buffers(queue))
		return false;
	dapl_warn(
		"only %u of %u handshake messages can wait to be read, so connecting may be slow (raise `ulimit -l`)",
		queue->receives, wanted);
	return true;
}

static bool make_cqs(struct ucm_queue *queue, struct ibv_context *verbs)
{
	queue->channel = ibv_create_comp_channel(verbs);
	if (!queue->channel)
		return false;
	queue->channel->fd = dapl_fd_above_stdio(queue->channel->fd);
	if (queue->channel->fd < 0 || fcntl(queue->channel->fd, F_SETFL, O_NONBLOCK))
		return false;
	queue->send_cq = ibv_create_cq(verbs, SENDS, NULL, queue->channel, 0);
	if (queue->send_cq)
		queue->receive_cq =
			ibv_create_cq(verbs, (int)queue->receives, NULL, queue->channel, 0);
	return queue->receive_cq;
}

static bool make_qp(struct ucm_queue *queue)
{
	struct ibv_qp_init_attr attr = {
		.send_cq = queue->send_cq,
		.recv_cq = queue->receive_cq,
		.cap = { .max_send_wr = SENDS,
			 .max_recv_wr = queue->receives,
			 .max_send_sge = 1,
			 .max_recv_sge = 2 },
		.qp_type = IBV_QPT_UD,
	};

	queue->qp = ibv_create_qp(queue->pd, &attr);
	if (!queue->qp)
		return false;
	errno = start(queue);
	return !errno;
}

DAT_RETURN ucm_queue_open(struct ucm_cm *cm)
{
	const struct dapl_hca *hca = cm->cm.hca;
	struct ucm_queue *queue = calloc(1, sizeof(*queue));

	if (!queue)
		return dapl_no_memory("open an adapter");
	cm->queue = queue;
	queue->cm = cm;
	queue->watch = (struct dapl_watch){ .control = hca->control, .ready = on_completions };
	queue->repair = (struct dapl_timer){ .control = hca->control, .expired = repair };
	queue->receives = MIN(hca->settings.ucm_receives, (uint32_t)hca->attr.max_dto_per_ep);
	if (!make_buffers_that_fit(queue, hca->verbs) || !make_cqs(queue, hca->verbs) ||
	    !make_qp(queue) || dapl_watch_start(&queue->watch, queue->channel->fd, EPOLLIN))
		return cannot_open(queue);
	cm->qp_number = queue->qp->qp_num;
	return DAT_SUCCESS;
}

/* Requests that have come are refused. This waits for the device alone, and for no peer. */
static void flush(struct ucm_queue *queue)
{
	struct pollfd channel = { .fd = queue->channel->fd, .events = POLLIN };

	receive_waiting(queue);
	for (;;) {
		ucm_send_unsent(queue->cm);
		if (sends_are_below(queue, 1)) {
			if (dapl_list_empty(&queue->cm->unsent))
				return;
		} else if (dapl_poll(&channel, 1, dapl_now() + CLOSE_LIMIT) <= 0 ||
			   channel.revents != POLLIN || !take_events(queue)) {
			return;
		}
	}
}

void ucm_queue_close(struct ucm_queue *queue)
{
	if (queue->watch.active)
		flush(queue);
	dapl_watch_stop(&queue->watch);
	dapl_timer_stop(&queue->repair);
	if (queue->qp)
		ibv_destroy_qp(queue->qp);
	for (size_t i = 0; i < ARRAY_SIZE(queue->sends); i++)
		if (queue->sends[i].ah)
			ibv_destroy_ah(queue->sends[i].ah);
	if (queue->receive_cq)
		ibv_destroy_cq(queue->receive_cq);
	if (queue->send_cq)
		ibv_destroy_cq(queue->send_cq);
	if (queue->channel)
		ibv_destroy_comp_channel(queue->channel);
	if (queue->mr)
		ibv_dereg_mr(queue->mr);
	if (queue->pd)
		ibv_dealloc_pd(queue->pd);
	if (queue->memory)
		munmap(queue->memory, memory_size(queue));
	free(queue);
}

void ucm_queue_abandon(struct ucm_queue *queue)
{
	close(queue->channel->fd);
}
