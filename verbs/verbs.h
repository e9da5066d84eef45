/* SPDX-License-Identifier: BSD-2-Clause */
/* The verbs device: what its files share. */
#ifndef VERBS_VERBS_H
#define VERBS_VERBS_H

#include <infiniband/verbs.h>

#include "dapl/backend/report.h"
#include "verbs/quirks.h"

/* All of this is guarded by the adapter's control lock, unless it says otherwise. */

/*
 * A context, shared by the adapters on its device. It is ours and not librdmacm's: so its async
 * events are ours alone, the last user can close it, and the child of a fork() can open its own.
 */
struct verbs_device {
	struct ibv_context *context;
	struct ibv_device_attr attr;
	unsigned int quirks;   /* enum verbs_quirk */
	struct ibv_cq *spacer; /* for QUIRK_BAD_MMAP_OFFSET */
	bool pz_windows;
	bool ep_windows;

	/* Guarded by the lock of device.c's list. */
	struct dapl_list link;
	struct dapl_list hcas;
	atomic_bool removed;
};

/* What the thread has heard of an adapter's port and queues, while it served another adapter. */
enum verbs_hca_news {
	VERBS_NEWS_PORT_DOWN = 0x1,
	VERBS_NEWS_PORT_UP = 0x2,
	VERBS_NEWS_PORT_IS_UP = 0x4, /* which of the two came last */
	VERBS_NEWS_ADDRESS = 0x8,
	VERBS_NEWS_QUEUE_ERROR = 0x10,
};

struct verbs_hca {
	struct dapl_hca hca;
	struct verbs_device *device;
	struct dapl_list link; /* in the device's list */
	struct dapl_watch async;
	struct dapl_job news_job;
	atomic_uint news;
	struct dapl_list cqs;
	struct dapl_list srqs;
	struct dapl_timer cq_sweep;
	unsigned int qp_count;
	bool gid_lost;
};

/* A PD, a CQ and an SRQ outlive their DAT objects for as long as a stopped QP uses them. */
struct verbs_pd {
	struct dapl_pd pd;
	struct ibv_pd *ibv;
	unsigned int users;
};

struct verbs_mr {
	struct dapl_mr mr;
	struct ibv_mr *ibv;
	bool takes_windows;
	bool takes_receives;
};

/* A device may report a queue's failure again and again. The consumer hears of it once. */
enum verbs_failure {
	VERBS_FAILED = 0x1,
	VERBS_FAILURE_REPORTED = 0x2
};

static inline bool verbs_failure_is_new(atomic_uint *failure)
{
	unsigned int unreported = VERBS_FAILED;

	return atomic_compare_exchange_strong(failure, &unreported,
					      VERBS_FAILED | VERBS_FAILURE_REPORTED);
}

/* One of the device's CQs. */
struct verbs_cq {
	struct ibv_cq *ibv;
	struct verbs_cq *next; /* written under the CQ's lock too */
	uint32_t size;
	uint32_t reserved;
};

/* An EVD's CQs. It has several if its QPs outgrow the first, since not every CQ can be resized. */
struct verbs_cq_set {
	struct dapl_cq cq;
	struct ibv_cq *only;  /* if there is just one; written under the CQ's lock too */
	struct verbs_cq *cqs; /* newest first; likewise */
	struct verbs_hca *hca;
	struct dapl_list link;
	struct ibv_comp_channel *channel;
	int wake_fd;
	uint32_t first_size;
	unsigned int users;
	struct dapl_watch watch;
	atomic_uint failure; /* enum verbs_failure */

	/* Guarded by the CQ's lock. */
	struct verbs_qp **srq_qps; /* by number, the QPs whose SRQ buffers complete here */
	bool watched;
	struct ibv_wc wc; /* the dequeue's */
	DAT_EVENT *event; /* likewise: here, it costs no register across the poll */
	bool woken;
	bool has_waiter;
	bool channel_dead;
	short revents; /* the waiter's own: what the channel said as it woke */
};

