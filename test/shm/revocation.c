// SPDX-License-Identifier: BSD-2-Clause
/* Taking memory back from a peer that is caught in a direct copy. */
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "inside.h"
#include "mock.h"

#define SIZE (64 * KIB)

enum way {
	LMR_FREE,
	UNBIND,
	RMR_FREE,
	DISCONNECT,
	EP_FREE,
	IA_CLOSE,
	WAYS
};

struct target {
	struct end end;
	unsigned char *bytes;
	DAT_RMR_HANDLE rmr;
};

static struct peer other;
static const struct iovec *(*catch_copy)(const struct iovec *remote);

static const struct iovec *stop_before_the_call(const struct iovec *remote)
{
	raise(SIGSTOP);
	return remote;
}

/* As if the kernel had begun the call, and then been slow until the other end tried to cancel it.
 */
static const struct iovec *linger_in_the_call(const struct iovec *remote)
{
	static struct iovec taken;
	const uint64_t since = now_us();

	taken = *remote;
	meet(other);
	while (((const volatile struct iovec *)remote)->iov_len)
		keep_waiting(since, "the other end to wait for the copy");
	return &taken;
}

static void write_once(struct peer parent)
{
	const struct end e = end_join(parent, SIZE);
	DAT_RMR_TRIPLET far;

	other = parent;
	log_capture();
	fill(e.s->mem.bytes, SIZE, 1);
	peer_hear(parent, &far, sizeof(far));
	direct_calls.before_next = catch_copy;
	OK(post_write(e.s, 0, far, 1));
	if (catch_copy == stop_before_the_call)
		ck_assert_int_ne(next_status(e.s->request_evd), DAT_DTO_SUCCESS);
}

/* The bind is suppressed, so its EVD need take no events of that kind. */
static DAT_RMR_CONTEXT bind_window(const struct target *t, size_t size)
{
	const struct side *s = t->end.s;
	DAT_LMR_TRIPLET range = local_at(&s->mem, 0, size);
	DAT_RMR_CONTEXT context = 0;

	OK(dat_rmr_bind(t->rmr, s->mem.lmr, &range, DAT_MEM_PRIV_REMOTE_WRITE_FLAG, DAT_VA_TYPE_VA,
			s->ep, cookie(0), DAT_COMPLETION_SUPPRESS_FLAG, &context));
	return context;
}

static struct target invite_write(enum way way)
{
	struct target t = { .end = end_start(write_once, SIZE) };
	DAT_RMR_TRIPLET own = remote_at(&t.end.s->mem, 0, SIZE);

	log_capture();
	t.bytes = t.end.s->mem.bytes;
	if (way == UNBIND || way == RMR_FREE) {
		OK(dat_rmr_create(t.end.s->pz, &t.rmr));
		own.rmr_context = bind_window(&t, SIZE);
	}
	peer_tell(t.end.peer, &own, sizeof(own));
	return t;
}

static void take_back(const struct target *t, enum way way)
{
	struct side *s = t->end.s;

	if (way == LMR_FREE)
		OK(dat_lmr_free(s->mem.lmr));
	else if (way == UNBIND)
		bind_window(t, 0);
	else if (way == RMR_FREE)
		OK(dat_rmr_free(t->rmr));
	else if (way == DISCONNECT)
		OK(dat_ep_disconnect(s->ep, DAT_CLOSE_ABRUPT_FLAG));
	else if (way == EP_FREE)
		OK(dat_ep_free(s->ep));
	else
		deep_close(s);
	ck_assert_int_eq(log_count("may still land"), 0);
}

static void await_stop(struct peer child)
{
	int status = 0;

	ck_assert_int_eq(waitpid(child.pid, &status, WUNTRACED), child.pid);
	ck_assert(WIFSTOPPED(status));
}

TEST_EACH(write_that_is_under_way_lands_before_the_memory_is_back, WAYS)
{
	struct target t;

	if (!direct_access_works())
		SKIP(NO_DIRECT_ACCESS);
	catch_copy = linger_in_the_call;
	t = invite_write(_i);
	meet(t.end.peer);
	take_back(&t, _i);
	/* On some processors the tail is a piece of its own. */
	ck_assert(is_filled(t.bytes, SIZE - SHM_TAIL, 1));
	memset(t.bytes, 0, SIZE);
	peer_join(t.end.peer);
	ck_assert(is_zero(t.bytes, SIZE));
	if (_i != IA_CLOSE)
		deep_close(t.end.s);
}

