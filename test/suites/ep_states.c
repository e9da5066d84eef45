// SPDX-License-Identifier: BSD-2-Clause
/* The endpoint state table: what each state refuses, and what it lets pass without effect. */
#include "harness.h"

enum call {
	CONNECT = 1 << 0,
	MODIFY = 1 << 1,
	MODIFY_PZ = 1 << 2,
	REQUEST = 1 << 3,
	DISCONNECT = 1 << 4,
	RESET = 1 << 5,
	FREE = 1 << 6,
};

/* Each of these brings an EP into a state, and returns the side that has it. */

static struct side *unconnected(struct pair p)
{
	return p.client;
}

static struct side *reserved(struct pair p)
{
	side_reserve(p.server);
	return p.server;
}

static struct side *passive_pending(struct pair p)
{
	side_reserve(p.server);
	pair_request(p);
	return p.server;
}

static struct side *active_pending(struct pair p)
{
	pair_request(p);
	return p.client;
}

static struct side *connected(struct pair p)
{
	pair_establish(p);
	return p.client;
}

static struct side *disconnected(struct pair p)
{
	pair_establish(p);
	pair_disconnect(p, DAT_CLOSE_ABRUPT_FLAG);
	return p.client;
}

static const struct row {
	struct side *(*enter)(struct pair p);
	DAT_EP_STATE state;
	DAT_RETURN_SUBTYPE subtype;
	unsigned int allowed;
} rows[] = {
	{ unconnected, DAT_EP_STATE_UNCONNECTED, DAT_INVALID_STATE_EP_UNCONNECTED,
	  CONNECT | MODIFY | MODIFY_PZ | RESET | FREE },
	{ reserved, DAT_EP_STATE_RESERVED, DAT_INVALID_STATE_EP_RESERVED, MODIFY },
	{ passive_pending, DAT_EP_STATE_PASSIVE_CONNECTION_PENDING,
	  DAT_INVALID_STATE_EP_PASSCONNPENDING, MODIFY },
	{ active_pending, DAT_EP_STATE_ACTIVE_CONNECTION_PENDING,
	  DAT_INVALID_STATE_EP_ACTCONNPENDING, DISCONNECT | FREE },
	{ connected, DAT_EP_STATE_CONNECTED, DAT_INVALID_STATE_EP_CONNECTED,
	  REQUEST | DISCONNECT | FREE },
	{ disconnected, DAT_EP_STATE_DISCONNECTED, DAT_INVALID_STATE_EP_DISCONNECTED,
	  REQUEST | DISCONNECT | RESET | FREE },
};

TEST_EACH(state_allows_only_its_own_calls, ARRAY_SIZE(rows))
{
	const struct row *row = &rows[_i];
	const DAT_RETURN refusal = DAT_CLASS_ERROR | DAT_INVALID_STATE | row->subtype;
	struct pair p = pair_open();
	const struct side *s = row->enter(p);
	DAT_RMR_TRIPLET remote = remote_at(&p.server->mem, 0, 8);
	DAT_EP_PARAM param = { .ep_attr.max_request_dtos = 20 };

	expect_state(s->ep, row->state);
	OK(dat_pz_create(s->ia, &param.pz_handle));
	RETURNS(dat_ep_modify(s->ep, DAT_EP_FIELD_EP_ATTR_MAX_REQUEST_DTOS, &param),
		row->allowed & MODIFY ? DAT_SUCCESS : refusal);
	RETURNS(post_write(s, 0, remote, 1), row->allowed & REQUEST ? DAT_SUCCESS : refusal);
	RETURNS(post_read(s, 0, remote, 2), row->allowed & REQUEST ? DAT_SUCCESS : refusal);
	OK(post_recv(s, 0, 8, 3));
	if (!(row->allowed & REQUEST))
		RETURNS(post_send(s, 0, 8, 4), refusal);
	if (!(row->allowed & MODIFY_PZ))
		RETURNS(dat_ep_modify(s->ep, DAT_EP_FIELD_PZ_HANDLE, &param), refusal);
	if (!(row->allowed & CONNECT))
		RETURNS(ep_connect(s->ep, p.server, p.server->qual), refusal);
	if (!(row->allowed & DISCONNECT))
		RETURNS(dat_ep_disconnect(s->ep, DAT_CLOSE_ABRUPT_FLAG), refusal);
	if (!(row->allowed & RESET))
		RETURNS(dat_ep_reset(s->ep), refusal);
	expect_state(s->ep, row->state);
	expect_empty(s->conn_evd);
	RETURNS(dat_ep_free(s->ep), row->allowed & FREE ? DAT_SUCCESS : refusal);
	pair_close(p);
}

TEST(disconnected_ep_flushes_every_post_at_once)
{
	struct pair p = pair_open();
	const struct side *s = disconnected(p);
	DAT_RMR_TRIPLET remote = remote_at(&p.server->mem, 0, 8);

	OK(post_recv(s, 0, 8, 0));
	OK(post_send(s, 0, 8, 1));
	OK(post_write(s, 0, remote, 2));
	OK(post_read(s, 0, remote, 3));
	OK(dat_ep_post_send(s->ep, 0, NULL, cookie(4), DAT_COMPLETION_SUPPRESS_FLAG));
	expect_dto(s->recv_evd, 0, DAT_DTO_ERR_FLUSHED);
	for (int i = 1; i <= 4; i++)
		expect_dto(s->request_evd, i, DAT_DTO_ERR_FLUSHED);
	pair_close(p);
}

TEST(repeated_disconnect_and_reset_have_no_effect)
{
	struct pair p = pair_open();
	const struct side *s = disconnected(p);

	OK(dat_ep_disconnect(s->ep, DAT_CLOSE_GRACEFUL_FLAG));
	OK(dat_ep_disconnect(s->ep, DAT_CLOSE_ABRUPT_FLAG));
	expect_state(s->ep, DAT_EP_STATE_DISCONNECTED);
	OK(dat_ep_reset(s->ep));
	OK(dat_ep_reset(s->ep));
	expect_state(s->ep, DAT_EP_STATE_UNCONNECTED);
	expect_empty(s->conn_evd);
	pair_close(p);
}