/* Entries of one CQ that are set aside. A CQ that overruns is dead. */
struct verbs_cq_reservation {
	struct verbs_cq_set *set;
	struct verbs_cq *cq;
	uint32_t entries;
};

enum verbs_queue_kind {
	VERBS_RECEIVES = DAPL_RECEIVES,
	VERBS_REQUESTS = DAPL_REQUESTS,
	VERBS_MARKERS, /* empty writes of our own, which show how far the requests have come */
	VERBS_BODIES,  /* the first parts of split writes, of which only a failure counts */
	VERBS_SRQ,
};

/*
 * What a wr_id points to, besides holding 16 bits of the post's number. The pointer stays good,
 * because a QP is freed only after it is destroyed and its CQs are emptied. Guarded by the CQ's
 * lock.
 */
struct verbs_queue {
	struct dapl_wq *wq;	  /* where a plain success goes; NULL if it needs a closer look */
	dapl_dequeue_fn *dequeue; /* and how, if a dequeue has found it */
	enum verbs_queue_kind kind;
	bool awaits_last; /* the QP is stopped, and the post @last has yet to complete */
	uint16_t last;
	struct verbs_qp *qp;
};

struct verbs_qp {
	struct dapl_qp qp;
	struct ibv_qp *ibv;

	/* Guarded by the QP's lock. */
	struct ibv_recv_wr receive_wr; /* its wr_id is the next receive's */
	/* Its wr_id is the last request's, from before the doorbell, in which a thread can be
	 * cancelled. */
	struct ibv_send_wr send_wr;
	struct ibv_recv_wr *bad_receive;
	struct ibv_send_wr *bad_send;
	uint32_t max_inline;
	uint32_t skipped; /* requests in a row that went unsignalled, if the last one did */
	bool has_skipped;
	bool splits_writes;
	struct verbs_backlog *backlog; /* written under the control lock too */
	atomic_uint markers;	       /* how many are outstanding */

	struct verbs_queue queue[VERBS_SRQ];
	struct dapl_wq *wq[DAPL_DIRECTIONS]; /* NULL once stopped; guarded by the CQs' locks */
	struct verbs_cq_reservation room[DAPL_DIRECTIONS];
	struct verbs_pd *pd;
	uint32_t depth; /* of the requests, as the core counts them */
	uint32_t max_segments;
	uint8_t port;
	bool flushing; /* it is stopped, and the device is to flush its work */

	struct verbs_srq *srq;
	struct srq_cq_reservation *srq_room;
	struct verbs_qp *next_in_bucket; /* of srq_qps */
	atomic_bool last_wqe_reached;
};

enum {
	VERBS_SEQ_BITS = 16,
	VERBS_SRQ_BUCKETS = 256,
	/* One of them is kept for the stop. */
	VERBS_MAX_MARKERS = 2,
	/* A device that refuses a send queue this short does so for another reason than its depth.
	 */
	VERBS_MIN_SHORT_QUEUE = 256,
};

static inline struct verbs_hca *to_hca(struct dapl_hca *hca)
{
	return container_of(hca, struct verbs_hca, hca);
}

static inline struct verbs_qp *to_qp(struct dapl_qp *qp)
{
	return container_of(qp, struct verbs_qp, qp);
}

static inline struct verbs_cq_set *to_cq_set(struct dapl_cq *cq)
{
	return container_of(cq, struct verbs_cq_set, cq);
}

static inline struct verbs_pd *to_pd(struct dapl_pd *pd)
{
	return container_of(pd, struct verbs_pd, pd);
}

static inline bool verbs_has_quirk(struct dapl_hca *hca, enum verbs_quirk quirk)
{
	return to_hca(hca)->device->quirks & quirk;
}

