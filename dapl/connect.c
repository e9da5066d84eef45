// SPDX-License-Identifier: BSD-2-Clause
/* Making a connection: from connect or accept to ESTABLISHED. */
#include <string.h>
#include <sys/param.h>

#include "dapl/api.h"
#include "dapl/srq.h"

/* One call to connect, in whichever of its forms. */
struct attempt {
	union dapl_address remote;
	DAT_CONN_QUAL qualifier;
	DAT_TIMEOUT timeout;
	struct dapl_private_data data;
	DAT_QOS qos;
};

/* @position is that of the size among the arguments. The pointer follows it. */
DAT_RETURN dapl_private_data_check(const struct dapl_ia *ia, DAT_COUNT size, const void *data,
				   int position, struct dapl_private_data *out)
{
	if (size < 0 || size > ia->hca->max_private_data)
		return DAPL_BAD_ARG(position);
	if (size && !data)
		return DAPL_BAD_ARG(position + 1);
	*out = (struct dapl_private_data){ size ? data : "", (size_t)size };
	return DAT_SUCCESS;
}

static void count_outcome(struct dapl_ia *ia, DAT_EVENT_NUMBER number)
{
	ia->counters[DCNT_IA_CM_USER_REJ_RX] += number == DAT_CONNECTION_EVENT_PEER_REJECTED;
	ia->counters[DCNT_IA_CM_ERR_REJ_RX] += number == DAT_CONNECTION_EVENT_NON_PEER_REJECTED;
	ia->counters[DCNT_IA_CM_ERR_TIMEOUT] += number == DAT_CONNECTION_EVENT_TIMED_OUT;
}

void dapl_ep_announce(struct dapl_ep *ep, DAT_EVENT_NUMBER number, struct dapl_private_data data)
{
	const size_t size = MIN(data.size, sizeof(ep->private_data));
	const DAT_EVENT_DATA event = {
		.connect_event_data = { ep, (DAT_COUNT)size, size ? ep->private_data : NULL },
	};

	if (size)
		memcpy(ep->private_data, data.data, size);
	count_outcome(ep->obj.ia, number);
	dapl_evd_post(ep->connect_evd, number, &event);
}

DAT_RETURN dapl_ep_can_connect(const struct dapl_ep *ep)
{
	if (!ep->pz)
		return DAPL_BAD_STATE(EP_NOTREADY);
	/* With nowhere to report the outcome, the EP is as unconfigured as one with no PZ. */
	if (!ep->connect_evd)
		return DAPL_BAD_HANDLE(EVD_CONN);
	return ep->obj.ia->failed ? DAPL_DEVICE_GONE : DAT_SUCCESS;
}

DAT_RETURN dapl_ep_attach(struct dapl_ep *ep, struct dapl_conn *conn, DAT_EP_STATE state)
{
	struct dapl_attachment to = { .pd = ep->pz->pd, .attr = &ep->attr };
	DAT_RETURN ret;

	for (int i = 0; i < DAPL_DIRECTIONS; i++) {
		to.wq[i] = &ep->wq[i];
		to.cq[i] = ep->wq[i].evd->cq;
	}
	if (ep->wq[DAPL_RECEIVES].srq)
		to.pool = ep->wq[DAPL_RECEIVES].srq->pool;
	ret = conn->hca->transport->attach(conn, &to);
	if (ret)
		return ret;
	conn->ep = ep;
	conn->lock = &ep->obj.lock;
	ep->remote = conn->remote;
	dapl_lock(&ep->obj.lock);
	ep->conn = conn;
	dapl_unlock(&ep->obj.lock);
	/* Data can come before the news that the connection is up, and must not be reported first.
	 */
	dapl_wq_hold(&ep->wq[DAPL_RECEIVES], true);
	dapl_ep_set_state(ep, state);
	return DAT_SUCCESS;
}

void dapl_ep_start_receives(struct dapl_ep *ep)
{
	const struct dapl_post_ops *post = ep->conn->post;
	const struct dapl_wq *wq = &ep->wq[DAPL_RECEIVES];
	int error = 0;

	dapl_lock(&ep->obj.lock);
	for (uint32_t seq = dapl_load(&wq->tail); !wq->srq && seq != dapl_load(&wq->head) && !error;
	     seq++)
		error = post->receive(ep->conn, seq, dapl_wq_iov(wq, seq),
				      dapl_wq_slot(wq, seq)->segments);
	if (error)
		dapl_ep_refuse_posts(ep);
	else
		ep->post = *post;
	dapl_unlock(&ep->obj.lock);
}

void dapl_ep_established(struct dapl_ep *ep, struct dapl_private_data data)
{
	if (ep->state == DAT_EP_STATE_ACTIVE_CONNECTION_PENDING)
		ep->local_qualifier = ep->conn->local_port;
	else if (ep->state == DAT_EP_STATE_COMPLETION_PENDING)
		data.size = 0; /* this is how programs tell the two sides apart */
	else
		return;
	ep->obj.ia
		->counters[ep->state == DAT_EP_STATE_COMPLETION_PENDING ? DCNT_IA_CM_PASSIVE_EST :
									  DCNT_IA_CM_ACTIVE_EST]++;
	dapl_timer_stop(&ep->timer);
	dapl_ep_set_state(ep, DAT_EP_STATE_CONNECTED);
	dapl_ep_announce(ep, DAT_CONNECTION_EVENT_ESTABLISHED, data);
	dapl_wq_hold(&ep->wq[DAPL_RECEIVES], false);
	if (dapl_load(&ep->refused))
		dapl_job_queue(&ep->job);
}

