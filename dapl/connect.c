// SPDX-License-Identifier: BSD-2-Clause
/* The calls that connect an EP, and the events that tell of its connection. */
#include <string.h>
#include <sys/param.h>

#include "dapl/api.h"
#include "dapl/conn.h"

/*
 * How long a post waits for a handshake whose last step may be on its way. The side that connects
 * needs no more than a look at the news.
 */
#define ACCEPT_GRACE (500 * DAPL_MSEC)
#define CONNECT_GRACE (10 * DAPL_MSEC)

/* One call to connect, in whichever of its forms. */
struct attempt {
	struct dapl_cm *cm;
	union dapl_address remote;
	DAT_CONN_QUAL qualifier;
	DAT_TIMEOUT timeout;
	struct dapl_private_data data;
	DAT_QOS qos;
};

struct grace {
	struct dapl_timer timer;
	bool over;
};

/* @position is that of the size among the arguments. The pointer follows it. */
DAT_RETURN dapl_private_data_check(const struct dapl_cm *cm, DAT_COUNT size, const void *data,
				   int position, struct dapl_private_data *out)
{
	if (size < 0 || size > cm->max_private_data)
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
	dapl_evd_ref_post(ep->connect_evd, number, &event);
}

DAT_RETURN dapl_ep_can_connect(const struct dapl_ep *ep)
{
	if (!ep->pz)
		return DAPL_BAD_STATE(EP_NOTREADY);
	/* With nowhere to report the outcome, the EP is as unconfigured as one with no PZ. */
	if (!dapl_evd_ref_handle(ep->connect_evd))
		return DAPL_BAD_HANDLE(EVD_CONN);
	return ep->obj.ia->failed ? DAPL_DEVICE_GONE : DAT_SUCCESS;
}

struct dapl_conn_param dapl_ep_conn_param(const struct dapl_ep *ep, struct dapl_private_data data,
					  DAT_QOS qos)
{
	return (struct dapl_conn_param){ .data = data,
					 .qos = qos ? qos : ep->attr.qos,
					 .reads_in = (uint8_t)ep->attr.max_rdma_read_in,
					 .reads_out = (uint8_t)ep->attr.max_rdma_read_out,
					 .srq = ep->wq[DAPL_RECEIVES].srq };
}

static void end_grace(struct dapl_timer *timer)
{
	container_of(timer, struct grace, timer)->over = true;
	dapl_control_broadcast(timer->control);
}

/* A program that has seen the peer's first RDMA write knows that the connection is up before we do.
 */
bool dapl_ep_await_handshake(struct dapl_ep *ep)
{
	const DAT_EP_STATE state = ep->state;
	struct dapl_ia *ia = ep->obj.ia;
	struct grace grace = { .timer = { .control = ia->control, .expired = end_grace } };
	const uint64_t serial = ep->obj.serial;
	bool alive = true;

	if (ep->ud)
		return true;
	if (state == DAT_EP_STATE_COMPLETION_PENDING)
		dapl_timer_start(&grace.timer, dapl_now() + ACCEPT_GRACE);
	else if (state == DAT_EP_STATE_ACTIVE_CONNECTION_PENDING &&
		 ia->hca->link == DAPL_LINK_IWARP)
		dapl_timer_start(&grace.timer, dapl_now() + CONNECT_GRACE);
	else
		return true;
	dapl_ia_pin(ia);
	while (alive && ep->state == state && !grace.over) {
		dapl_control_wait(ia->control, DAPL_NEVER);
		alive = dapl_ep_get(ep, ia) && ep->obj.serial == serial;
	}
	dapl_timer_stop(&grace.timer);
	dapl_ia_unpin(ia);
	return alive;
}

static DAT_RETURN start(struct dapl_ep *ep, const struct attempt *attempt)
{
	const struct dapl_conn_param param = dapl_ep_conn_param(ep, attempt->data, attempt->qos);
	/* dapl 2.1 ignores the timeout of a datagram EP, and programs may count on that. */
	const uint64_t deadline = ep->ud ? DAPL_NEVER : dapl_deadline(attempt->timeout);
	DAT_RETURN ret;

	if ((attempt->qos & ~DAPL_QOS_FLAGS) || (ep->ud && !attempt->cm->datagrams))
		return DAPL_UNSUPPORTED;
	ret = dapl_ep_allows(ep, DAPL_EP_CONNECT);
	if (!ret)
		ret = dapl_ep_can_connect(ep);
	if (ret)
		return ret;

	ep->remote = attempt->remote;
	ep->remote_qualifier = attempt->qualifier;
	ret = dapl_conn_connect(attempt->cm, ep, &param, deadline);
	if (ret) {
		ep->remote = (union dapl_address){ 0 };
		ep->remote_qualifier = 0;
		return ret;
	}
	ep->counters[DCNT_EP_CONNECT]++;
	ep->obj.ia->counters[DCNT_IA_CM_REQ_TX]++;
	return DAT_SUCCESS;
}

