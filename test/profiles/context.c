// SPDX-License-Identifier: BSD-2-Clause
/* A profile's device: its attributes, and its asynchronous events. */
#include <fcntl.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "model.h"

struct model model;

static bool events_enabled;
static uint8_t gid_changes;

static void disguise(struct ibv_device_attr *attr)
{
	attr->vendor_id = profile->vendor_id;
	attr->vendor_part_id = profile->vendor_part_id;
	attr->max_qp_wr = (int)profile->depth;
	attr->max_qp_rd_atom = profile->reads_in;
	attr->max_qp_init_rd_atom = profile->reads_out;
	attr->max_res_rd_atom = profile->reads_in_all;
	/* The software device has to carry the segments. */
	attr->max_sge = MIN(attr->max_sge, (int)profile->sges);
	attr->max_sge_rd = MIN(attr->max_sge_rd, (int)profile->read_sges);
	attr->max_srq_sge = MIN(attr->max_srq_sge, (int)profile->sges);

	attr->device_cap_flags &= ~(IBV_DEVICE_MEM_WINDOW | IBV_DEVICE_MEM_WINDOW_TYPE_2A |
				    IBV_DEVICE_MEM_WINDOW_TYPE_2B);
	if (profile->windows_flagged & WINDOWS_1)
		attr->device_cap_flags |= IBV_DEVICE_MEM_WINDOW;
	if (profile->windows_flagged & WINDOWS_2)
		attr->device_cap_flags |= IBV_DEVICE_MEM_WINDOW_TYPE_2B;
	if (!profile->reports_max_mw)
		attr->max_mw = 0;
	if (!profile->srqs)
		attr->max_srq = attr->max_srq_wr = attr->max_srq_sge = 0;
	if (!profile->atomics)
		attr->atomic_cap = IBV_ATOMIC_NONE;
}

int ibv_query_device(struct ibv_context *context, struct ibv_device_attr *device_attr)
{
	const int error = REAL(ibv_query_device)(context, device_attr);

	if (!error)
		disguise(device_attr);
	return error;
}

static int query_device_ex(struct ibv_context *verbs, const struct ibv_query_device_ex_input *input,
			   struct ibv_device_attr_ex *attr, size_t size)
{
	LOCKED();
	const int error = FIND(contexts, verbs)->driver.query_device_ex(verbs, input, attr, size);

	if (!error)
		disguise(&attr->orig_attr);
	return error;
}

static int query_port(struct ibv_context *verbs, uint8_t port, struct ibv_port_attr *attr,
		      size_t size)
{
	LOCKED();
	const int error = FIND(contexts, verbs)->driver.query_port(verbs, port, attr, size);

	if (!error)
		attr->max_msg_sz = MIN(attr->max_msg_sz, profile->max_message);
	return error;
}

int ibv_query_gid(struct ibv_context *context, uint8_t port_num, int index, union ibv_gid *gid)
{
	LOCKED();
	const int failed = REAL(ibv_query_gid)(context, port_num, index, gid);

	if (!failed)
		gid->raw[2] ^= gid_changes;
	return failed;
}

/* The context's descriptor becomes one that is ready for the device's events and for ours. */
static void add_event_source(struct model_context *context)
{
	struct epoll_event readable = { .events = EPOLLIN };
	const int both = epoll_create1(EPOLL_CLOEXEC);

	context->async_fd = context->verbs->async_fd;
	if (pipe2(context->raised, O_CLOEXEC | O_NONBLOCK) ||
	    fcntl(context->async_fd, F_SETFL, O_NONBLOCK) ||
	    epoll_ctl(both, EPOLL_CTL_ADD, context->async_fd, &readable) ||
	    epoll_ctl(both, EPOLL_CTL_ADD, context->raised[0], &readable))
		model_fail("cannot make a source of events: %m");
	context->verbs->async_fd = both;
}

struct ibv_context *ibv_open_device(struct ibv_device *device)
{
	struct ibv_context *verbs = REAL(ibv_open_device)(device);
	struct model_context *context;
	struct verbs_context *extended;
	LOCKED();

	if (!verbs)
		return NULL;
	extended = verbs_get_ctx(verbs);
	context = model_alloc(sizeof(*context));
	*context = (struct model_context){ .verbs = verbs, .driver = *extended, .async_fd = -1 };
	LIST_INSERT_HEAD(&model.contexts, context, link);
	extended->query_device_ex = query_device_ex;
	extended->query_port = query_port;
	verbs->ops.alloc_mw = model_alloc_mw;
	verbs->ops.dealloc_mw = model_dealloc_mw;
	verbs->ops.bind_mw = model_bind_mw;
	verbs->ops.poll_cq = model_poll_cq;
	verbs->ops.post_send = model_post_send;
	verbs->ops.post_recv = model_post_recv;
	verbs->ops.post_srq_recv = model_post_srq_recv;
	if (events_enabled)
		add_event_source(context);
	return verbs;
}

int ibv_close_device(struct ibv_context *context)
{
	struct model_context *record;

	model_lock();
	record = FIND(contexts, context);
	LIST_REMOVE(record, link);
	model_unlock();
	if (record->async_fd >= 0) {
		close(context->async_fd);
		close(record->raised[0]);
		close(record->raised[1]);
		context->async_fd = record->async_fd;
	}
	free(record);
	return REAL(ibv_close_device)(context);
}

void profile_enable_events(void)
{
	LOCKED();

	events_enabled = true;
}

void profile_raise(enum ibv_event_type type)
{
	LOCKED();
	struct ibv_qp *qp = LIST_FIRST(&model.qps)->verbs;
	struct ibv_async_event event = { .event_type = type, .element.port_num = 1 };

	gid_changes += type == IBV_EVENT_GID_CHANGE;
	if (type == IBV_EVENT_CQ_ERR)
		event.element.cq = qp->recv_cq;
	if (type == IBV_EVENT_SRQ_ERR)
		event.element.srq = qp->srq;
	if (type == IBV_EVENT_QP_FATAL) {
		REAL(ibv_modify_qp)
		(qp, &(struct ibv_qp_attr){ .qp_state = IBV_QPS_ERR }, IBV_QP_STATE);
		if (behaves(QP_ERROR_IS_DEVICE_FATAL))
			event.event_type = IBV_EVENT_DEVICE_FATAL;
		else
			event.element.qp = qp;
	}
	if (write(FIND(contexts, qp->context)->raised[1], &event, sizeof(event)) < 0)
		model_fail("cannot raise an event: %m");
}

/* libibverbs must not count the ack of an event that the kernel never sent. */
static const struct ibv_async_event *raised_event;

int ibv_get_async_event(struct ibv_context *context, struct ibv_async_event *event)
{
	LOCKED();
	const struct model_context *record = FIND(contexts, context);
	int failed;

	if (record->async_fd >= 0 && read(record->raised[0], event, sizeof(*event)) > 0) {
		raised_event = event;
		return 0;
	}
	failed = WITH_OWN_EVENTS(context, REAL(ibv_get_async_event)(context, event));
	if (!failed && event->event_type == IBV_EVENT_QP_LAST_WQE_REACHED) {
		struct model_qp *qp;

		LIST_FOREACH(qp, &model.qps, link)
		if (qp->verbs == event->element.qp)
			model_show_flushes(qp);
	}
	return failed;
}

void ibv_ack_async_event(struct ibv_async_event *event)
{
	LOCKED();

	if (event == raised_event)
		raised_event = NULL;
	else
		REAL(ibv_ack_async_event)(event);
}
