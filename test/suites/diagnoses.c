// SPDX-License-Identifier: BSD-2-Clause
/* Each way to be stuck is provoked, and datstat names it. A healthy job shows none. */
#include <unistd.h>

#include "datstat.h"
#include "teardown.h"

static bool is_shm(const struct side *s)
{
	return !strcmp(side_attr(s, "DAT_IB_DEVICE_NAME"), "shm");
}

static void expect_healthy(const struct report *report)
{
	expect_status(report, 0);
	expect_no_words(report, "stuck  ");
}

TEST(busy_job_is_not_stuck)
{
	const struct pair p = pair_connect();
	const struct report *report;
	struct traffic traffic;

	/* This event is never dequeued, which holds nothing up. */
	OK(evd_post(evd_create(p.client, 4, DAT_EVD_SOFTWARE_FLAG), NULL));
	traffic_start(&traffic, p);
	report = datstat("--interval %d --timeout 20 %d", SCALED(1, 2), getpid());
	traffic_stop(&traffic);
	expect_healthy(report);
	expect_no_words(report, "nobody");
	expect_words(report, ": busy,");
	expect_words(report, "PSP on qualifier %llu", (unsigned long long)p.server->qual);
	if (!transport_is(p.client, "iWARP") && !is_shm(p.client))
		expect_words(report, "  counter ");
	pair_close(p);
}

TEST(suppressed_request_that_has_finished_is_not_stuck)
{
	const struct pair p = pair_connect();
	DAT_LMR_TRIPLET iov = local_at(&p.client->mem, 0, 8);

	OK(post_recv(p.server, 0, 8, 1));
	OK(dat_ep_post_send(p.client->ep, 1, &iov, cookie(2), DAT_COMPLETION_SUPPRESS_FLAG));
	expect_done(p.server->recv_evd, 1);
	expect_healthy(datstat("--interval 0.3 --timeout 20 %d", getpid()));
	pair_close(p);
}

TEST(send_that_waits_for_a_receive_is_named_and_so_is_its_unread_completion)
{
	const struct pair p = pair_connect();
	const struct report *report;

	if (!transport_is(p.client, "iWARP")) {
		OK(post_send(p.client, 0, 8, 1));
		report = datstat_until(getpid(), is_shm(p.client) ?
							 "has posted no receive" :
							 "has probably posted no receive");
		expect_status(report, 1);
		if (is_shm(p.client))
			expect_words(report, "endpoint 1 has no receive posted");
		OK(post_recv(p.server, 0, 8, 2));
	} else {
		OK(post_recv(p.server, 0, 8, 2));
		OK(post_send(p.client, 0, 8, 1));
	}
	expect_done(p.client->request_evd, 1);

	report = datstat_until(getpid(), "nobody has dequeued from EVD");
	expect_status(report, 1);
	expect_words(report, "it holds 1 of %d events", evd_param(p.server->recv_evd).evd_qlen);
	expect_no_words(report, "no receive");
	expect_done(p.server->recv_evd, 2);
	expect_healthy(datstat(QUICKLY "%d", getpid()));
	pair_close(p);
}

TEST(request_that_nobody_accepts_is_named_at_both_ends)
{
	const struct pair p = pair_open();
	const DAT_CR_HANDLE cr = pair_request(p);
	const struct report *report =
		datstat_until(getpid(), "waits for the peer to accept or reject");

	expect_status(report, 1);
	expect_words(report, "nobody has accepted the request from");
	expect_words(report, "to qualifier %llu in", (unsigned long long)p.server->qual);
	pair_accept(p, cr);
	pair_close(p);
}

static void serve_as_rank_7(struct peer parent)
{
	struct side *s;

	setenv("OMPI_COMM_WORLD_RANK", "7", 1);
	s = side_open();
	peer_serve(parent, s);
	peer_invite(parent, s);
	peer_await(parent);
}

TEST(stopped_process_is_named_and_its_peer_points_at_it)
{
	const struct peer server = peer_start(serve_as_rank_7);
	struct side *s = side_open();
	const struct report *report;
	struct invitation again;

	peer_connect(server, s);
	again = peer_invitation(server);
	expect_words(datstat(QUICKLY "%d", server.pid), ", rank 7:");
	peer_freeze(server);
	report = datstat("%d", server.pid);
	expect_status(report, 1);
	expect_words(report, "is stopped by a signal");

	ep_dial(ep_create(s, NULL), again, DAT_TIMEOUT_INFINITE);
	if (!transport_is(s, "iWARP"))
		OK(post_send(s, 0, 8, 1));
	report = datstat_until(getpid(), is_shm(s) ?
						 "waits for the listener to take the connection" :
						 "waits for the peer to accept or reject");
	expect_status(report, 1);
	if (is_shm(s))
		expect_words(report, "the peer of endpoint 1, process %d", server.pid);
	else if (!transport_is(s, "iWARP"))
		expect_words(report, "it may be stopped");
	peer_kill(server);
	side_close(s);
}

static void dial_and_wait(struct peer parent)
{
	ep_dial(side_open()->ep, peer_invitation(parent), DAT_TIMEOUT_INFINITE);
	peer_await(parent);
}

TEST(accept_that_waits_for_a_stopped_client_is_named)
{
	const struct peer client = peer_start(dial_and_wait);
	struct side *s = side_open();
	const struct report *report = NULL;
	DAT_CR_HANDLE cr;

	peer_invite(client, s);
	cr = side_next_request(s);
	peer_freeze(client);
	OK(dat_cr_accept(cr, s->ep, 0, NULL));
	/* iWARP's handshake has no third message. */
	if (transport_is(s, "iWARP"))
		expect_event(s->conn_evd, DAT_CONNECTION_EVENT_ESTABLISHED);
	else
		report = datstat_until(getpid(), "waits for the client to confirm");
	if (is_shm(s))
		expect_words(report, "the peer of endpoint 1, process %d", client.pid);
	peer_kill(client);
	side_close(s);
}

static void connect_to_nobody_and_lose_the_port(struct scratch_link *links)
{
	const struct sockaddr_in nobody = link_silent_host(&links[0], false);
	struct side *s = side_open();
	struct invitation to = { .qual = 4000 };
	const struct report *report;
	pid_t removal;

	link_prolong_arp(&links[0]);
	memcpy(&to.address, &nobody, sizeof(nobody));
	ep_dial(s->ep, to, DAT_TIMEOUT_INFINITE);
	datstat_until(getpid(), manager_is(s, "SCM") ? "waits for the TCP connection" :
						       "waits for address resolution");
	side_renew_ep(s, NULL);
	link_silent_host(&links[0], true);
	ep_dial(s->ep, to, DAT_TIMEOUT_INFINITE);
	datstat_until(getpid(), transport_is(s, "iWARP") || manager_is(s, "SCM") ?
					"waits for the TCP connection" :
					"waits for the peer to accept or reject");
	OK(dat_ep_free(s->ep));

	link_set(&links[0], "down");
	expect_event(s->async_evd, DAT_ASYNC_ERROR_IA_CATASTROPHIC);
	report = datstat(QUICKLY "%d", getpid());
	expect_status(report, 1);
	expect_words(report, "port 1 of %s is down", links[0].name);

	removal = link_remove_device(&links[0]);
	expect_status(datstat_until(getpid(), "has failed or was removed"), 1);
	side_close(s);
	command_finish(removal);
}

TEST(silent_host_port_that_is_down_and_removed_device_are_named)
{
	with_scratch_links(1, connect_to_nobody_and_lose_the_port);
}
