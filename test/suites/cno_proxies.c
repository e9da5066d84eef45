// SPDX-License-Identifier: BSD-2-Clause
/* A CNO's proxies: the agent that it calls, and the descriptor that it makes readable. */
#include <fcntl.h>
#include <poll.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "harness.h"

struct calls {
	DAT_CNO_HANDLE cno;
	_Atomic DAT_EVD_HANDLE evd;
	atomic_int count;
};

static void note_call(DAT_PVOID arg, DAT_EVD_HANDLE evd)
{
	struct calls *calls = arg;

	calls->evd = evd;
	calls->count++;
}

static void await_calls(const struct calls *calls, int count)
{
	const uint64_t since = now_us();

	while (calls->count < count)
		keep_waiting(since, "the agent");
	ck_assert_int_eq(calls->count, count);
}

static DAT_CNO_PARAM cno_param(DAT_CNO_HANDLE cno)
{
	DAT_CNO_PARAM param;

	OK(dat_cno_query(cno, DAT_CNO_FIELD_ALL, &param));
	return param;
}

TEST(agent_is_called_once_each_time_it_is_set)
{
	struct calls calls = { 0 };
	const DAT_OS_WAIT_PROXY_AGENT agent = { &calls, note_call };
	struct side *s = side_open();
	DAT_HANDLE cno, evd;

	OK(dat_cno_create(s->ia, agent, &cno));
	OK(dat_evd_create(s->ia, 8, cno, DAT_EVD_SOFTWARE_FLAG, &evd));
	ck_assert_int_eq(cno_param(cno).proxy_type, DAT_PROXY_TYPE_AGENT);
	ck_assert_ptr_eq(cno_param(cno).proxy.agent.instance_data, &calls);
	OK(evd_post(evd, NULL));
	OK(evd_post(evd, NULL));
	await_calls(&calls, 1);
	ck_assert_ptr_eq(calls.evd, evd);
	ck_assert_int_eq(cno_param(cno).proxy_type, DAT_PROXY_TYPE_NONE);

	OK(dat_cno_modify_agent(cno, agent));
	OK(dat_cno_modify_agent(cno, DAT_OS_WAIT_PROXY_AGENT_NULL));
	OK(evd_post(evd, NULL));

	/* A close releases the agent with no EVD, and returns only once it has. */
	OK(dat_cno_modify_agent(cno, agent));
	side_close(s);
	ck_assert_int_eq(calls.count, 2);
	ck_assert_ptr_null(calls.evd);
}

static void consume(DAT_PVOID arg, DAT_EVD_HANDLE evd)
{
	struct calls *calls = arg;
	DAT_EVENT event;

	if (!evd)
		return;
	OK(dat_cno_modify_agent(calls->cno, (DAT_OS_WAIT_PROXY_AGENT){ calls, consume }));
	while (dat_evd_dequeue(evd, &event) == DAT_SUCCESS)
		calls->count++;
}

TEST(agent_can_set_itself_again_and_dequeue)
{
	struct pair p = pair_connect();
	struct calls calls = { 0 };

	OK(dat_cno_create(p.server->ia, (DAT_OS_WAIT_PROXY_AGENT){ &calls, consume }, &calls.cno));
	OK(dat_evd_modify_cno(p.server->recv_evd, calls.cno));
	for (int i = 0; i < 8; i++) {
		OK(post_recv(p.server, 0, 8, i));
		OK(post_send(p.client, 0, 8, i));
		await_calls(&calls, i + 1);
	}
	pair_close(p);
}

static bool readable(int fd)
{
	return poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, 0) == 1;
}

static DAT_EVD_HANDLE next_trigger(int epoll, DAT_CNO_HANDLE cno)
{
	struct epoll_event ready;
	DAT_EVD_HANDLE evd;

	ck_assert_int_eq(epoll_wait(epoll, &ready, 1, PATIENCE_US / 1000), 1);
	OK(dat_cno_trigger(cno, &evd));
	return evd;
}

TEST(descriptor_is_readable_from_a_trigger_until_it_is_read)
{
	const int epoll = epoll_create1(EPOLL_CLOEXEC);
	struct pair p = pair_open();
	const struct side *s = p.server;
	DAT_HANDLE cno, evd;
	DAT_FD fd;

	FAILS(dat_cno_fd_create(s->ia, NULL, &cno), DAT_INVALID_PARAMETER);
	FAILS(dat_cno_fd_create(s->ia, &fd, NULL), DAT_INVALID_PARAMETER);
	OK(dat_cno_fd_create(s->ia, &fd, &cno));
	FAILS(dat_cno_trigger(cno, NULL), DAT_INVALID_PARAMETER);
	ck_assert_int_eq(fcntl(fd, F_GETFD), FD_CLOEXEC);
	ck_assert_int_eq(cno_param(cno).proxy_type, DAT_PROXY_TYPE_FD);
	ck_assert_int_eq(cno_param(cno).proxy.fd, fd);
	ck_assert(!epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &(struct epoll_event){ .events = EPOLLIN }));
	OK(dat_evd_modify_cno(s->cr_evd, cno));
	OK(dat_evd_modify_cno(s->recv_evd, cno));
	OK(dat_cno_trigger(cno, &evd));
	ck_assert_ptr_null(evd);
	ck_assert(!readable(fd));

	OK(ep_connect(p.client->ep, s, s->qual));
	ck_assert_ptr_eq(next_trigger(epoll, cno), s->cr_evd);
	pair_accept(p, side_next_request(s));
	for (int i = 0; i < 4; i++) {
		ck_assert(!readable(fd));
		OK(post_recv(s, 0, 8, i));
		OK(post_send(p.client, 0, 8, i));
		ck_assert_ptr_eq(next_trigger(epoll, cno), s->recv_evd);
		expect_done(s->recv_evd, i);
	}

	OK(dat_evd_modify_cno(s->cr_evd, DAT_HANDLE_NULL));
	OK(dat_evd_modify_cno(s->recv_evd, DAT_HANDLE_NULL));
	OK(dat_cno_free(cno));
	ck_assert_int_eq(fcntl(fd, F_GETFD), -1);
	close(epoll);
	pair_close(p);
}
