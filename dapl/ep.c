// SPDX-License-Identifier: BSD-2-Clause
/* Endpoints: create, change, query and free. */
#include <sched.h>
#include <stdlib.h>

#include "dapl/api.h"
#include "dapl/srq.h"
#include "dapl/ud.h"

/* The receive queue of an EP with an SRQ grows as it needs to. */
enum {
	FIRST_SRQ_DEPTH = 4
};

/* How long dat_ep_get_status() polls for the round trip of a marker. */
#define MARKER_LIMIT (50 * DAPL_MSEC)

/* All that the consumer chooses for an EP. */
struct ep_config {
	struct dapl_pz *pz;
	struct dapl_evd *evd[DAPL_DIRECTIONS];
	struct dapl_evd_ref connect_evd;
	struct dapl_srq *srq;
	DAT_EP_ATTR attr;
};

/* Work that nobody wants to hear of must still complete somewhere. */
static DAT_RETURN get_sink(struct dapl_ia *ia, struct dapl_evd **evd)
{
	if (!ia->sink) {
		const DAT_RETURN ret = dapl_evd_new(ia, 1, DAT_EVD_DTO_FLAG, &ia->sink);

		if (ret)
			return ret;
		ia->sink->ours = true;
		ia->sink->discards = true;
	}
	*evd = ia->sink;
	return DAT_SUCCESS;
}

/* Any of the handles may be null. @position is that of the attributes among the arguments. */
static DAT_RETURN resolve(struct dapl_ia *ia, const DAT_EP_PARAM *param, const DAT_EP_ATTR *attr,
			  int position, struct ep_config *config)
{
	DAT_RETURN ret;

	config->pz = dapl_pz_get(param->pz_handle, ia);
	if (param->pz_handle && !config->pz)
		return DAPL_BAD_HANDLE(PZ);
	config->evd[DAPL_RECEIVES] = dapl_evd_get(param->recv_evd_handle, ia, DAT_EVD_DTO_FLAG);
	if (param->recv_evd_handle && !config->evd[DAPL_RECEIVES])
		return DAPL_BAD_HANDLE(EVD_RECV);
	config->evd[DAPL_REQUESTS] = dapl_evd_get(param->request_evd_handle, ia,
						  DAT_EVD_DTO_FLAG | DAT_EVD_RMR_BIND_FLAG);
	if (param->request_evd_handle && !config->evd[DAPL_REQUESTS])
		return DAPL_BAD_HANDLE(EVD_REQUEST);
	/* dapltest gives the EPs of several opens of one adapter the same connect EVD. */
	config->connect_evd =
		dapl_evd_ref(param->connect_evd_handle, DAT_EVD_CONNECTION_FLAG, ia->provider);
	if (param->connect_evd_handle && !config->connect_evd.evd)
		return DAPL_BAD_HANDLE(EVD_CONN);

	config->srq = dapl_srq_get(param->srq_handle, ia);
	if (param->srq_handle && !config->srq)
		return DAPL_BAD_HANDLE(SRQ);
	if (config->srq && config->srq->pz != config->pz)
		return config->pz ? DAPL_UNSUPPORTED : DAPL_BAD_HANDLE(PZ);

	ret = dapl_ep_attr_complete(ia, attr, position, &config->attr);
	for (int i = 0; i < DAPL_DIRECTIONS && !ret; i++)
		if (!config->evd[i])
			ret = get_sink(ia, &config->evd[i]);
	return ret;
}

static void count_stream(struct dapl_evd *evd, DAT_COMPLETION_FLAGS mode, int change)
{
	dapl_evd_lock(evd);
	evd->users += change;
	evd->dto_streams += change;
	if (mode & DAT_COMPLETION_SOLICITED_WAIT_FLAG)
		evd->solicited_streams += change;
	if (mode & DAT_COMPLETION_UNSIGNALLED_FLAG)
		evd->unsignalled_streams += change;
	evd->cq->solicited_only =
		evd->solicited_streams && evd->solicited_streams == evd->dto_streams;
	/* The waiter may have armed for solicited receives alone. */
	if (evd->solicited_streams)
		dapl_evd_wake(evd);
	dapl_unlock(&evd->obj.lock);
}