TEST_EACH(write_of_a_peer_that_stopped_just_before_it_never_lands, WAYS)
{
	struct target t;

	if (!direct_access_works())
		SKIP(NO_DIRECT_ACCESS);
	catch_copy = stop_before_the_call;
	t = invite_write(_i);
	await_stop(t.end.peer);
	take_back(&t, _i);
	peer_thaw(t.end.peer);
	peer_join(t.end.peer);
	ck_assert(is_zero(t.bytes, SIZE));
	if (_i != IA_CLOSE)
		deep_close(t.end.s);
}

static void receive_once(struct peer parent)
{
	const struct end e = end_join(parent, SIZE);

	direct_calls.before_next = stop_before_the_call;
	OK(post_recv(e.s, 0, SIZE, 1));
	ck_assert_int_ne(next_status(e.s->recv_evd), DAT_DTO_SUCCESS);
	ck_assert(is_zero(e.s->mem.bytes, SIZE));
}

TEST_EACH(pull_of_a_peer_that_stopped_just_before_it_reads_nothing, 2)
{
	struct target t;

	if (!direct_access_works())
		SKIP(NO_DIRECT_ACCESS);
	t = (struct target){ .end = end_start(receive_once, SIZE) };
	log_capture();
	OK(post_send(t.end.s, 0, SIZE, 1));
	await_stop(t.end.peer);
	take_back(&t, _i ? DISCONNECT : LMR_FREE);
	fill(t.end.s->mem.bytes, SIZE, 1);
	peer_thaw(t.end.peer);
	ck_assert_int_eq(next_status(t.end.s->request_evd),
			 _i ? DAT_DTO_ERR_FLUSHED : DAT_DTO_ERR_LOCAL_PROTECTION);
	peer_join(t.end.peer);
	deep_close(t.end.s);
}

TEST(copy_that_never_ends_is_waited_for_once_and_named)
{
	struct side *s = deep_side(SIZE);
	struct region unrelated = region_create(s, s->pz, KIB, DAT_MEM_PRIV_ALL_FLAG);
	const struct mock m = mock_connect(s);
	struct shm_copy *copy = &m.rings->copy[SHM_ACTIVE][DAPL_REQUESTS];

	log_capture();
	copy->remote = (struct iovec){ s->mem.bytes, SIZE };
	copy->key = s->mem.rmr_context;
	m.doorbells->copies[s->mem.rmr_context % SHM_KEYS]++;
	region_free(&unrelated);
	ck_assert_uint_eq(copy->remote.iov_len, SIZE);
	deep_close(s);
	ck_assert_int_eq(log_count("may still land"), 1);
	mock_expect_hangup(&m);
}

static void become_another_program(struct peer parent)
{
	end_join(parent, SIZE);
	meet(parent);
	execlp("sleep", "sleep", "60", NULL);
	ck_abort_msg("cannot run sleep");
}

static const struct iovec *let_the_peer_exec(const struct iovec *remote)
{
	meet(other);
	/* The socket is close-on-exec. */
	ck_assert_int_eq(read(other.fd, &(char){ 0 }, 1), 0);
	return remote;
}

/* The kernel finds no memory at all to copy to or from, so the new program's layout is no matter.
 */
TEST_EACH(rdma_cannot_reach_the_program_that_a_peer_has_become, 2)
{
	struct end e;

	if (!direct_access_works())
		SKIP(NO_DIRECT_ACCESS);
	e = end_start(become_another_program, SIZE);
	other = e.peer;
	direct_calls.before_next = let_the_peer_exec;
	OK((_i ? post_read : post_write)(e.s, 0, e.far, 1));
	ck_assert_int_eq(direct_calls.last_errno, ESRCH);
	expect_dto(e.s->request_evd, 1, DAT_DTO_ERR_FLUSHED);
	expect_ended(e.s->conn_evd);
	peer_kill(e.peer);
	deep_close(e.s);
}
