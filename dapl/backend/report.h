/* SPDX-License-Identifier: BSD-2-Clause */
/* What a back end tells the core: completions, device events and connection events. */
#ifndef DAPL_BACKEND_REPORT_H
#define DAPL_BACKEND_REPORT_H

#include "dapl/backend/cm.h"
#include "dapl/backend/lock.h"
#include "dapl/backend/log.h"

/*
 * The locks of device.h, for a device's own callbacks. The unlock of a CQ wakes whoever waits for
 * what was reported. A CQ whose EVD is freed has no lock, and the control lock alone guards it.
 */
void dapl_cq_lock(struct dapl_cq *cq);
void dapl_cq_unlock(struct dapl_cq *cq);
/* Lock, drain and unlock. */
void dapl_cq_collect(struct dapl_cq *cq);

static DAPL_INLINE void dapl_qp_lock(const struct dapl_qp *qp)
{
	dapl_lock(qp->lock);
}

static DAPL_INLINE void dapl_qp_unlock(const struct dapl_qp *qp)
{
	dapl_unlock(qp->lock);
}

/* The lock under which an SRQ's post() is called. It does nothing once the owner is freed. */
void dapl_srq_lock(struct dapl_backend_srq *srq);
void dapl_srq_unlock(struct dapl_backend_srq *srq);

/* Posts, with the QP's lock. */

/* Make every short post call post(). The core does so for those that qp_create() leaves null. */
void dapl_qp_no_short_posts(struct dapl_qp *qp);

DAT_RETURN dapl_post_failed(struct dapl_qp *qp, enum dapl_direction direction, int error);

/* The end of a short post, which releases the lock. @error is as post() would return it. */
static DAPL_INLINE DAT_RETURN dapl_post_done(struct dapl_qp *qp, enum dapl_direction direction,
					     int error)
{
	return unlikely(error) ? dapl_post_failed(qp, direction, error) :
				 dapl_unlock_with(qp->lock, DAT_SUCCESS);
}

static DAPL_INLINE void dapl_qp_unlock_if_set(const struct dapl_qp *const *qp)
{
	if (*qp)
		dapl_qp_unlock(*qp);
}

/*
 * Evaluate @call, and unlock @qp only if the thread is cancelled in it: a software device's
 * doorbell is a write(), which is a cancellation point. With -fexceptions this costs nothing.
 */
#define DAPL_UNLOCK_IF_CANCELLED(qp, call)                              \
	({                                                              \
		__attribute__((cleanup(dapl_qp_unlock_if_set), unused)) \
		const struct dapl_qp *locked_ = (qp);                   \
		const int result_ = (call);                             \
		locked_ = NULL;                                         \
		result_;                                                \
	})

/* Completions, with the lock of the CQ that @wq feeds. @seq is the end of the post's number. */

/* How a post ended. All but @status concerns receives only. */
struct dapl_result {
	DAT_DTO_COMPLETION_STATUS status;
	uint32_t length;
	enum dapl_op op; /* if it is more than a plain receive, which brought @data */
	uint32_t data;
};

/* A second report of the same post is ignored. */
void dapl_report_completion(struct dapl_wq *wq, uint16_t seq, struct dapl_result result);
/* The same for a plain success, and quicker. @length matters for a receive alone. */
void dapl_report_success(struct dapl_wq *wq, uint16_t seq, uint32_t length);
/* A receive has completed whose sender asked for a wake-up. */
void dapl_report_solicited(struct dapl_cq *cq);
/* Has the post @seq been made, and not yet been reported? */
bool dapl_wq_awaits(const struct dapl_wq *wq, uint16_t seq);
/* With any lock: the number of the oldest post that the core still counts as outstanding. */
uint32_t dapl_wq_oldest(const struct dapl_wq *wq);

/* The ways for a CQ's dequeue() to end. Each releases the CQ's lock. */