/* Add 1 or -1 to the user counts of all that @config names. */
static void count_users(const struct ep_config *config, int change)
{
	if (config->pz)
		config->pz->users += change;
	dapl_evd_ref_add_users(config->connect_evd, change);
	if (config->srq)
		config->srq->users += change;
	count_stream(config->evd[DAPL_RECEIVES], config->attr.recv_completion_flags, change);
	count_stream(config->evd[DAPL_REQUESTS],
		     config->attr.request_completion_flags & DAT_COMPLETION_UNSIGNALLED_FLAG,
		     change);
}

static struct ep_config config_of(const struct dapl_ep *ep)
{
	return (struct ep_config){
		.pz = ep->pz,
		.evd = { ep->wq[DAPL_RECEIVES].evd, ep->wq[DAPL_REQUESTS].evd },
		.connect_evd = ep->connect_evd,
		.srq = ep->wq[DAPL_RECEIVES].srq,
		.attr = ep->attr,
	};
}

/* With the EP's lock. All or nothing: the request queue is empty, so it is built aside. */
static DAT_RETURN configure(struct dapl_ep *ep, const struct dapl_hca *hca,
			    const struct ep_config *config)
{
	struct dapl_wq *receives = &ep->wq[DAPL_RECEIVES];
	const DAT_EP_ATTR *attr = &config->attr;
	struct dapl_wq requests = { .ep = ep, .evd = config->evd[DAPL_REQUESTS] };
	DAT_RETURN ret;

	if (dapl_wq_outstanding(receives) &&
	    attr->recv_completion_flags != ep->attr.recv_completion_flags)
		return DAPL_BAD_STATE(EP_EVD_RECV);
	ret = dapl_wq_resize(&requests, (uint32_t)attr->max_request_dtos, hca->max_unsignalled,
			     dapl_ep_request_segments(attr), false);
	if (ret)
		return ret;
	if (config->srq)
		ret = dapl_wq_resize(receives, FIRST_SRQ_DEPTH, 0, config->srq->max_segments,
				     false);
	else
		ret = dapl_wq_resize(receives, (uint32_t)attr->max_recv_dtos, 0,
				     (uint32_t)attr->max_recv_iov, true);
	if (ret) {
		dapl_wq_fini(&requests);
		return ret;
	}
	dapl_wq_fini(&ep->wq[DAPL_REQUESTS]);
	ep->wq[DAPL_REQUESTS] = requests;
	receives->ep = ep;
	receives->evd = config->evd[DAPL_RECEIVES];
	receives->open = false;
	receives->srq = config->srq;
	receives->slot_flags = attr->recv_completion_flags & DAT_COMPLETION_SOLICITED_WAIT_FLAG ?
				       DAPL_SLOT_QUIET :
				       0;
	/* dapl 2.1 reports what a datagram EP takes from an SRQ as an ordinary receive. */
	dapl_wq_set_datagrams(receives, ep->ud && !config->srq);
	dapl_wq_set_datagrams(&ep->wq[DAPL_REQUESTS], ep->ud);
	ep->pz = config->pz;
	ep->connect_evd = config->connect_evd;
	ep->attr = *attr;
	ep->max_segments[DAPL_OP_SEND] = requests.max_segments;
	ep->max_segments[DAPL_OP_WRITE] = requests.max_segments;
	ep->max_segments[DAPL_OP_READ] = (uint32_t)attr->max_rdma_read_iov;
	ep->max_segments[DAPL_OP_RECEIVE] = receives->max_segments;
	return DAT_SUCCESS;
}

/* Programs that clear their attributes mean no watermark by 0. */
static void set_soft_watermark(struct dapl_ep *ep)
{
	const struct dapl_wq *wq = &ep->wq[DAPL_RECEIVES];

	dapl_evd_lock(wq->evd);
	ep->soft_watermark =
		wq->srq && ep->attr.srq_soft_hw > 0 ? ep->attr.srq_soft_hw : DAT_WATERMARK_INFINITE;
	dapl_unlock(&wq->evd->obj.lock);
}

static void report_news(struct dapl_job *job)
{
	const struct dapl_ep *ep = container_of(job, struct dapl_ep, job);

	if (ep->conn)
		dapl_conn_dispatch(ep->conn, DAPL_CONN_QP_NEWS);
}