static inline uint64_t verbs_wr_id(const struct verbs_queue *queue, uint32_t seq)
{
	return (uint64_t)(uintptr_t)queue << VERBS_SEQ_BITS | (uint16_t)seq;
}

static inline void verbs_fill_receive(struct ibv_recv_wr *wr, struct dapl_hca *hca,
				      const DAT_LMR_TRIPLET *iov, uint32_t segments)
{
	static const struct ibv_sge nothing;

	wr->sg_list = (struct ibv_sge *)iov;
	wr->num_sge = (int)segments;
	if (unlikely(!segments) && verbs_has_quirk(hca, QUIRK_RECEIVE_NEEDS_SEGMENT)) {
		wr->sg_list = (struct ibv_sge *)&nothing;
		wr->num_sge = 1;
	}
}

/* With the CQ's lock: where the QP of that number is in srq_qps, or would be. */
static inline struct verbs_qp **verbs_srq_qp_link(const struct verbs_cq_set *set, uint32_t number)
{
	struct verbs_qp **link = &set->srq_qps[number % VERBS_SRQ_BUCKETS];

	while (likely(*link) && unlikely((*link)->qp.number != number))
		link = &(*link)->next_in_bucket;
	return link;
}

/* device.c */
/* Make one of libibverbs' descriptors non-blocking, and move it off stdio. 0, or -1 with errno. */
int verbs_adopt_fd(int *fd);
DAT_RETURN verbs_device_join(struct verbs_hca *hca);
void verbs_device_leave(struct verbs_hca *hca);
void verbs_device_abandon(struct verbs_device *device);
/* With no lock: pass @news to the adapters on @port, or with 0 to all. */
void verbs_device_post_news(struct verbs_device *device, unsigned int port, unsigned int news);

/* async.c */
void verbs_device_removed(struct verbs_device *device);
bool verbs_on_async_event(struct dapl_watch *watch, uint32_t events);
void verbs_report_news(struct dapl_job *job);

/* memory.c */
/* As dapl_exhausted(), for what pins memory. */
DAT_RETURN verbs_exhausted(DAT_RETURN_SUBTYPE resource, const char *what);
unsigned int verbs_access_flags(const struct verbs_device *device, DAT_MEM_PRIV_FLAGS rights);
DAT_RETURN verbs_pd_create(struct dapl_hca *hca, struct dapl_pd **out);
void verbs_pd_put(struct dapl_pd *base);
DAT_RETURN verbs_mr_create(struct dapl_pd *pd, void *address, size_t length,
			   DAT_MEM_PRIV_FLAGS rights, struct dapl_mr **out);
void verbs_mr_destroy(struct dapl_mr *base);

/* ah.c */
struct ibv_ah_attr verbs_address_vector(const struct dapl_path *path);
DAT_RETURN verbs_ah_create(struct dapl_pd *pd, const struct dapl_path *path, struct dapl_ah **out);
void verbs_ah_destroy(struct dapl_ah *ah);

/* window.c */
/* Returns 0, or -1 with errno set. */
int verbs_probe_windows(struct verbs_device *device);
DAT_RETURN verbs_window_create(struct dapl_mr *base, const DAT_LMR_TRIPLET *range,
			       DAT_MEM_PRIV_FLAGS rights, struct dapl_qp *only,
			       struct dapl_window **out);
int verbs_window_bind(struct ibv_qp *qp, struct dapl_window *base, struct ibv_send_wr *wr);
void verbs_window_revoke(struct dapl_window *base);
void verbs_window_destroy(struct dapl_window *base);

/* srq.c */
DAT_RETURN verbs_srq_create(struct dapl_pd *pd, uint32_t depth, uint32_t max_segments,
			    struct dapl_backend_srq **out);
void verbs_srq_put(struct dapl_backend_srq *base);
/* Before the QP is made from @attr, and after. */
DAT_RETURN verbs_srq_reserve(struct verbs_qp *qp, struct dapl_backend_srq *base,
			     struct verbs_cq_set *set, struct ibv_qp_init_attr *attr);
