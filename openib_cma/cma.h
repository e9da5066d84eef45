/* SPDX-License-Identifier: BSD-2-Clause */
/* The RDMA transport: what its files share. */
#ifndef OPENIB_CMA_H
#define OPENIB_CMA_H

#include <infiniband/verbs.h>
#include <rdma/rdma_cma.h>

#include "dapl/wq.h"

/* All of this is guarded by the control lock, unless it says otherwise. */

/*
 * One device, shared by the HCAs on it. The context is ours and not librdmacm's: so its async
 * events are ours alone, the last user can close it, and the child of a fork() can open its own.
 * The price is that we move QPs through their states ourselves.
 */
struct cma_device {
	struct dapl_list link;
	struct dapl_list hcas;
	struct ibv_context *verbs;
	const struct ibv_context *cm_verbs; /* librdmacm's context for the same device */
	struct ibv_device_attr attr;
	struct dapl_watch async;
	struct ibv_cq *spacer; /* siw only */
	bool iwarp;
	bool rxe;
	bool siw;
	bool removed;
};

struct cma_hca {
	struct dapl_hca hca;
	struct dapl_list link; /* in the device's list */
	struct cma_device *device;
	struct rdma_event_channel *channel;
	struct dapl_watch events;
	struct rdma_cm_id *anchor; /* bound to the port, to hear of its removal */
	struct dapl_list conns;
	struct dapl_list listeners;
	struct dapl_list cqs;
	struct dapl_timer patrol;
	unsigned int patrols;
	bool deaf;   /* its channel gives no more events */
	bool closed; /* it lives on only for connections that are parked */
};

/* These two outlive their DAT objects for as long as a QP that awaits destruction uses them. */
struct cma_pd {
	struct dapl_pd pd;
	struct ibv_pd *verbs;
	unsigned int users;
};

/* A device's CQ. An EVD has several if its EPs outgrow the first, since not every CQ can grow. */
struct cma_ring {
	struct ibv_cq *verbs;
	struct cma_ring *next; /* written under the EVD's lock too */
	uint32_t size;
	uint32_t reserved;
};

struct cma_cq {
	struct dapl_cq cq;
	struct ibv_cq *only_ring; /* these two are written under the EVD's lock too */
	struct cma_ring *rings;	  /* newest first */
	struct cma_hca *hca;
	struct dapl_list link;
	struct ibv_comp_channel *channel;
	int wake_fd;
	unsigned int users;
	struct dapl_watch watch;

	/* Guarded by the EVD's lock. */
	bool watched;
	struct ibv_wc newest;
	DAT_EVENT *event; /* the dequeue's: here, it costs no register across the poll */
	bool woken;
	bool has_waiter;
	bool channel_dead;
	short revents; /* the waiter's own: what the channel said as it woke */
};

struct cma_mr {
	struct dapl_mr mr;
	struct ibv_mr *verbs;
	bool takes_windows;
};

/*
 * One direction of a connection. A wr_id is its address and a slot's number, and stays good because
 * the record is freed only after its QP is destroyed and its CQs are emptied.
 */
struct cma_queue {
	struct dapl_wq *wq;	    /* NULL once stopped; guarded by the EVD's lock */
	struct dapl_wq *never_null; /* that, or cma_no_wq: a dequeue is spared the test */
	enum dapl_direction direction;
	bool shared; /* it is an SRQ's, and has no wq */
	struct cma_cq *cq;
	struct cma_ring *ring;
	uint32_t depth;
};

enum cma_state {
	CMA_IDLE, /* nothing has been sent: resolving, or a request not yet accepted */
	CMA_CONNECTING,
	CMA_ACCEPTING,
	CMA_CONNECTED,
	CMA_DISCONNECTING, /* our disconnect is sent */
	CMA_CLOSED,	   /* no event is still to come */
};

struct cma_conn {
	struct dapl_conn conn;
	struct ibv_qp *qp;
	uint32_t max_inline;
	struct cma_queue queue[DAPL_DIRECTIONS];
	/* Guarded by the EP's lock, and filled in as far as can be known beforehand. */
	struct ibv_recv_wr one_receive;
	struct ibv_send_wr one_send;
	struct ibv_recv_wr *bad_receive;
	struct ibv_send_wr *bad_send;

	struct dapl_list link;
	struct rdma_cm_id *id;
	struct cma_pd *pd;
	struct cma_srq *srq; /* this and the next three are srq.c's */
	struct cma_outlet *outlet;
	struct cma_conn *next_by_qp;
	uint32_t qp_num;
	enum cma_state state;
	bool passive;
	bool released;
	bool peer_disconnected;
	struct dapl_job reap;