static DAT_RETURN ep_new(struct dapl_ia *ia, const struct ep_config *config, DAT_EP_HANDLE *handle)
{
	struct dapl_ep *ep;
	DAT_RETURN ret;

	if (ia->failed)
		return DAPL_DEVICE_GONE;
	ep = dapl_object_alloc(DAT_HANDLE_TYPE_EP, sizeof(*ep));
	if (!ep)
		return dapl_no_memory("create an EP");
	ret = dapl_attr_is_datagram(&config->attr) ? dapl_ud_create(ep) : DAT_SUCCESS;
	if (!ret)
		ret = configure(ep, ia->hca, config);
	if (ret) {
		free(ep->ud);
		dapl_object_free(&ep->obj, DAT_HANDLE_TYPE_EP);
		return ret;
	}
	ep->regions = &ia->regions;
	ep->max_length = ep->ud ? dapl_ia_mtu(ia) : ia->hca->attr.max_message_size;
	ep->read_rights = DAT_MEM_PRIV_LOCAL_WRITE_FLAG | ia->hca->read_rights;
	ep->job = (struct dapl_job){ .control = ia->control, .run = report_news };
	ep->watermark_job =
		(struct dapl_job){ .control = ia->control, .run = dapl_ep_report_watermark };
	ep->hard_watermark = DAT_WATERMARK_INFINITE;
	set_soft_watermark(ep);
	dapl_evd_lock(config->evd[DAPL_RECEIVES]);
	dapl_wq_count(&ep->wq[DAPL_RECEIVES], config->srq);
	dapl_unlock(&config->evd[DAPL_RECEIVES]->obj.lock);
	dapl_list_init(&ep->bindings);
	count_users(config, 1);
	dapl_ep_set_state(ep, DAT_EP_STATE_UNCONNECTED);
	dapl_object_publish(&ep->obj, DAT_HANDLE_TYPE_EP, ia);
	dapl_ep_watch_receives(ep);
	*handle = ep;
	return DAT_SUCCESS;
}

/* @position is that of the attributes among the arguments. The handle follows them. */
static DAT_RETURN create(struct dapl_ia *ia, const DAT_EP_PARAM *param, const DAT_EP_ATTR *attr,
			 int position, DAT_EP_HANDLE *handle)
{
	struct ep_config config;
	DAT_RETURN ret;

	if (!ia)
		return DAPL_BAD_HANDLE(IA);
	ret = resolve(ia, param, attr, position, &config);
	if (ret)
		return ret;
	return handle ? ep_new(ia, &config, handle) : DAPL_BAD_ARG(position + 1);
}

DAT_RETURN dapl_ep_create(DAT_IA_HANDLE ia, DAT_PZ_HANDLE pz, DAT_EVD_HANDLE recv_evd,
			  DAT_EVD_HANDLE request_evd, DAT_EVD_HANDLE connect_evd,
			  const DAT_EP_ATTR *attr, DAT_EP_HANDLE *handle)
{
	DAPL_GUARD(guard);
	const DAT_EP_PARAM param = { .pz_handle = pz,
				     .recv_evd_handle = recv_evd,
				     .request_evd_handle = request_evd,
				     .connect_evd_handle = connect_evd };

	return create(dapl_enter(&guard, ia, DAT_HANDLE_TYPE_IA), &param, attr, 6, handle);
}

DAT_RETURN dapl_ep_create_with_srq(DAT_IA_HANDLE ia_handle, DAT_PZ_HANDLE pz,
				   DAT_EVD_HANDLE recv_evd, DAT_EVD_HANDLE request_evd,
				   DAT_EVD_HANDLE connect_evd, DAT_SRQ_HANDLE srq,
				   const DAT_EP_ATTR *attr, DAT_EP_HANDLE *handle)
{
	DAPL_GUARD(guard);
	const DAT_EP_PARAM param = { .pz_handle = pz,
				     .recv_evd_handle = recv_evd,
				     .request_evd_handle = request_evd,
				     .connect_evd_handle = connect_evd,
				     .srq_handle = srq };
	struct dapl_ia *ia = dapl_enter(&guard, ia_handle, DAT_HANDLE_TYPE_IA);

	if (ia && !srq)
		return DAPL_BAD_HANDLE(SRQ);
	if (ia && !attr)
		return DAPL_BAD_ARG(7);
	return create(ia, &param, attr, 7, handle);
}

struct dapl_ep *dapl_ep_make_tentative(struct dapl_ia *ia, bool datagram)
{
	const DAT_EP_ATTR attr = { .service_type = (DAT_SERVICE_TYPE)DAT_IB_SERVICE_TYPE_UD };
	DAT_EP_HANDLE ep = NULL;

	create(ia, &(const DAT_EP_PARAM){ 0 }, datagram ? &attr : NULL, 1, &ep);
	if (ep)
		dapl_ep_set_state(ep, DAT_EP_STATE_TENTATIVE_CONNECTION_PENDING);
	return ep;
}

