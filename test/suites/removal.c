// SPDX-License-Identifier: BSD-2-Clause
/* A device is removed while it is in use, and another is added. */
#include "teardown.h"

enum {
	RECEIVES = 4,
	WINDOW = 4
};

static void expect_gone(const struct side *s)
{
	const DAT_ASYNCH_ERROR_EVENT_DATA news =
		expect_event(s->async_evd, DAT_ASYNC_ERROR_IA_CATASTROPHIC)
			.event_data.asynch_error_event_data;

	ck_assert_ptr_eq(news.dat_handle, s->ia);
	ck_assert_int_eq(news.reason, DAT_IA_CATASTROPHIC_ERROR);
	expect_empty(s->async_evd);
}

static void expect_calls_to_fail(const struct side *s)
{
	const DAT_REGION_DESCRIPTION where = { .for_va = s->mem.bytes };
	DAT_CONN_QUAL qual;
	DAT_HANDLE handle;

	FAILS(dat_pz_create(s->ia, &handle), DAT_INSUFFICIENT_RESOURCES);
	FAILS(dat_evd_create(s->ia, 8, DAT_HANDLE_NULL, DAT_EVD_DTO_FLAG, &handle),
	      DAT_INSUFFICIENT_RESOURCES);
	FAILS(dat_ep_create(s->ia, s->pz, s->recv_evd, s->request_evd, s->conn_evd, NULL, &handle),
	      DAT_INSUFFICIENT_RESOURCES);
	FAILS(dat_lmr_create(s->ia, DAT_MEM_TYPE_VIRTUAL, where, 8, s->pz, DAT_MEM_PRIV_ALL_FLAG,
			     DAT_VA_TYPE_VA, &handle, &(DAT_LMR_CONTEXT){ 0 }, NULL, NULL, NULL),
	      DAT_INSUFFICIENT_RESOURCES);
	FAILS(dat_psp_create_any(s->ia, &qual, s->cr_evd, DAT_PSP_CONSUMER_FLAG, &handle),
	      DAT_INSUFFICIENT_RESOURCES);
	OK(post_send(s, 0, 8, 1));
	expect_dto(s->request_evd, 1, DAT_DTO_ERR_FLUSHED);
	OK(dat_ep_reset(s->ep));
	FAILS(ep_connect(s->ep, s, 1), DAT_INSUFFICIENT_RESOURCES);
}

/* Keep a window of writes in flight until one fails. Then all the others fail too, in order. */
static void write_until_it_fails(struct pair p)
{
	const DAT_RMR_TRIPLET target = remote_at(&p.server->mem, 0, 1024);
	const uint64_t since = now_us();
	uint64_t posted = WINDOW;
	bool failed = false;

	post_writes_to(p.client, WINDOW, target);
	for (uint64_t id = 0; id < posted; id++) {
		const DAT_DTO_COMPLETION_EVENT_DATA dto =
			expect_event(p.client->request_evd, DAT_DTO_COMPLETION_EVENT)
				.event_data.dto_completion_event_data;

		ck_assert_uint_eq(dto.user_cookie.as_64, id);
		ck_assert(!failed || dto.status != DAT_DTO_SUCCESS);
		failed = dto.status != DAT_DTO_SUCCESS;
		if (!failed)
			OK(post_write(p.client, 0, target, posted++));
		keep_waiting(since, "the removal");
	}
}

static void expect_device_to_come_back(const struct scratch_link *link)
{
	DAT_EVD_HANDLE async_evd = DAT_HANDLE_NULL;
	DAT_IA_HANDLE ia;
	struct pair p;

	FAILS(dat_ia_open(test_ia_name(), 8, &async_evd, &ia), DAT_PROVIDER_NOT_FOUND);
	link_add_device(link);
	p = pair_connect();
	pair_ping(p);
	pair_close(p);
}

static void remove_under_traffic(struct scratch_link *links)
{
	struct pair p = pair_connect();
	struct waiter waiter;
	pid_t removal;

	post_receives_of(p.server, RECEIVES, 8);
	waiter_start_evd(&waiter, p.server->recv_evd, RECEIVES);
	removal = link_remove_device(&links[0]);
	write_until_it_fails(p);

	expect_gone(p.client);
	expect_gone(p.server);
	expect_ended(p.client->conn_evd);
	expect_ended(p.server->conn_evd);
	OK(waiter_join(&waiter));
	for (int i = 1; i < RECEIVES; i++)
		expect_dto(p.server->recv_evd, i, DAT_DTO_ERR_FLUSHED);
	expect_calls_to_fail(p.client);

	side_dismantle(p.client);
	side_close(p.server);
	command_finish(removal);
	expect_device_to_come_back(&links[0]);
}

TEST(removal_under_traffic_ends_all_work_and_a_new_device_opens)
{
	with_scratch_links(1, remove_under_traffic);
}

static void remove_under_handshakes(struct scratch_link *links)
{
	struct pair p = pair_open();
	struct side *other = side_open_named(links[1].name);
	DAT_CR_HANDLE cr;
	uint64_t since;
	pid_t removal;

	post_receives_of(p.client, RECEIVES, 8);
	cr = pair_request(p);
	removal = link_remove_device(&links[0]);
	expect_gone(p.client);
	expect_gone(p.server);
	expect_event(p.client->conn_evd, DAT_CONNECTION_EVENT_UNREACHABLE);
	ck_assert_int_eq(expect_settled(p.client->recv_evd, RECEIVES), 0);
	FAILS(dat_cr_accept(cr, p.server->ep, 0, NULL), DAT_INSUFFICIENT_RESOURCES);

	since = now_us();
	pair_close(p);
	ck_assert_uint_lt(now_us() - since, UNWAITING_US);
	command_finish(removal);

	p = (struct pair){ other, side_open_named(links[1].name) };
	side_listen(p.server);
	pair_establish(p);
	pair_ping(p);
	expect_empty(other->async_evd);
	pair_close(p);

	/* An IA that neither listens nor connects hears of it too. */
	other = side_open_named(links[1].name);
	removal = link_remove_device(&links[1]);
	expect_gone(other);
	side_dismantle(other);
	command_finish(removal);
}

TEST(removal_ends_handshakes_reaches_idle_ias_and_spares_other_devices)
{
	with_scratch_links(2, remove_under_handshakes);
}
