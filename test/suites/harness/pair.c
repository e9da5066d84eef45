// SPDX-License-Identifier: BSD-2-Clause
/* Connect two sides within one process. */
#include "harness.h"

void side_listen(struct side *s)
{
	OK(dat_psp_create_any(s->ia, &s->qual, s->cr_evd, DAT_PSP_CONSUMER_FLAG, &s->psp));
}

DAT_RSP_HANDLE side_reserve(struct side *s)
{
	uint64_t since = now_us();
	DAT_RSP_HANDLE rsp;
	DAT_RETURN ret;

	/* Only a PSP can pick a qualifier, and another process may take it once that is freed. */
	do {
		keep_waiting(since, "a free qualifier");
		if (!s->psp)
			side_listen(s);
		OK(dat_psp_free(s->psp));
		s->psp = DAT_HANDLE_NULL;
		ret = dat_rsp_create(s->ia, s->qual, s->ep, s->cr_evd, &rsp);
	} while (ret == DAT_CONN_QUAL_IN_USE);
	OK(ret);
	return rsp;
}

DAT_RETURN ep_connect(DAT_EP_HANDLE ep, const struct side *to, DAT_CONN_QUAL qual)
{
	return dat_ep_connect(ep, to->attr.ia_address_ptr, qual, PATIENCE_US, 0, NULL,
			      DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG);
}

DAT_CR_HANDLE side_next_request(const struct side *s)
{
	DAT_EVENT event = expect_event(s->cr_evd, DAT_CONNECTION_REQUEST_EVENT);

	return event.event_data.cr_arrival_event_data.cr_handle;
}

void side_accept(const struct side *s)
{
	OK(dat_cr_accept(side_next_request(s), s->ep, 0, NULL));
	expect_event(s->conn_evd, DAT_CONNECTION_EVENT_ESTABLISHED);
}

bool same_address(const struct sockaddr *a, const struct sockaddr *b)
{
	if (!a || !b || a->sa_family != b->sa_family)
		return false;
	if (a->sa_family == AF_INET6)
		return IN6_ARE_ADDR_EQUAL(&((const struct sockaddr_in6 *)a)->sin6_addr,
					  &((const struct sockaddr_in6 *)b)->sin6_addr);
	return ((const struct sockaddr_in *)a)->sin_addr.s_addr ==
	       ((const struct sockaddr_in *)b)->sin_addr.s_addr;
}

struct pair pair_open(void)
{
	struct pair p;

	p.client = side_open();
	p.server = side_open();
	side_listen(p.server);
	return p;
}

DAT_CR_HANDLE pair_request(struct pair p)
{
	OK(ep_connect(p.client->ep, p.server, p.server->qual));
	return side_next_request(p.server);
}

void pair_accept(struct pair p, DAT_CR_HANDLE cr)
{
	OK(dat_cr_accept(cr, p.server->ep, 0, NULL));
	expect_event(p.client->conn_evd, DAT_CONNECTION_EVENT_ESTABLISHED);
	expect_event(p.server->conn_evd, DAT_CONNECTION_EVENT_ESTABLISHED);
}

void pair_establish(struct pair p)
{
	pair_accept(p, pair_request(p));
}

struct pair pair_connect(void)
{
	struct pair p = pair_open();

	pair_establish(p);
	return p;
}

static void ping(const struct side *from, const struct side *to, unsigned int seed)
{
	const size_t size = 32;

	fill(from->mem.bytes, size, seed);
	memset(to->mem.bytes, 0, size);
	OK(post_recv(to, 0, size, seed));
	OK(post_send(from, 0, size, seed));
	expect_done(to->recv_evd, seed);
	expect_done(from->request_evd, seed);
	/* An assertion takes Check's lock even when it holds, and another thread may fork. */
	if (!is_filled(to->mem.bytes, size, seed))
		ck_abort_msg("the message arrived damaged");
}

void pair_ping(struct pair p)
{
	ping(p.client, p.server, 1001);
	ping(p.server, p.client, 1002);
}

void pair_disconnect(struct pair p, DAT_CLOSE_FLAGS flags)
{
	OK(dat_ep_disconnect(p.client->ep, flags));
	expect_event(p.client->conn_evd, DAT_CONNECTION_EVENT_DISCONNECTED);
	expect_event(p.server->conn_evd, DAT_CONNECTION_EVENT_DISCONNECTED);
}

void pair_close(struct pair p)
{
	side_close(p.client);
	side_close(p.server);
}
