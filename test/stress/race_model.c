// SPDX-License-Identifier: BSD-2-Clause
/*
 * The race test's model of an EP's states.
 *
 * The real EP runs ahead of the model by the events that nobody has taken yet. So each call is
 * followed by taking them, and its result must fit one of the states that they lead through.
 */
#include "race.h"

#define STATE(state) (1U << DAT_EP_STATE_##state)
#define CONNECTING STATE(ACTIVE_CONNECTION_PENDING)
#define ACCEPTING STATE(COMPLETION_PENDING)
#define UP (STATE(CONNECTED) | STATE(DISCONNECT_PENDING))
#define IDLE (STATE(UNCONNECTED) | STATE(DISCONNECTED))

/* The states in which each event may come. All but the first lead to DISCONNECTED. */
static const struct {
	DAT_EVENT_NUMBER number;
	unsigned int from;
} events[] = {
	{ DAT_CONNECTION_EVENT_ESTABLISHED, CONNECTING | ACCEPTING },
	{ DAT_CONNECTION_EVENT_PEER_REJECTED, CONNECTING },
	{ DAT_CONNECTION_EVENT_NON_PEER_REJECTED, CONNECTING },
	{ DAT_CONNECTION_EVENT_UNREACHABLE, CONNECTING },
	{ DAT_CONNECTION_EVENT_TIMED_OUT, CONNECTING },
	{ DAT_CONNECTION_EVENT_ACCEPT_COMPLETION_ERROR, ACCEPTING },
	{ DAT_CONNECTION_EVENT_DISCONNECTED, CONNECTING | ACCEPTING | UP },
	{ DAT_CONNECTION_EVENT_BROKEN, UP },
};

static unsigned int now_in(const struct slot *slot)
{
	return 1U << slot->state;
}

static DAT_RMR_TRIPLET windows_of(const struct node *node)
{
	return remote_at(&node->region, offsetof(struct memory, windows), sizeof(struct windows));
}

static void meet(struct slot *slot, const void *data, DAT_COUNT size)
{
	HOLDS(size >= (DAT_COUNT)sizeof(slot->peer), "%d bytes of private data came", size);
	memcpy(&slot->peer, data, sizeof(slot->peer));
}

static void apply(struct slot *slot, const DAT_EVENT *event)
{
	const DAT_CONNECTION_EVENT_DATA *data = &event->event_data.connect_event_data;
	unsigned int from = 0;

	for (int i = 0; i < ARRAY_SIZE(events); i++)
		if (events[i].number == event->event_number)
			from = events[i].from;
	HOLDS(data->ep_handle == slot->ep && (from & now_in(slot)), "event %#x came in state %d",
	      event->event_number, slot->state);
	if (event->event_number != DAT_CONNECTION_EVENT_ESTABLISHED) {
		slot->state = DAT_EP_STATE_DISCONNECTED;
		work_expect_flushed(slot);
		return;
	}
	if (now_in(slot) & CONNECTING) {
		meet(slot, data->private_data, data->private_data_size);
		tally(ESTABLISHED);
	}
	slot->state = DAT_EP_STATE_CONNECTED;
}

/* Returns every state that the model has been in, from the first to the last. */
static unsigned int catch_up(struct slot *slot)
{
	unsigned int states = now_in(slot);
	DAT_EVENT event;

	while (dat_evd_dequeue(slot->conn_evd, &event) == DAT_SUCCESS) {
		apply(slot, &event);
		states |= now_in(slot);
	}
	return states;
}

static void judge(const char *call, DAT_RETURN ret, unsigned int states, unsigned int allowed)
{
	HOLDS(ret ? DAT_GET_TYPE(ret) == DAT_INVALID_STATE && (states & ~allowed) :
		    states & allowed,
	      "%s gave %#x in states %#x", call, ret, states);
}

void slot_create(struct slot *slot)
{
	const struct side *s = slot->node->side;
	DAT_EP_ATTR attr = ep_param(s->ep).ep_attr;

	attr.max_recv_dtos = DEPTH;
	attr.max_request_dtos = DEPTH;
	OK(dat_ep_create(s->ia, s->pz, s->recv_evd, s->request_evd, slot->conn_evd, &attr,
			 &slot->ep));
	slot->state = DAT_EP_STATE_UNCONNECTED;
}