static DAT_RETURN start(struct dapl_ep *ep, struct attempt *attempt)
{
	const uint64_t deadline = dapl_deadline(attempt->timeout);
	struct dapl_ia *ia = ep->obj.ia;
	struct dapl_conn *conn;
	DAT_RETURN ret;

	if (attempt->qos & ~DAPL_QOS_FLAGS)
		return DAPL_UNSUPPORTED;
	ret = dapl_ep_allows(ep, DAPL_EP_CONNECT);
	if (ret)
		return ret;
	ret = dapl_ep_can_connect(ep);
	if (ret)
		return ret;

	dapl_address_set_port(&attempt->remote, dapl_qualifier_port(attempt->qualifier));
	ret = ia->transport->conn_create(ia->hca, &attempt->remote, &conn);
	if (ret)
		return ret;
	ret = dapl_ep_attach(ep, conn, DAT_EP_STATE_ACTIVE_CONNECTION_PENDING);
	if (ret) {
		ia->transport->release(conn);
		return ret;
	}
	ep->remote_qualifier = attempt->qualifier;
	dapl_timer_start(&ep->timer, deadline);
	ep->counters[DCNT_EP_CONNECT]++;
	ia->counters[DCNT_IA_CM_REQ_TX]++;
	ia->transport->connect(conn, attempt->data, attempt->qos ? attempt->qos : ep->attr.qos);
	return DAT_SUCCESS;
}

DAT_RETURN dapl_address_check(union dapl_address *out, const struct sockaddr *address)
{
	if (!address)
		return DAPL_ERROR(DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_MALFORMED);
	if (!dapl_address_copy(out, address))
		return DAPL_ERROR(DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_UNSUPPORTED);
	return DAT_SUCCESS;
}

DAT_RETURN dapl_ep_connect(DAT_EP_HANDLE handle, DAT_IA_ADDRESS_PTR address,
			   DAT_CONN_QUAL qualifier, DAT_TIMEOUT timeout, DAT_COUNT size,
			   DAT_PVOID data, DAT_QOS qos, DAT_CONNECT_FLAGS flags)
{
	DAPL_CONTROL();
	struct attempt attempt = { .qualifier = qualifier, .timeout = timeout, .qos = qos };
	struct dapl_ep *ep = dapl_ep_get(handle, NULL);
	DAT_RETURN ret;

	if (!ep)
		return DAPL_BAD_HANDLE(EP);
	ret = dapl_address_check(&attempt.remote, address);
	if (ret)
		return ret;
	if (!qualifier)
		return DAPL_BAD_ARG(3);
	if (!timeout)
		return DAPL_BAD_ARG(4);
	ret = dapl_private_data_check(ep->obj.ia, size, data, 5, &attempt.data);
	if (ret)
		return ret;
	if (flags & ~(DAT_CONNECT_MULTIPATH_REQUESTED_FLAG | DAT_CONNECT_MULTIPATH_REQUIRED_FLAG))
		return DAPL_BAD_ARG(8);
	if (flags & DAT_CONNECT_MULTIPATH_REQUIRED_FLAG)
		return DAPL_UNSUPPORTED;
	return start(ep, &attempt);
}

DAT_RETURN dapl_ep_dup_connect(DAT_EP_HANDLE handle, DAT_EP_HANDLE model_handle,
			       DAT_TIMEOUT timeout, DAT_COUNT size, DAT_PVOID data, DAT_QOS qos)
{
	DAPL_CONTROL();
	struct attempt attempt = { .timeout = timeout, .qos = qos };
	const struct dapl_ep *model = dapl_ep_get(model_handle, NULL);
	struct dapl_ep *ep = dapl_ep_get(handle, NULL);
	DAT_RETURN ret;

	if (!ep || !model)
		return DAPL_BAD_HANDLE(EP);
	if (!timeout)
		return DAPL_BAD_ARG(3);
	ret = dapl_private_data_check(ep->obj.ia, size, data, 4, &attempt.data);
	if (!ret)
		ret = dapl_ep_allows(model, DAPL_EP_DUPLICATE);
	if (ret)
		return ret;
	attempt.remote = model->remote;
	attempt.qualifier = model->remote_qualifier;
	return start(ep, &attempt);
}

DAT_RETURN dapl_ep_common_connect(DAT_EP_HANDLE handle, DAT_IA_ADDRESS_PTR address,
				  DAT_TIMEOUT timeout, DAT_COUNT size, DAT_PVOID data)
{
	DAPL_CONTROL();
	struct attempt attempt = { .timeout = timeout };
	struct dapl_ep *ep = dapl_ep_get(handle, NULL);
	DAT_RETURN ret;

	if (!ep)
		return DAPL_BAD_HANDLE(EP);
	ret = dapl_address_check(&attempt.remote, address);
	if (ret)
		return ret;
	attempt.qualifier = dapl_address_port(&attempt.remote);
	if (!attempt.qualifier)
		return DAPL_ERROR(DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_MALFORMED);
	if (!timeout)
		return DAPL_BAD_ARG(3);
	ret = dapl_private_data_check(ep->obj.ia, size, data, 4, &attempt.data);
	return ret ? ret : start(ep, &attempt);
}