static DAT_EVD_HANDLE stream_handle(const struct dapl_wq *wq)
{
	return wq->evd->discards ? DAT_HANDLE_NULL : wq->evd;
}

static DAT_EP_PARAM describe(struct dapl_ep *ep)
{
	union dapl_address *local = &dapl_ia_cm(ep->obj.ia)->address;

	return (DAT_EP_PARAM){
		.ia_handle = dapl_ia_handle(ep->obj.ia),
		.ep_state = ep->state,
		.comm = { local->any.sa_family, SOCK_STREAM, IPPROTO_TCP },
		.local_ia_address_ptr = &local->any,
		.local_port_qual = ep->local_qualifier,
		.remote_ia_address_ptr = &ep->remote.any,
		.remote_port_qual = ep->remote_qualifier,
		.pz_handle = ep->pz,
		.recv_evd_handle = stream_handle(&ep->wq[DAPL_RECEIVES]),
		.request_evd_handle = stream_handle(&ep->wq[DAPL_REQUESTS]),
		.connect_evd_handle = dapl_evd_ref_handle(ep->connect_evd),
		.srq_handle = ep->wq[DAPL_RECEIVES].srq,
		.ep_attr = ep->attr,
	};
}

DAT_RETURN dapl_ep_query(DAT_EP_HANDLE handle, DAT_EP_PARAM_MASK mask, DAT_EP_PARAM *param)
{
	DAPL_GUARD(guard);
	struct dapl_ep *ep = dapl_enter(&guard, handle, DAT_HANDLE_TYPE_EP);

	if (!ep)
		return DAPL_BAD_HANDLE(EP);
	if (!param)
		return mask ? DAPL_BAD_ARG(3) : DAT_SUCCESS;
	*param = describe(ep);
	return DAT_SUCCESS;
}

static DAT_RETURN modified_config(struct dapl_ep *ep, DAT_EP_PARAM_MASK mask,
				  const DAT_EP_PARAM *changes, struct ep_config *config)
{
	DAT_EP_PARAM param = describe(ep);
	DAT_RETURN ret;

	if (mask & DAT_EP_FIELD_PZ_HANDLE)
		param.pz_handle = changes->pz_handle;
	if (mask & DAT_EP_FIELD_RECV_EVD_HANDLE)
		param.recv_evd_handle = changes->recv_evd_handle;
	if (mask & DAT_EP_FIELD_REQUEST_EVD_HANDLE)
		param.request_evd_handle = changes->request_evd_handle;
	if (mask & DAT_EP_FIELD_CONNECT_EVD_HANDLE)
		param.connect_evd_handle = changes->connect_evd_handle;
	dapl_ep_attr_merge(&param.ep_attr, mask, &changes->ep_attr);
	ret = resolve(ep->obj.ia, &param, &param.ep_attr, 3, config);
	if (!ret && config->attr.service_type != ep->attr.service_type)
		return DAPL_BAD_ARG(3);
	return ret;
}

DAT_RETURN dapl_ep_modify(DAT_EP_HANDLE handle, DAT_EP_PARAM_MASK mask, const DAT_EP_PARAM *changes)
{
	DAPL_GUARD(guard);
	const DAT_EP_PARAM_MASK modifiable = DAT_EP_FIELD_PZ_HANDLE | DAT_EP_FIELD_RECV_EVD_HANDLE |
					     DAT_EP_FIELD_REQUEST_EVD_HANDLE |
					     DAT_EP_FIELD_CONNECT_EVD_HANDLE |
					     DAT_EP_FIELD_EP_ATTR_ALL;
	struct dapl_ep *ep = dapl_enter(&guard, handle, DAT_HANDLE_TYPE_EP);
	struct ep_config config;
	struct ep_config old;
	DAT_RETURN ret;

	if (!ep)
		return DAPL_BAD_HANDLE(EP);
	if (mask & ~modifiable)
		return DAPL_BAD_ARG(2);
	if (!changes)
		return DAPL_BAD_ARG(3);
	ret = dapl_ep_allows(ep,
			     mask & DAT_EP_FIELD_PZ_HANDLE ? DAPL_EP_MODIFY_PZ : DAPL_EP_MODIFY);
	if (!ret)
		ret = modified_config(ep, mask, changes, &config);
	if (ret)
		return ret;

	old = config_of(ep);
	if (config.evd[DAPL_RECEIVES] != old.evd[DAPL_RECEIVES])
		dapl_ep_uncount_buffers(ep, old.evd[DAPL_RECEIVES]);
	dapl_lock(&ep->obj.lock);
	ret = configure(ep, ep->obj.ia->hca, &config);
	dapl_unlock(&ep->obj.lock);
	if (ret)
		return ret;
	/* An address handle belongs to its zone. */
	if (ep->ud && config.pz != old.pz)
		dapl_ud_ah_destroy_all(ep);
	count_users(&config, 1);
	count_users(&old, -1);
	if (mask & DAT_EP_FIELD_EP_ATTR_SRQ_SOFT_HW)
		set_soft_watermark(ep);
	dapl_ep_watch_receives(ep);
	dapl_ep_set_state(ep, ep->state);
	return DAT_SUCCESS;
}