	uint8_t reads_in;
	uint8_t reads_out;
	uint8_t tos;
	unsigned int retries;
	unsigned int pauses;
	struct dapl_timer pause; /* before it asks again where nobody listened */
	struct dapl_watch probe;
	uint32_t oldest_request; /* these two are silence.c's */
	unsigned int seconds_stalled;
	struct cma_hold *hold; /* written under the EP's lock too, while there is an EP */
	uint8_t private_size;
	uint8_t private_data[UINT8_MAX]; /* held until the route is known */
};

struct cma_listener {
	struct dapl_listener listener;
	struct dapl_list link;
	struct rdma_cm_id *id;
};

/* What a consumer's reject begins with: DAT 2.0, provider 2.0. */
#define CMA_REJECT_HEADER "\2\0\2\0"
enum {
	CMA_REJECT_HEADER_SIZE = 4,
	CMA_SLOT_BITS = 16,
};

static inline struct cma_hca *to_hca(struct dapl_hca *hca)
{
	return container_of(hca, struct cma_hca, hca);
}

static inline struct cma_conn *to_conn(struct dapl_conn *conn)
{
	return container_of(conn, struct cma_conn, conn);
}

static inline struct cma_cq *to_cq(struct dapl_cq *cq)
{
	return container_of(cq, struct cma_cq, cq);
}

static inline struct cma_pd *to_pd(struct dapl_pd *pd)
{
	return container_of(pd, struct cma_pd, pd);
}

/* A step of a handshake that the peer has given up fails with EINVAL. Say so in errno. */
static inline int cma_handshake_failed(void)
{
	if (errno == EINVAL)
		errno = ECONNRESET;
	return -1;
}

static inline uint64_t cma_wr_id(const struct cma_queue *queue, uint32_t seq)
{
	return (uint64_t)(uintptr_t)queue << CMA_SLOT_BITS | (uint16_t)seq;
}

static DAPL_INLINE struct ibv_recv_wr cma_receive_wr(struct dapl_hca *hca, uint64_t id,
						     const DAT_LMR_TRIPLET *iov, uint32_t segments)
{
	static const struct ibv_sge nothing;
	struct ibv_recv_wr wr = { .wr_id = id,
				  .sg_list = (struct ibv_sge *)iov,
				  .num_sge = (int)segments };

	/* siw refuses a receive with no segment. */
	if (unlikely(!segments) && to_hca(hca)->device->siw) {
		wr.sg_list = (struct ibv_sge *)&nothing;
		wr.num_sge = 1;
	}
	return wr;
}

/* adapter.c: bind an id on @channel to the port that ia_params name. May drop the control lock. */
DAT_RETURN cma_bind_adapter(struct rdma_event_channel *channel, const char *name, unsigned int port,
			    struct rdma_cm_id **id);

/* device.c */
int cma_nonblocking(int fd);
DAT_RETURN cma_device_join(struct cma_hca *hca);
void cma_device_leave(struct cma_hca *hca);
void cma_device_removed(struct cma_device *device);
void cma_device_abandon_all(void);

/* hca.c */
void cma_hca_patrol(struct cma_hca *hca);
void cma_hca_finish_close(struct cma_hca *hca);

/* memory.c */
unsigned int cma_access_flags(const struct cma_device *device, DAT_MEM_PRIV_FLAGS rights);
DAT_RETURN cma_pd_create(struct dapl_hca *hca, struct dapl_pd **out);
void cma_pd_put(struct dapl_pd *base);
DAT_RETURN cma_mr_create(struct dapl_pd *pd, void *address, size_t length,
			 DAT_MEM_PRIV_FLAGS rights, struct dapl_mr **out);
void cma_mr_destroy(struct dapl_mr *base);

/* window.c */
DAT_RETURN cma_window_create(struct dapl_mr *base, const DAT_LMR_TRIPLET *range,
			     DAT_MEM_PRIV_FLAGS rights, struct dapl_conn *only,
			     struct dapl_window **out);
int cma_window_bind(struct ibv_qp *qp, struct dapl_window *base, struct ibv_send_wr *wr);
void cma_window_revoke(struct dapl_window *base);
void cma_window_destroy(struct dapl_window *base);

/* srq.c */
DAT_RETURN cma_srq_create(struct dapl_pd *pd, struct dapl_srq *owner, struct dapl_pool **out);
void cma_srq_destroy(struct dapl_pool *pool);
/* Before the QP is made from @attr, and after. */
DAT_RETURN cma_srq_join(struct cma_conn *conn, struct dapl_pool *pool, struct cma_cq *cq,
			struct ibv_qp_init_attr *attr);
void cma_srq_enrol(struct cma_conn *conn);
void cma_srq_leave(struct cma_conn *conn);
/* With the EVD's lock: the work queue whose newest receive @wc now completes, or NULL. */
struct dapl_wq *cma_srq_deliver(struct cma_queue *queue, const struct ibv_wc *wc);