/* The first of the adapter's managers that knows this kind of address makes the connection. */
static DAT_RETURN choose_manager(const struct dapl_ep *ep, const struct sockaddr *address,
				 struct attempt *attempt)
{
	const struct dapl_adapter *adapter = ep->obj.ia->adapter;

	if (!address)
		return DAPL_ERROR(DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_MALFORMED);
	for (unsigned int i = 0; i < adapter->cm_count; i++) {
		attempt->cm = adapter->cms[i];
		if (attempt->cm->ops->parse_address(attempt->cm, address, attempt->qualifier,
						    &attempt->remote))
			return DAT_SUCCESS;
	}
	return DAPL_ERROR(DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_UNSUPPORTED);
}

DAT_RETURN dapl_ep_connect(DAT_EP_HANDLE handle, DAT_IA_ADDRESS_PTR address,
			   DAT_CONN_QUAL qualifier, DAT_TIMEOUT timeout, DAT_COUNT size,
			   DAT_PVOID data, DAT_QOS qos, DAT_CONNECT_FLAGS flags)
{
	DAPL_GUARD(guard);
	struct attempt attempt = { .qualifier = qualifier, .timeout = timeout, .qos = qos };
	struct dapl_ep *ep = dapl_enter(&guard, handle, DAT_HANDLE_TYPE_EP);
	DAT_RETURN ret;

	if (!ep)
		return DAPL_BAD_HANDLE(EP);
	ret = choose_manager(ep, address, &attempt);
	if (ret)
		return ret;
	if (!qualifier)
		return DAPL_BAD_ARG(3);
	if (!timeout)
		return DAPL_BAD_ARG(4);
	ret = dapl_private_data_check(attempt.cm, size, data, 5, &attempt.data);
	if (ret)
		return ret;
	if (flags & ~(DAT_CONNECT_MULTIPATH_REQUESTED_FLAG | DAT_CONNECT_MULTIPATH_REQUIRED_FLAG))
		return DAPL_BAD_ARG(8);
	if (flags & DAT_CONNECT_MULTIPATH_REQUIRED_FLAG)
		return DAPL_UNSUPPORTED;
	return start(ep, &attempt);
}

/* The model may belong to another IA, so it is read under its own control lock. */
static DAT_RETURN read_model(DAT_EP_HANDLE handle, union dapl_address *remote,
			     DAT_CONN_QUAL *qualifier)
{
	DAPL_GUARD(guard);
	const struct dapl_ep *model = dapl_enter(&guard, handle, DAT_HANDLE_TYPE_EP);

	if (!model)
		return DAPL_BAD_HANDLE(EP);
	*remote = model->remote;
	*qualifier = model->remote_qualifier;
	return dapl_ep_allows(model, DAPL_EP_DUPLICATE);
}

DAT_RETURN dapl_ep_dup_connect(DAT_EP_HANDLE handle, DAT_EP_HANDLE model, DAT_TIMEOUT timeout,
			       DAT_COUNT size, DAT_PVOID data, DAT_QOS qos)
{
	struct attempt attempt = { .timeout = timeout, .qos = qos };
	union dapl_address remote;
	const DAT_RETURN model_ret = read_model(model, &remote, &attempt.qualifier);
	DAPL_GUARD(guard);
	struct dapl_ep *ep = dapl_enter(&guard, handle, DAT_HANDLE_TYPE_EP);
	DAT_RETURN ret;

	if (!ep || model_ret == DAPL_BAD_HANDLE(EP))
		return DAPL_BAD_HANDLE(EP);
	if (!timeout)
		return DAPL_BAD_ARG(3);
	attempt.cm = dapl_ia_cm(ep->obj.ia);
	ret = model_ret ? DAT_SUCCESS : choose_manager(ep, &remote.any, &attempt);
	if (!ret)
		ret = dapl_private_data_check(attempt.cm, size, data, 4, &attempt.data);
	if (!ret)
		ret = model_ret;
	return ret ? ret : start(ep, &attempt);
}

DAT_RETURN dapl_ep_common_connect(DAT_EP_HANDLE handle, DAT_IA_ADDRESS_PTR address,
				  DAT_TIMEOUT timeout, DAT_COUNT size, DAT_PVOID data)
{
	DAPL_GUARD(guard);
	struct attempt attempt = { .timeout = timeout };
	struct dapl_ep *ep = dapl_enter(&guard, handle, DAT_HANDLE_TYPE_EP);
	DAT_RETURN ret;

	if (!ep)
		return DAPL_BAD_HANDLE(EP);
	ret = dapl_address_check(&attempt.remote, address);
	if (ret)
		return ret;
	attempt.qualifier = dapl_address_port(&attempt.remote);
	if (!attempt.qualifier)
		return DAPL_ERROR(DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_MALFORMED);
	ret = choose_manager(ep, address, &attempt);
	if (ret)
		return ret;
	if (!timeout)
		return DAPL_BAD_ARG(3);
	ret = dapl_private_data_check(attempt.cm, size, data, 4, &attempt.data);
	return ret ? ret : start(ep, &attempt);
}
