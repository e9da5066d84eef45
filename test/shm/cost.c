// SPDX-License-Identifier: BSD-2-Clause
/* What connections cost: memory and processor time when idle, system calls when busy. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <semaphore.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "support.h"

#define CONNECTIONS 1000
#define LARGE (128 * KIB)
#define QUIET_US 250000

static size_t resident(void)
{
	FILE *file = fopen("/proc/self/statm", "re");
	char line[128];

	ck_assert(file && fgets(line, sizeof(line), file));
	fclose(file);
	return strtoul(line + strcspn(line, " "), NULL, 10) * (size_t)getpagesize();
}

/* Context switches and microseconds, of all threads but this one. */
static struct rusage others_usage(void)
{
	struct rusage all, own;

	getrusage(RUSAGE_SELF, &all);
	getrusage(RUSAGE_THREAD, &own);
	all.ru_nvcsw += all.ru_nivcsw - own.ru_nvcsw - own.ru_nivcsw;
	all.ru_utime.tv_usec +=
		all.ru_stime.tv_usec + (all.ru_utime.tv_sec + all.ru_stime.tv_sec) * 1000000;
	return all;
}

/* Wait for a spell in which the event thread is never switched, and so sleeps or else spins. */
static void expect_quiet(const struct side *s)
{
	const uint64_t since = now_us();
	struct rusage before, after;

	do {
		keep_waiting(since, "the event thread to rest");
		before = others_usage();
		RETURNS(dat_evd_wait(s->recv_evd, QUIET_US, 1, &(DAT_EVENT){ 0 },
				     &(DAT_COUNT){ 0 }),
			DAT_TIMEOUT_EXPIRED);
		after = others_usage();
	} while (after.ru_nvcsw != before.ru_nvcsw ||
		 after.ru_utime.tv_usec - before.ru_utime.tv_usec > QUIET_US / 50);
}

static void exchange_on_each(struct side *s, const DAT_EP_HANDLE *eps, size_t size)
{
	for (int i = 0; i < CONNECTIONS; i++) {
		s->ep = eps[i];
		OK(post_recv(s, LARGE, size, i));
		OK(post_send(s, 0, size, i));
		expect_done(s->recv_evd, i);
		expect_done(s->request_evd, i);
	}
}

/* Each end has half of the allowance, which larger pages would exceed by themselves. */
static bool is_small(size_t resident_bytes)
{
	return getpagesize() != 4 * KIB || resident_bytes < 64 * KIB / 2;
}

static void hold_many(struct peer other, bool serve)
{
	static DAT_EP_HANDLE eps[CONNECTIONS];
	struct side *s = deep_side(2 * LARGE);
	const size_t before = resident();
	uint64_t since;
	size_t each;

	for (int i = 0; i < CONNECTIONS; i++) {
		s->ep = eps[i] = ep_create(s, NULL);
		if (serve)
			peer_serve(other, s);
		else
			peer_connect(other, s);
	}
	fill(s->mem.bytes, LARGE, 1);
	exchange_on_each(s, eps, LARGE);
	ck_assert(is_filled(s->mem.bytes + LARGE, LARGE, 1));
	meet(other);
	since = now_us();
	/* An event thread that is kept from running looks quiet too, before it has let memory go.
	 */
	do
		expect_quiet(s);
	while (!is_small((resident() - before) / CONNECTIONS) && now_us() - since < PATIENCE_US);
	meet(other);
	each = (resident() - before) / CONNECTIONS;
	printf("an idle connection has %zu resident bytes at this end\n", each);
	ck_assert_msg(is_small(each), "an idle connection has %zu resident bytes", each);
	exchange_on_each(s, eps, 8);
	meet(other);
	deep_close(s);
}

static void connect_many(struct peer parent)
{
	hold_many(parent, false);
}

TEST_EACH(a_thousand_idle_connections_cost_little_memory_and_no_time, PATHS)
{
	struct rlimit limit;
	struct peer child;

	ck_assert_int_eq(getrlimit(RLIMIT_NOFILE, &limit), 0);
	limit.rlim_cur = CONNECTIONS + 64;
	if (setrlimit(RLIMIT_NOFILE, &limit))
		SKIP("the hard limit on descriptors is too low");
	use_path(_i);
	child = peer_start(connect_many);
	hold_many(child, true);
	peer_join(child);
}

static atomic_uint calls;
static int notifier;
static sem_t notifier_set;

static void *count_calls(void *unused)
{
	sem_wait(&notifier_set);
	for (;;) {
		struct seccomp_notif call = { 0 };
		struct seccomp_notif_resp answer = { .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE };

		if (ioctl(notifier, SECCOMP_IOCTL_NOTIF_RECV, &call))
			return unused;
		calls++;
		answer.id = call.id;
		ioctl(notifier, SECCOMP_IOCTL_NOTIF_SEND, &answer);
	}
}

/* Count this thread's system calls, but for those of spin() and the one that starts the count. */
static bool start_counting(void)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_sched_yield, 4, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_futex, 0, 2),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS,
			 offsetof(struct seccomp_data, args) + (BYTE_ORDER == BIG_ENDIAN ? 4 : 0)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (uint32_t)(uintptr_t)&notifier_set, 1, 0),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	const struct sock_fprog program = { ARRAY_SIZE(code), code };
	pthread_t thread;

	sem_init(&notifier_set, 0, 0);
	ck_assert_int_eq(pthread_create(&thread, NULL, count_calls, NULL), 0);
	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	notifier = (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
				SECCOMP_FILTER_FLAG_NEW_LISTENER, &program);
	sem_post(&notifier_set);
	return notifier >= 0;
}

static bool parent_sends;

/* Keep the work queue full for @count more completions. */
static void stream(const struct side *s, bool send, uint64_t count)
{
	static int outstanding;

	for (; count; count--, outstanding--) {
		unsigned int turns = 0;
		DAT_EVENT event;

		for (; outstanding < DEPTH; outstanding++)
			OK(send ? post_send(s, 0, 8, 0) : post_recv(s, 0, 8, 0));
		while (dat_evd_dequeue(send ? s->request_evd : s->recv_evd, &event))
			spin(&turns, "a message");
		if (event.event_data.dto_completion_event_data.status != DAT_DTO_SUCCESS)
			ck_abort_msg("a message failed");
	}
}

static void stream_for_ever(struct peer parent)
{
	stream(end_join(parent, KIB).s, !parent_sends, UINT64_MAX);
}

/* An end that loses its processor is not busy, so a loaded machine may need several tries. */
TEST_EACH(busy_pair_makes_no_system_call, 2)
{
	const uint64_t since = now_us();
	unsigned int before;
	struct end e;

	parent_sends = _i;
	e = end_start_apart(stream_for_ever, KIB);
	if (!start_counting()) {
		peer_kill(e.peer);
		deep_close(e.s);
		SKIP("seccomp cannot report system calls here");
	}
	ck_assert(getppid() >= 0 && calls > 0);
	do {
		keep_waiting(since, "2,000 messages in a row with no system call");
		before = calls;
		stream(e.s, parent_sends, 2000);
	} while (calls != before);
	peer_kill(e.peer);
	deep_close(e.s);
	/* The filter stays, and LeakSanitizer would stop the thread that answers it. */
	_exit(EXIT_SUCCESS);
}
