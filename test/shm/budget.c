// SPDX-License-Identifier: BSD-2-Clause
/* Long transfers go a piece at a time, take turns, and finish whether or not anybody polls. */
#include "inside.h"

#define LONG (16 * MIB + 3)

enum operation {
	SEND,
	WRITE,
	READ,
	OPERATIONS
};

/* Returns where the data goes. */
static const unsigned char *start_long(struct pair p, enum operation operation)
{
	const DAT_RMR_TRIPLET remote = remote_at(&p.server->mem, 0, LONG);

	fill((operation == READ ? p.server : p.client)->mem.bytes, LONG, 1);
	if (operation == SEND) {
		OK(post_recv(p.server, 0, LONG, 1));
		OK(post_send(p.client, 0, LONG, 1));
	} else {
		OK((operation == READ ? post_read : post_write)(p.client, 0, remote, 1));
	}
	return (operation == READ ? p.client : p.server)->mem.bytes;
}

TEST_EACH(long_transfer_goes_in_pieces_with_no_further_call, OPERATIONS)
{
	const unsigned char *bytes;
	struct pair p;

	if (!direct_access_works())
		SKIP(NO_DIRECT_ACCESS);
	p = deep_pair(LONG);
	pair_establish(p);
	bytes = start_long(p, _i);
	watch_byte(bytes + LONG - 1);
	ck_assert(is_filled(bytes, LONG, 1));
	expect_done(p.client->request_evd, 1);
	ck_assert_uint_eq(direct_calls.largest, 512 * KIB);
	deep_close(p.client);
	deep_close(p.server);
}

static struct pair racing;
static DAT_EP_HANDLE second_client;

static const struct iovec *send_on_the_second_connection(const struct iovec *remote)
{
	DAT_LMR_TRIPLET iov = local_at(&racing.client->mem, 0, MIB);

	OK(dat_ep_post_send(second_client, 1, &iov, cookie(2), DAT_COMPLETION_DEFAULT_FLAG));
	return remote;
}

/* The second send is posted during the first piece of the first. */
TEST(shorter_message_overtakes_a_long_one_on_the_same_evd)
{
	DAT_EP_HANDLE first_client, first_server;

	if (!direct_access_works())
		SKIP(NO_DIRECT_ACCESS);
	racing = deep_pair(LONG + MIB);
	pair_establish(racing);
	first_client = racing.client->ep;
	first_server = racing.server->ep;
	second_client = racing.client->ep = ep_create(racing.client, NULL);
	racing.server->ep = ep_create(racing.server, NULL);
	pair_establish(racing);
	OK(post_recv(racing.server, LONG, MIB, 2));
	racing.client->ep = first_client;
	racing.server->ep = first_server;

	direct_calls.before_next = send_on_the_second_connection;
	start_long(racing, SEND);
	expect_done(racing.server->recv_evd, 2);
	expect_done(racing.server->recv_evd, 1);
	deep_close(racing.client);
	deep_close(racing.server);
}

static const struct iovec *revoke_after_this_piece(const struct iovec *remote)
{
	struct shm_hca *hca = shm_hca_of(qp_of(racing.server)->qp.hca);
	const uint32_t index = racing.server->mem.rmr_context % SHM_KEYS;

	hca->table->keys[index].key = hca->published_keys->table[index].key = 0;
	return remote;
}

TEST(key_is_checked_for_each_piece)
{
	if (!direct_access_works())
		SKIP(NO_DIRECT_ACCESS);
	racing = deep_pair(LONG);
	log_capture();
	pair_establish(racing);
	direct_calls.before_next = revoke_after_this_piece;
	start_long(racing, WRITE);
	expect_dto(racing.client->request_evd, 1, DAT_DTO_ERR_REMOTE_ACCESS);
	ck_assert(is_filled(racing.server->mem.bytes, SHM_PIECE, 1));
	ck_assert(is_zero(racing.server->mem.bytes + SHM_PIECE, LONG - SHM_PIECE));
	deep_close(racing.client);
	deep_close(racing.server);
}