/* cq.c */
DAT_RETURN cma_cq_create(struct dapl_hca *hca, struct dapl_evd *evd, struct dapl_cq **out);
void cma_cq_destroy(struct dapl_cq *base);
DAT_RETURN cma_cq_reserve(struct cma_cq *cq, struct cma_queue *queue, uint32_t depth);
void cma_cq_unreserve(struct cma_queue *queue);
/* Let @queue use the room that @room has reserved. */
void cma_cq_share(const struct cma_queue *room, struct cma_queue *queue);
DAT_RETURN cma_cq_watch(struct dapl_cq *base, bool watch);
unsigned int cma_cq_arm(struct dapl_cq *base);
void cma_cq_sleep(struct dapl_cq *base, unsigned int ticket, uint64_t deadline);
void cma_cq_disarm(struct dapl_cq *base);
void cma_cq_wake(struct dapl_cq *base);

/* completion.c */
extern const struct dapl_wq cma_no_wq;
bool cma_poll_one_ring(struct dapl_cq *base);
bool cma_poll_all_rings(struct dapl_cq *base);
void cma_drain(struct dapl_cq *base);
DAT_RETURN cma_dequeue_one_ring(struct dapl_cq *base, DAT_EVENT *event);

static inline void cma_queue_set_wq(struct cma_queue *queue, struct dapl_wq *wq)
{
	queue->wq = wq;
	queue->never_null = wq ? wq : (struct dapl_wq *)&cma_no_wq;
}

/* qp.c */
DAT_RETURN cma_attach(struct dapl_conn *base, const struct dapl_attachment *to);
int cma_qp_init(struct cma_conn *conn);
int cma_qp_ready(struct cma_conn *conn);
void cma_stop(struct dapl_conn *base);
void cma_qp_destroy(struct cma_conn *conn);

/* post.c */
void cma_post_prepare(struct cma_conn *conn);
int cma_post_receive(struct dapl_conn *base, uint32_t seq, const DAT_LMR_TRIPLET *iov,
		     uint32_t segments);
extern const struct dapl_post_ops cma_post_ops;
int cma_post_request(struct dapl_conn *base, uint32_t seq, const struct dapl_request *request);

/* first_word.c */
DAT_RETURN cma_hold_create(struct cma_conn *conn, const struct dapl_attachment *to);
void cma_hold_start(struct cma_conn *conn);
void cma_hold_destroy(struct cma_conn *conn);

/* silence.c */
void cma_break_silent(struct cma_hca *hca);

/* conn.c */
struct cma_conn *cma_conn_new(struct cma_hca *hca);
DAT_RETURN cma_conn_create(struct dapl_hca *hca, const union dapl_address *remote,
			   struct dapl_conn **out);
void cma_conn_destroy(struct cma_conn *conn);
enum dapl_verdict cma_conn_verdict(const struct cma_conn *conn);
enum dapl_verdict cma_conn_end(struct cma_conn *conn, DAT_EVENT_NUMBER event);
struct rdma_conn_param cma_conn_param(const struct cma_conn *conn, struct dapl_private_data data);
void cma_disconnect(struct dapl_conn *base);
void cma_release(struct dapl_conn *base);
void cma_dispatch_events(struct dapl_watch *watch, uint32_t events);

/* active.c */
void cma_connect(struct dapl_conn *base, struct dapl_private_data data, DAT_QOS qos);
enum dapl_verdict cma_on_address(struct cma_conn *conn, const struct rdma_cm_event *event);
enum dapl_verdict cma_on_route(struct cma_conn *conn, const struct rdma_cm_event *event);
enum dapl_verdict cma_on_response(struct cma_conn *conn, const struct rdma_cm_event *event);
enum dapl_verdict cma_on_rejected(struct cma_conn *conn, const struct rdma_cm_event *event);
enum dapl_verdict cma_on_unreachable(struct cma_conn *conn, const struct rdma_cm_event *event);
void cma_probe_stop(struct cma_conn *conn);

/* passive.c */
DAT_RETURN cma_listen(struct dapl_hca *hca, uint16_t port, struct dapl_listener **out);
void cma_unlisten(struct dapl_listener *base);
enum dapl_verdict cma_on_request(struct cma_conn *conn, const struct rdma_cm_event *event);
void cma_accept(struct dapl_conn *base, struct dapl_private_data data);
void cma_reject(struct dapl_conn *base, struct dapl_private_data data);

static inline struct dapl_private_data cma_event_data(const struct rdma_cm_event *event)
{
	const struct rdma_conn_param *param = &event->param.conn;

	return (struct dapl_private_data){ param->private_data,
					   param->private_data ? param->private_data_len : 0 };
}

#endif