void verbs_srq_add_qp(struct verbs_qp *qp);
void verbs_srq_remove_qp(struct verbs_qp *qp);
/* With the CQ's lock: the buffer @index went to a QP that is stopped or gone. */
void verbs_srq_give_back(struct verbs_queue *queue, uint16_t index);
/* With no lock, and then with the control lock. */
void verbs_srq_note_error(const struct ibv_srq *srq);
void verbs_srq_report_errors(struct verbs_hca *hca);

/* cq.c */
DAT_RETURN verbs_cq_create(struct dapl_hca *hca, uint32_t length, struct dapl_cq **out);
void verbs_cq_destroy(struct dapl_cq *base);
DAT_RETURN verbs_cq_reserve(struct verbs_cq_set *set, uint32_t entries,
			    struct verbs_cq_reservation *room);
/* Let @copy name the CQ that @room has reserved, with no entries of its own. */
void verbs_cq_share(const struct verbs_cq_reservation *room, struct verbs_cq_reservation *copy);
void verbs_cq_unreserve(struct verbs_cq_reservation *room);
void verbs_cq_collect_all(struct verbs_hca *hca);
void verbs_cq_sweep(struct dapl_timer *timer);
void verbs_cq_start_sweeps(struct verbs_hca *hca);

/* notify.c */
void verbs_cq_request_notification(const struct verbs_cq_set *set);
bool verbs_cq_on_notification(struct dapl_watch *watch, uint32_t events);
DAT_RETURN verbs_cq_watch(struct dapl_cq *base, bool watch);
unsigned int verbs_cq_arm(struct dapl_cq *base);
void verbs_cq_sleep(struct dapl_cq *base, unsigned int ticket, uint64_t deadline);
void verbs_cq_disarm(struct dapl_cq *base);
void verbs_cq_wake(struct dapl_cq *base);

/* completion.c */
bool verbs_poll_one_cq(struct dapl_cq *base);
bool verbs_poll_all_cqs(struct dapl_cq *base);
void verbs_drain(struct dapl_cq *base);
DAT_RETURN verbs_dequeue_one_cq(struct dapl_cq *base, DAT_EVENT *event);

/* qp.c */
DAT_RETURN verbs_qp_create(const struct dapl_qp_attr *attr, struct dapl_qp **out);
int verbs_qp_connect(struct dapl_qp *base, const struct dapl_path *path);

/* qp_stop.c */
void verbs_qp_stop(struct dapl_qp *base);
bool verbs_qp_is_quiet(struct dapl_qp *base);
void verbs_qp_destroy(struct dapl_qp *base);

/* post.c, with the QP's lock */
void verbs_post_init(struct verbs_qp *qp, const struct dapl_qp_attr *attr);
/* Post straight to the device from now on. */
void verbs_post_directly(struct verbs_qp *qp);
/* On ENOMEM, @request has become what the device has not taken. Its segments may be in @iov. */
int verbs_post_request(struct verbs_qp *qp, struct dapl_request *request, DAT_LMR_TRIPLET *iov);
int verbs_post_receive(struct verbs_qp *qp, const struct dapl_request *request);
/* False if the last request was signalled, so that it needs none, or if it was refused. */
bool verbs_post_marker(struct verbs_qp *qp);
bool verbs_qp_signal(struct dapl_qp *base);

/* For QUIRK_POST_RAISES_SIGPIPE, from the file that is named for its driver. */
int verbs_post_send_quietly(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad);

/* backlog.c */
/* Send all requests through one from now on. Returns 0 or an errno. */
int verbs_backlog_create(struct verbs_qp *qp);
int verbs_qp_defer_sends(struct dapl_qp *base, struct dapl_send_gate *gate);
/* With the QP's lock too. */
void verbs_backlog_destroy(struct verbs_qp *qp);

#endif
