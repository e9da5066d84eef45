// SPDX-License-Identifier: BSD-2-Clause
/* Adapters by their manager, and handshake messages by hand. */
#include <arpa/inet.h>
#include <stdio.h>

#include "support.h"

enum {
	SEED = 5,
	NO_SUCH_QP = 0xabcde
};

const char *const managers[] = { "scm", "ucm" };

struct side *side_on(const char *manager)
{
	char name[32];

	snprintf(name, sizeof(name), "ofa-v2-%s", manager);
	return side_open_named(name);
}

struct pair pair_on(const char *client, const char *server)
{
	struct pair p;

	p.client = side_on(client);
	p.server = side_on(server);
	side_listen(p.server);
	return p;
}

struct sockaddr_in ip_address(const char *text, uint16_t port)
{
	return (struct sockaddr_in){ AF_INET, htons(port), { inet_addr(text) }, { 0 } };
}

DAT_RETURN connect_to(const struct side *s, const void *address, DAT_CONN_QUAL qual, int bytes)
{
	fill(s->mem.bytes, bytes, SEED);
	return dat_ep_connect(s->ep, (struct sockaddr *)address, qual, PATIENCE_US, bytes,
			      s->mem.bytes, DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG);
}

void connect_through(struct pair p, const void *address, int bytes)
{
	DAT_CR_PARAM param;
	DAT_CR_HANDLE cr;

	OK(connect_to(p.client, address, p.server->qual, bytes));
	cr = side_next_request(p.server);
	OK(dat_cr_query(cr, DAT_CR_FIELD_ALL, &param));
	ck_assert(param.private_data_size >= bytes && is_filled(param.private_data, bytes, SEED));
	pair_accept(p, cr);
	pair_ping(p);
	pair_disconnect(p, DAT_CLOSE_GRACEFUL_FLAG);
	OK(dat_ep_reset(p.client->ep));
	OK(dat_ep_reset(p.server->ep));
}

void listen_at(struct side *s, DAT_CONN_QUAL qual)
{
	OK(dat_psp_create(s->ia, qual, s->cr_evd, DAT_PSP_CONSUMER_FLAG, &s->psp));
	s->qual = qual;
}

DAT_CR_HANDLE expect_request_data(const struct side *s, int size)
{
	const DAT_CR_HANDLE cr = side_next_request(s);
	DAT_CR_PARAM param;

	OK(dat_cr_query(cr, DAT_CR_FIELD_ALL, &param));
	ck_assert_int_eq(param.private_data_size, size);
	ck_assert(is_filled(param.private_data, size, SEED));
	return cr;
}

void put(struct message *m, enum offset at, size_t width, uint32_t value)
{
	for (size_t i = width; i--; value >>= 8)
		m->bytes[at + i] = (unsigned char)value;
}

uint32_t get(const struct message *m, enum offset at, size_t width)
{
	uint32_t value = 0;

	for (size_t i = 0; i < width; i++)
		value = value << 8 | m->bytes[at + i];
	return value;
}

struct message message_new(enum op op, int size)
{
	struct message m = { .size = HEADER + size };

	put(&m, AT_VERSION, 2, 9);
	put(&m, AT_OP, 2, op);
	put(&m, AT_LENGTH, 2, size);
	put(&m, AT_READS, 1, 2);
	put(&m, AT_MTU, 1, IBV_MTU_4096);
	put(&m, AT_LID, 2, 1);
	put(&m, AT_DATA_QP, 4, NO_SUCH_QP);
	put(&m, AT_TYPE, 1, IBV_QPT_RC);
	fill(m.bytes + HEADER, size, SEED);
	return m;
}

void spoil(struct message *m, const struct flaw *flaw)
{
	put(m, flaw->at, flaw->width, flaw->value);
	if (flaw->size)
		m->size = flaw->size;
}
