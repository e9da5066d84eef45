// SPDX-License-Identifier: BSD-2-Clause
/* The ways in which real programs let go of things. */
#include <sys/mman.h>

#include "harness.h"

static void *serve_requests(void *evd)
{
	DAT_EVENT event;
	DAT_COUNT nmore;

	/* NOLINTNEXTLINE(cert-pos47-c): this is what MVAPICH2 does. */
	pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
	dat_evd_wait(evd, DAT_TIMEOUT_INFINITE, 1, &event, &nmore);
	return NULL;
}

TEST(evd_can_be_freed_after_its_waiter_is_cancelled_asynchronously)
{
	struct side *s = side_open();
	const uint64_t since = now_us();
	void *result = NULL;
	pthread_t thread;
	DAT_EVENT event;

	side_listen(s);
	ck_assert_int_eq(pthread_create(&thread, NULL, serve_requests, s->cr_evd), 0);
	while (dat_evd_dequeue(s->cr_evd, &event) == DAT_QUEUE_EMPTY)
		keep_waiting(since, "the thread to wait");
	ck_assert_int_eq(pthread_cancel(thread), 0);
	ck_assert_int_eq(pthread_join(thread, &result), 0);
	ck_assert_ptr_eq(result, PTHREAD_CANCELED);
	expect_empty(s->cr_evd);
	side_dismantle(s);
}

TEST(lmr_is_freed_under_posted_receives_and_evd_with_its_completions)
{
	struct pair p = pair_connect();
	struct region buffers = region_create(p.server, p.server->pz, 64, DAT_MEM_PRIV_ALL_FLAG);
	DAT_LMR_TRIPLET local = local_at(&buffers, 0, buffers.size);

	for (int i = 0; i < 4; i++)
		OK(dat_ep_post_recv(p.server->ep, 1, &local, cookie(i), 0));
	region_free(&buffers);
	pair_disconnect(p, DAT_CLOSE_GRACEFUL_FLAG);
	expect_dto(p.server->recv_evd, 0, DAT_DTO_ERR_FLUSHED);
	side_dismantle(p.server);
	side_dismantle(p.client);
}

/*
 * MVAPICH2 frees its buffers straight after its last message and a barrier, and then waits for
 * DISCONNECTED alone. A device has delivered the message by then, though nobody has polled.
 */
TEST(last_message_lands_before_its_buffer_is_freed)
{
	struct pair p = pair_connect();

	for (int i = 0; i < 20; i++) {
		struct region buffer =
			region_create(p.server, p.server->pz, 8, DAT_MEM_PRIV_ALL_FLAG);
		DAT_LMR_TRIPLET local = local_at(&buffer, 0, buffer.size);

		OK(dat_ep_post_recv(p.server->ep, 1, &local, cookie(i), 0));
		OK(post_send(p.client, 0, buffer.size, i));
		/* Only shm has no time of flight. */
		if (transport_is(p.client, "shm")) {
			region_free(&buffer);
			expect_done(p.client->request_evd, i);
			expect_done(p.server->recv_evd, i);
		} else {
			expect_done(p.server->recv_evd, i);
			region_free(&buffer);
			expect_done(p.client->request_evd, i);
		}
	}
	pair_disconnect(p, DAT_CLOSE_GRACEFUL_FLAG);
	pair_close(p);
}

/* A registration cache hears of an munmap() from its hook, and frees the LMR some time later. */
TEST(lmr_is_freed_after_its_address_was_unmapped_and_registered_again)
{
	const int flags = MAP_PRIVATE | MAP_ANONYMOUS;
	struct pair p = pair_connect();
	struct region maps[2];
	void *address = NULL;

	for (int i = 0; i < 2; i++) {
		address = mmap(address, SIDE_BYTES, PROT_READ | PROT_WRITE,
			       i ? flags | MAP_FIXED : flags, -1, 0);
		ck_assert_ptr_ne(address, MAP_FAILED);
		maps[i].bytes = address;
		OK(dat_lmr_create(p.server->ia, DAT_MEM_TYPE_VIRTUAL,
				  (DAT_REGION_DESCRIPTION){ .for_va = address }, SIDE_BYTES,
				  p.server->pz, DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA, &maps[i].lmr,
				  NULL, &maps[i].rmr_context, NULL, NULL));
	}
	OK(dat_lmr_free(maps[0].lmr));
	fill(p.client->mem.bytes, SIDE_BYTES, 1);
	OK(post_write(p.client, 0, remote_at(&maps[1], 0, SIDE_BYTES), 1));
	expect_done(p.client->request_evd, 1);
	pair_ping(p);
	ck_assert(is_filled(address, SIDE_BYTES, 1));
	ck_assert_int_eq(munmap(address, SIDE_BYTES), 0);
	OK(dat_lmr_free(maps[1].lmr));
	pair_close(p);
}

static void give_up_and_exit(struct peer parent)
{
	static struct side *s; /* so that no leak checker minds it */

	s = side_open();
	peer_serve(parent, s);
	FAILS(dat_pz_free(s->pz), DAT_INVALID_STATE);
	FAILS(dat_evd_free(s->recv_evd), DAT_INVALID_STATE);
	FAILS(dat_ia_close(s->ia, DAT_CLOSE_GRACEFUL_FLAG), DAT_INVALID_STATE);
	peer_hear(parent, &(char){ 0 }, 1);
	exit(EXIT_SUCCESS);
}

TEST(program_may_exit_after_failed_frees_or_close_its_ia_twice)
{
	const struct peer child = peer_start(give_up_and_exit);
	struct side *s = side_open_impatient();
	DAT_IA_HANDLE ia = s->ia;

	peer_connect(child, s);
	peer_tell(child, "", 1);
	peer_join(child);
	probe_dead_peer(s, 0);
	expect_ended(s->conn_evd);
	side_close(s);
	FAILS(dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG), DAT_INVALID_HANDLE);
}

TEST(each_srq_ep_is_reported_broken_once_in_the_order_of_its_disconnect)
{
	DAT_SRQ_ATTR attr = { .max_recv_dtos = 8, .max_recv_iov = 1 };
	struct pair p = pair_open();
	struct side *s = p.server;
	const DAT_EP_ATTR ep_attr = ep_param(s->ep).ep_attr;
	DAT_EP_HANDLE clients[3];
	DAT_SRQ_HANDLE srq;

	OK(dat_srq_create(s->ia, s->pz, &attr, &srq));
	for (int i = 0; i < ARRAY_SIZE(clients); i++) {
		clients[i] = p.client->ep = ep_create(p.client, NULL);
		OK(dat_ep_create_with_srq(s->ia, s->pz, s->recv_evd, s->request_evd, s->conn_evd,
					  srq, &ep_attr, &s->ep));
		pair_establish(p);
	}
	for (int i = ARRAY_SIZE(clients) - 1; i >= 0; i--)
		OK(dat_ep_disconnect(clients[i], DAT_CLOSE_ABRUPT_FLAG));
	for (int i = 0; i < ARRAY_SIZE(clients); i++) {
		const DAT_EVENT ended =
			expect_event(s->conn_evd, DAT_CONNECTION_EVENT_DISCONNECTED);
		const DAT_EVENT broken = expect_event(s->async_evd, DAT_ASYNC_ERROR_EP_BROKEN);

		ck_assert_ptr_eq(broken.event_data.asynch_error_event_data.dat_handle,
				 ended.event_data.connect_event_data.ep_handle);
	}
	expect_empty(s->async_evd);
	pair_close(p);
}