/* Call poll() until there is an event, or nothing more. It can serve as dequeue() itself. */
DAT_RETURN dapl_dequeue_polling(struct dapl_cq *cq, DAT_EVENT *event);
DAT_RETURN dapl_dequeue_empty(struct dapl_cq *cq);
/* Report a plain success, straight into @event if possible. Only 16 bits of @seq count. */
typedef DAT_RETURN dapl_dequeue_fn(struct dapl_wq *wq, DAT_EVENT *event, uint32_t seq,
				   size_t length);
dapl_dequeue_fn dapl_dequeue_request;
dapl_dequeue_fn dapl_dequeue_receive;
/* The same for the buffer @index of an SRQ, in place of dapl_srq_take() too. */
DAT_RETURN dapl_dequeue_srq_success(struct dapl_wq *wq, DAT_EVENT *event, uint32_t index,
				    uint32_t length);

/*
 * Taking a receive from an SRQ, with the CQ's lock. The buffer becomes the newest receive of @wq,
 * and completes from there under the number that is stored in @seq. If the core has no memory for
 * that, these return false, the buffer stays in the SRQ, and the connection breaks.
 */

/* The device has filled the buffer @index, which it took in post(). */
bool dapl_srq_take(struct dapl_wq *wq, uint32_t index, uint32_t *seq);
/*
 * With the SRQ's lock too: take the oldest buffer that post() left with the core, and copy its
 * segments to @iov, which has room for the SRQ's limit. False too if there is none.
 */
bool dapl_srq_take_oldest(struct dapl_wq *wq, uint32_t *seq, DAT_LMR_TRIPLET *iov,
			  uint32_t *segments);
/* Without the SRQ's lock: the buffer @index went to a QP that is stopped, and is free again. */
void dapl_srq_give_back(struct dapl_backend_srq *backend, uint32_t index);

/* Device events. */

enum dapl_qp_event {
	DAPL_QP_FLUSHED = 0x1,	      /* it does no more work, and the manager may yet say why */
	DAPL_QP_ERROR = 0x2,	      /* it has failed, perhaps only because the peer was leaving */
	DAPL_QP_BROKEN = 0x4,	      /* it has failed */
	DAPL_QP_FIRST_DATA = 0x8,     /* data has come before the end of the handshake */
	DAPL_QP_MAYBE_QUIET = 0x10,   /* qp_is_quiet() is worth asking again */
	DAPL_QP_MAYBE_STARVED = 0x20, /* it has ended as it does when a message finds no receive */
	/* It gave up a peer's read. That is no failure if the peer was the first to close. */
	DAPL_QP_READ_UNANSWERED = 0x40,
	DAPL_QP_CLOSED_FIRST = 0x80, /* the device ended the connection unasked */
};

/* With any lock or none, until qp_destroy() returns. The event thread takes it from there. */
void dapl_report_qp_event(struct dapl_qp *qp, enum dapl_qp_event event);

enum dapl_hca_event {
	DAPL_HCA_PORT_DOWN,
	DAPL_HCA_PORT_UP,
	DAPL_HCA_ADDRESS_CHANGED,
	DAPL_HCA_REMOVED, /* or failed for good */
};

/* With the control lock. They may stop QPs and release ids, and they destroy nothing. */
void dapl_report_hca_event(struct dapl_hca *hca, enum dapl_hca_event event);
void dapl_report_cq_error(struct dapl_cq *cq);
void dapl_report_srq_error(struct dapl_backend_srq *srq);

/* Connection events. */

/* The destroy flag. */
enum dapl_verdict {
	DAPL_KEEP,
	DAPL_DESTROY
};

/*
 * From a watch, a timer or a job, with the control lock alone. The core handles the event, and acks
 * it. On DAPL_DESTROY it has then destroyed the QP, the id and its own record, and the caller must
 * not touch them again. No other id is destroyed meanwhile.
 */
enum dapl_verdict dapl_report_cm_event(struct dapl_cm_id *id, const struct dapl_cm_event *event);

/* Are requests of @id outstanding? If so, @oldest gets a number that changes when one completes. */
bool dapl_conn_has_requests(const struct dapl_cm_id *id, uint32_t *oldest);
/* Could a message for @id find a receive now? An SRQ is taken to have some. */
bool dapl_conn_has_receives(const struct dapl_cm_id *id);

#endif