static DAT_BOOLEAN idle(const struct dapl_wq *wq)
{
	if (dapl_wq_outstanding(wq))
		dapl_evd_collect(wq->evd);
	return dapl_boolean(!dapl_wq_outstanding(wq));
}

/* Unsignalled requests that finished long ago are known to have only once a marker has come back.
 */
static DAT_BOOLEAN requests_idle(struct dapl_ep *ep)
{
	const struct dapl_wq *wq = &ep->wq[DAPL_REQUESTS];
	const uint64_t deadline = dapl_ep_signal(ep) ? dapl_now() + MARKER_LIMIT : 0;

	while (!idle(wq)) {
		if (!deadline || dapl_now() >= deadline || !dapl_wq_may_be_idle(wq))
			return DAT_FALSE;
		sched_yield();
	}
	return DAT_TRUE;
}

DAT_RETURN dapl_ep_get_status(DAT_EP_HANDLE handle, DAT_EP_STATE *state, DAT_BOOLEAN *recv_idle,
			      DAT_BOOLEAN *request_idle)
{
	DAPL_GUARD(guard);
	struct dapl_ep *ep = dapl_enter(&guard, handle, DAT_HANDLE_TYPE_EP);

	if (!ep)
		return DAPL_BAD_HANDLE(EP);
	if (state)
		*state = ep->state;
	if (recv_idle)
		*recv_idle = idle(&ep->wq[DAPL_RECEIVES]);
	if (request_idle)
		*request_idle = requests_idle(ep);
	return DAT_SUCCESS;
}

DAT_RETURN dapl_ep_reset(DAT_EP_HANDLE handle)
{
	DAPL_GUARD(guard);
	struct dapl_ep *ep = dapl_enter(&guard, handle, DAT_HANDLE_TYPE_EP);
	DAT_RETURN ret;

	if (!ep)
		return DAPL_BAD_HANDLE(EP);
	ret = dapl_ep_allows(ep, DAPL_EP_RESET);
	if (ret)
		return ret;
	ep->remote = (union dapl_address){ 0 };
	ep->remote_qualifier = 0;
	ep->local_qualifier = 0;
	dapl_ep_set_state(ep, DAT_EP_STATE_UNCONNECTED);
	return DAT_SUCCESS;
}

void dapl_ep_destroy(struct dapl_object *obj)
{
	struct dapl_ep *ep = container_of(obj, struct dapl_ep, obj);
	const struct ep_config config = config_of(ep);

	dapl_object_retire(obj);
	if (ep->conn)
		dapl_conn_flush(ep->conn, false);
	if (ep->ud)
		dapl_ud_destroy(ep);
	dapl_ep_watch_receives(ep);
	dapl_ep_uncount_buffers(ep, config.evd[DAPL_RECEIVES]);
	dapl_job_cancel(&ep->job);
	dapl_job_cancel(&ep->watermark_job);
	count_users(&config, -1);
	for (int i = 0; i < DAPL_DIRECTIONS; i++)
		dapl_wq_fini(&ep->wq[i]);
	dapl_object_free(obj, DAT_HANDLE_TYPE_EP);
}

DAT_RETURN dapl_ep_free(DAT_EP_HANDLE handle)
{
	DAPL_GUARD(guard);
	struct dapl_ep *ep = dapl_enter(&guard, handle, DAT_HANDLE_TYPE_EP);
	DAT_RETURN ret;

	if (!ep)
		return dapl_object_disown(handle, DAT_HANDLE_TYPE_EP, DAPL_BAD_HANDLE(EP));
	ret = dapl_ep_allows(ep, DAPL_EP_FREE);
	if (!ret)
		dapl_ep_destroy(&ep->obj);
	return ret;
}
