// SPDX-License-Identifier: BSD-2-Clause
/* Waits keep their deadline, whatever signals arrive. */
#include <signal.h>
#include <time.h>
#include <unistd.h>

#include "teardown.h"

#define STORM_PERIOD_US 2000
#define LONG_US (25 * STORM_PERIOD_US)

/* The ways to sleep: on a completion queue, on a plain EVD, and on a CNO. */
enum sleeper {
	ON_COMPLETIONS,
	ON_EVENTS,
	ON_CNO,
	SLEEPERS
};

static timer_t storm;
static atomic_int signals, strays;

/* A wait that starts again at each signal would never end, so the storm does, after a while. */
static void on_signal(int number)
{
	(void)number;
	if (gettid() != getpid())
		strays++;
	if (++signals == PATIENCE_US / STORM_PERIOD_US)
		timer_settime(storm, 0, &(struct itimerspec){ 0 }, NULL);
}

static void storm_start(int flags)
{
	const struct timespec period = { .tv_nsec = STORM_PERIOD_US * 1000L };
	const struct sigaction action = { .sa_handler = on_signal, .sa_flags = flags };
	struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1 };

	signals = 0;
	ck_assert_int_eq(sigaction(SIGUSR1, &action, NULL), 0);
	ck_assert_int_eq(timer_create(CLOCK_MONOTONIC, &event, &storm), 0);
	ck_assert_int_eq(timer_settime(storm, 0, &(struct itimerspec){ period, period }, NULL), 0);
}

static void storm_stop(void)
{
	ck_assert_int_eq(timer_delete(storm), 0);
	ck_assert_int_gt(signals, 0);
	ck_assert_msg(signals < PATIENCE_US / STORM_PERIOD_US, "the wait outlasted the storm");
	ck_assert_msg(!strays, "the event thread took a signal");
}

static DAT_HANDLE handle_of(const struct side *s, enum sleeper sleeper)
{
	DAT_CNO_HANDLE cno;

	if (sleeper != ON_CNO)
		return sleeper == ON_COMPLETIONS ? s->recv_evd : s->conn_evd;
	OK(dat_cno_create(s->ia, DAT_OS_WAIT_PROXY_AGENT_NULL, &cno));
	OK(dat_evd_modify_cno(s->request_evd, cno));
	return cno;
}

/* How long a wait for nothing took, which is never less than @timeout. */
static uint64_t time_out(DAT_HANDLE handle, enum sleeper sleeper, DAT_TIMEOUT timeout)
{
	const uint64_t since = now_us();
	DAT_EVD_HANDLE evd;
	uint64_t took;

	if (sleeper == ON_CNO)
		RETURNS(dat_cno_wait(handle, timeout, &evd), DAT_QUEUE_EMPTY);
	else
		expect_silence(handle, timeout);
	took = now_us() - since;
	ck_assert_uint_ge(took, timeout);
	return took;
}

TEST(waits_are_neither_cut_short_nor_restarted_by_signals)
{
	static const DAT_TIMEOUT timeouts[] = { 1, 9, 900, 999, 1001, 2999, LONG_US };
	struct pair p = pair_connect();

	for (enum sleeper sleeper = 0; sleeper < SLEEPERS; sleeper++) {
		DAT_HANDLE handle = handle_of(p.client, sleeper);

		for (int restart = 0; restart < 2; restart++) {
			storm_start(restart ? SA_RESTART : 0);
			for (int i = 0; i < ARRAY_SIZE(timeouts); i++)
				time_out(handle, sleeper, timeouts[i]);
			storm_stop();
		}
	}
	pair_close(p);
}

/* Any one wait may be late on a busy machine. One that is rounded up to 1 ms always is. */
TEST(waits_are_not_rounded_up_to_milliseconds)
{
	struct side *s = side_open();

	for (enum sleeper sleeper = 0; sleeper < SLEEPERS; sleeper++) {
		DAT_HANDLE handle = handle_of(s, sleeper);
		const uint64_t since = now_us();

		while (time_out(handle, sleeper, 100) >= 1000)
			keep_waiting(since, "a wait of less than 1 ms");
	}
	side_close(s);
}

TEST(connections_live_and_time_out_under_signals)
{
	struct pair p;
	uint64_t since;

	storm_start(0);
	p = pair_connect();
	pair_ping(p);
	pair_disconnect(p, DAT_CLOSE_GRACEFUL_FLAG);
	OK(dat_ep_reset(p.client->ep));
	since = now_us();
	OK(dat_ep_connect(p.client->ep, p.server->attr.ia_address_ptr, p.server->qual, LONG_US, 0,
			  NULL, DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG));
	expect_event(p.client->conn_evd, DAT_CONNECTION_EVENT_TIMED_OUT);
	ck_assert_uint_ge(now_us() - since, LONG_US);
	pair_close(p);
	storm_stop();
}

/* The kernel gives a process's signal to any thread that has not blocked it. */
TEST(event_thread_leaves_a_blocked_signal_pending)
{
	const struct sigaction action = { .sa_handler = on_signal };
	const struct timespec no_time = { 0 };
	struct pair p = pair_open();
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGUSR1);
	ck_assert_int_eq(sigaction(SIGUSR1, &action, NULL), 0);
	ck_assert_int_eq(pthread_sigmask(SIG_BLOCK, &set, NULL), 0);
	ck_assert_int_eq(kill(getpid(), SIGUSR1), 0);
	pair_establish(p);
	ck_assert_int_eq(sigtimedwait(&set, NULL, &no_time), SIGUSR1);
	pair_close(p);
}