/* The lock keeps the request from going to a qualifier that is no longer ours. */
void slot_connect(struct slot *slot, struct node *to, DAT_TIMEOUT timeout)
{
	DAT_RMR_TRIPLET windows = windows_of(slot->node);

	if (now_in(slot) & STATE(UNCONNECTED))
		work_begin(slot);
	pthread_mutex_lock(&to->listening);
	if (to->qual) {
		const DAT_RETURN ret = dat_ep_connect(
			slot->ep, (struct sockaddr *)&to->address, to->qual, timeout,
			sizeof(windows), &windows, DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG);

		judge("connect", ret, now_in(slot), STATE(UNCONNECTED));
		if (!ret)
			slot->state = DAT_EP_STATE_ACTIVE_CONNECTION_PENDING;
	}
	pthread_mutex_unlock(&to->listening);
}

bool slot_accept(struct slot *slot, DAT_CR_HANDLE cr)
{
	DAT_RMR_TRIPLET windows = windows_of(slot->node);
	DAT_CR_PARAM param;
	DAT_RETURN ret;

	if (now_in(slot) & STATE(UNCONNECTED)) {
		work_begin(slot);
		OK(dat_cr_query(cr, DAT_CR_FIELD_ALL, &param));
		meet(slot, param.private_data, param.private_data_size);
	}
	ret = dat_cr_accept(cr, slot->ep, sizeof(windows), &windows);
	judge("accept", ret, now_in(slot), STATE(UNCONNECTED));
	if (!ret)
		slot->state = DAT_EP_STATE_COMPLETION_PENDING;
	return !ret;
}

/* A handshake comes to an end, whatever has become of the other side. */
void slot_await(struct slot *slot)
{
	const DAT_TIMEOUT patience = now_in(slot) & ACCEPTING ? ACCEPT_PATIENCE_US : PATIENCE_US;
	DAT_EVENT event;
	DAT_COUNT nmore;

	if (!(now_in(slot) & (CONNECTING | ACCEPTING)))
		return;
	HOLDS(!dat_evd_wait(slot->conn_evd, patience, 1, &event, &nmore), "an EP hangs in state %d",
	      slot->state);
	apply(slot, &event);
}

void slot_query(struct slot *slot)
{
	const DAT_EP_STATE state = ep_state(slot->ep);
	const unsigned int states = catch_up(slot);

	HOLDS(states & (1U << state), "the EP is in state %d, and the model in %#x", state, states);
}

void slot_request(struct slot *slot, DAT_DTOS op, uint64_t *dice)
{
	DAT_RETURN ret;

	/* Until then, the peer's windows are not known. */
	if (now_in(slot) & CONNECTING)
		op = DAT_DTO_SEND;
	pthread_mutex_lock(&slot->streams[REQUESTS].posting);
	ret = work_post(slot, op, dice);
	pthread_mutex_unlock(&slot->streams[REQUESTS].posting);
	/* This takes the provider's control lock, so the event of a change under way is queued. */
	ep_state(slot->ep);
	if (ret != DAT_INSUFFICIENT_RESOURCES)
		judge("a request", ret, catch_up(slot), STATE(CONNECTED) | STATE(DISCONNECTED));
}

void slot_disconnect(struct slot *slot, DAT_CLOSE_FLAGS flags)
{
	const DAT_RETURN ret = dat_ep_disconnect(slot->ep, flags);

	judge("disconnect", ret, catch_up(slot), ~STATE(UNCONNECTED));
	if (flags == DAT_CLOSE_GRACEFUL_FLAG && (now_in(slot) & UP))
		slot->state = DAT_EP_STATE_DISCONNECT_PENDING;
	else
		HOLDS(now_in(slot) & IDLE, "a disconnect left state %d", slot->state);
}

/* No receive is posted meanwhile: one from after the reset would look as if it were not flushed. */
void slot_reset(struct slot *slot)
{
	DAT_RETURN ret;

	pthread_mutex_lock(&slot->streams[RECEIVES].posting);
	ret = dat_ep_reset(slot->ep);
	judge("reset", ret, catch_up(slot), IDLE);
	if (!ret)
		slot->state = DAT_EP_STATE_UNCONNECTED;
	pthread_mutex_unlock(&slot->streams[RECEIVES].posting);
}

void slot_replace(struct slot *slot)
{
	DAT_EVENT event;

	for (enum direction direction = RECEIVES; direction < DIRECTIONS; direction++)
		pthread_mutex_lock(&slot->streams[direction].posting);
	OK(dat_ep_free(slot->ep));
	/* Their private data went with the EP. */
	while (dat_evd_dequeue(slot->conn_evd, &event) == DAT_SUCCESS)
		;
	for (enum direction direction = RECEIVES; direction < DIRECTIONS; direction++)
		work_collect(slot->node, direction, 0);
	work_forget(slot);
	slot_create(slot);
	for (enum direction direction = RECEIVES; direction < DIRECTIONS; direction++)
		pthread_mutex_unlock(&slot->streams[direction].posting);
	tally(FREED);
}
