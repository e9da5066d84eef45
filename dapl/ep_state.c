// SPDX-License-Identifier: BSD-2-Clause
/* The endpoint state machine: what each state allows. */
#include "dapl/post.h"

static const struct {
	const char *name;
	DAT_RETURN_SUBTYPE subtype;
	unsigned int allows;
} states[] = {
	[DAT_EP_STATE_UNCONNECTED] = { "unconnected", DAT_INVALID_STATE_EP_UNCONNECTED,
				       DAPL_EP_MODIFY | DAPL_EP_MODIFY_PZ | DAPL_EP_CONNECT |
					       DAPL_EP_RESET | DAPL_EP_FREE },
	[DAT_EP_STATE_RESERVED] = { "reserved", DAT_INVALID_STATE_EP_RESERVED, DAPL_EP_MODIFY },
	[DAT_EP_STATE_PASSIVE_CONNECTION_PENDING] = { "requested",
						      DAT_INVALID_STATE_EP_PASSCONNPENDING,
						      DAPL_EP_MODIFY },
	[DAT_EP_STATE_TENTATIVE_CONNECTION_PENDING] = { "tentative",
							DAT_INVALID_STATE_EP_TENTCONNPENDING,
							DAPL_EP_MODIFY | DAPL_EP_MODIFY_PZ },
	[DAT_EP_STATE_ACTIVE_CONNECTION_PENDING] = { "connecting",
						     DAT_INVALID_STATE_EP_ACTCONNPENDING,
						     DAPL_EP_DISCONNECT | DAPL_EP_FREE },
	[DAT_EP_STATE_COMPLETION_PENDING] = { "accepting", DAT_INVALID_STATE_EP_COMPLPENDING,
					      DAPL_EP_DISCONNECT | DAPL_EP_FREE },
	[DAT_EP_STATE_CONNECTED] = { "connected", DAT_INVALID_STATE_EP_CONNECTED,
				     DAPL_EP_REQUEST | DAPL_EP_DISCONNECT | DAPL_EP_DUPLICATE |
					     DAPL_EP_FREE },
	[DAT_EP_STATE_DISCONNECT_PENDING] = { "disconnecting", DAT_INVALID_STATE_EP_DISCPENDING,
					      DAPL_EP_DISCONNECT | DAPL_EP_FREE },
	[DAT_EP_STATE_DISCONNECTED] = { "disconnected", DAT_INVALID_STATE_EP_DISCONNECTED,
					DAPL_EP_REQUEST | DAPL_EP_DISCONNECT | DAPL_EP_RESET |
						DAPL_EP_FREE },
};

DAT_RETURN dapl_ep_allows(const struct dapl_ep *ep, enum dapl_ep_action action)
{
	unsigned int allows = states[ep->state].allows;

	/* Once a datagram EP has its QP, its state only tells what it did last. */
	if (ep->ud && ep->qp)
		allows = allows & DAPL_EP_FREE ? DAPL_EP_CONNECT | DAPL_EP_FREE : 0;
	if (allows & action)
		return DAT_SUCCESS;
	return DAPL_ERROR(DAT_INVALID_STATE, states[ep->state].subtype);
}

const char *dapl_ep_state_name(DAT_EP_STATE state)
{
	return states[state].name;
}

static void open_queue(struct dapl_wq *wq, bool open, bool connected)
{
	wq->open = open && !wq->srq;
	wq->plain_room = wq->open && connected && !wq->slot_flags ? wq->depth : 0;
}

static void open_queues(struct dapl_ep *ep, bool receives, bool requests)
{
	dapl_lock(&ep->obj.lock);
	open_queue(&ep->wq[DAPL_RECEIVES], receives, requests && !dapl_load(&ep->refused));
	open_queue(&ep->wq[DAPL_REQUESTS], requests, !ep->ud && !dapl_load(&ep->refused));
	dapl_ep_forget_shortcuts(ep);
	dapl_unlock(&ep->obj.lock);
}

void dapl_ep_close_queues(struct dapl_ep *ep)
{
	open_queues(ep, false, false);
}

/* A post never looks at the state. It sees only whether its queue is open. */
void dapl_ep_set_state(struct dapl_ep *ep, DAT_EP_STATE state)
{
	dapl_log(DAPL_LOG_EP, "EP %p is %s", (void *)ep, states[state].name);
	ep->state = state;
	open_queues(ep, state != DAT_EP_STATE_DISCONNECTED,
		    state == DAT_EP_STATE_CONNECTED || (ep->ud && ep->qp));
}
