// SPDX-License-Identifier: BSD-2-Clause
/* What the tests of the same-host transport share. */
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support.h"

#define GUARD (4 * KIB)
#define GUARD_SEED 77

__attribute__((constructor)) static void choose_adapter(void)
{
	setenv("DAT_OVERRIDE", TEST_CONF, 1);
	setenv("DAPL_TEST_IA", "shm-test", 1);
	unsetenv("DAPL_DBG_TYPE");
	unsetenv("DAPL_DBG_DEST");
	/* So that Yama allows what the direct path needs. */
	setenv("DAPL_SHM_PTRACER", "1", 1);
	use_path(DIRECT);
}

void use_path(int path)
{
	setenv("DAPL_SHM_DIRECT", path == DIRECT ? "1" : "0", 1);
}

uint32_t random_below(uint64_t *state, uint32_t limit)
{
	*state = *state * 6364136223846793005U + 1442695040888963407U;
	return (uint32_t)(*state >> 32) % limit;
}

void random_bytes(uint64_t *state, void *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		((unsigned char *)bytes)[i] = (unsigned char)random_below(state, 256);
}

void spin(unsigned int *turns, const char *what)
{
	static _Thread_local uint64_t since;
	const unsigned int period = 1024;

	if (++*turns == period)
		since = now_us();
	if (*turns % period == 0)
		keep_waiting(since, what);
}

void watch_byte(const unsigned char *byte)
{
	unsigned int turns = 0;

	while (!__atomic_load_n(byte, __ATOMIC_ACQUIRE))
		spin(&turns, "data to land");
}

void log_capture(void)
{
	const int fd = memfd_create("log", 0);

	ck_assert_int_eq(dup2(fd, STDERR_FILENO), STDERR_FILENO);
	close(fd);
}

int log_count(const char *text)
{
	static off_t start;
	char lines[8192] = { 0 };
	const ssize_t size = pread(STDERR_FILENO, lines, sizeof(lines) - 1, start);
	char *rest = lines;
	int count = 0;

	ck_assert_int_ge(size, 0);
	start += size;
	while (rest)
		count += strstr(strsep(&rest, "\n"), text) != NULL;
	return count;
}

struct region guarded_region(const struct side *s, DAT_PZ_HANDLE pz, size_t size,
			     DAT_MEM_PRIV_FLAGS privileges)
{
	unsigned char *bytes = mmap(NULL, size + 2 * GUARD, PROT_READ | PROT_WRITE,
				    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct region r = { .bytes = bytes + GUARD, .size = size };

	ck_assert_ptr_ne(bytes, MAP_FAILED);
	fill(bytes, GUARD, GUARD_SEED);
	fill(r.bytes + size, GUARD, GUARD_SEED);
	OK(dat_lmr_create(s->ia, DAT_MEM_TYPE_VIRTUAL,
			  (DAT_REGION_DESCRIPTION){ .for_va = r.bytes }, size, pz, privileges,
			  DAT_VA_TYPE_VA, &r.lmr, &r.lmr_context, &r.rmr_context, NULL, NULL));
	return r;
}

void guarded_check(const struct region *r)
{
	ck_assert_msg(is_filled(r->bytes - GUARD, GUARD, GUARD_SEED) &&
			      is_filled(r->bytes + r->size, GUARD, GUARD_SEED),
		      "bytes landed outside registered memory");
}

struct side *deep_side(size_t size)
{
	const DAT_EP_ATTR attr = { .service_type = DAT_SERVICE_TYPE_RC,
				   .max_recv_dtos = DEPTH,
				   .max_request_dtos = DEPTH,
				   .max_recv_iov = SEGMENTS,
				   .max_request_iov = SEGMENTS };
	struct side *s = side_open();

	side_renew_ep(s, &attr);
	region_free(&s->mem);
	s->mem = guarded_region(s, s->pz, size, DAT_MEM_PRIV_ALL_FLAG);
	return s;
}

struct pair deep_pair(size_t size)
{
	const struct pair p = { deep_side(size), deep_side(size) };

	side_listen(p.server);
	return p;
}

void expect_service(struct pair p)
{
	pair_establish(p);
	pair_ping(p);
	side_dismantle(p.client);
	side_dismantle(p.server);
}

void deep_close(struct side *s)
{
	s->mem.bytes = NULL;
	side_close(s);
}

static void exchange_buffers(struct end *e)
{
	const DAT_RMR_TRIPLET own = remote_at(&e->s->mem, 0, e->s->mem.size);

	peer_tell(e->peer, &own, sizeof(own));
	peer_hear(e->peer, &e->far, sizeof(e->far));
}

struct end end_start(void (*body)(struct peer parent), size_t size)
{
	struct end e = { .peer = peer_start(body) };

	e.s = deep_side(size);
	peer_serve(e.peer, e.s);
	exchange_buffers(&e);
	return e;
}

void run_on(const cpu_set_t *allowed, int nth)
{
	cpu_set_t one;
	int cpu = 0;

	for (nth %= CPU_COUNT(allowed); !CPU_ISSET(cpu, allowed) || nth--; cpu++)
		;
	CPU_ZERO(&one);
	CPU_SET(cpu, &one);
	ck_assert_int_eq(sched_setaffinity(0, sizeof(one), &one), 0);
}

struct end end_start_apart(void (*body)(struct peer parent), size_t size)
{
	cpu_set_t allowed;
	struct end e;

	ck_assert_int_eq(sched_getaffinity(0, sizeof(allowed), &allowed), 0);
	run_on(&allowed, getpid());
	e = end_start(body, size);
	run_on(&allowed, getpid() + 1);
	return e;
}

struct end end_join(struct peer parent, size_t size)
{
	struct end e = { .s = deep_side(size), .peer = parent };

	peer_connect(parent, e.s);
	exchange_buffers(&e);
	return e;
}

DAT_RMR_TRIPLET far_at(const struct end *e, size_t offset, size_t size)
{
	return (DAT_RMR_TRIPLET){ e->far.virtual_address + offset, size, e->far.rmr_context };
}

void meet(struct peer other)
{
	char byte = 0;

	peer_tell(other, &byte, 1);
	peer_hear(other, &byte, 1);
}

void peer_stop(struct peer child)
{
	int status = 0;

	ck_assert_int_eq(kill(child.pid, SIGSTOP), 0);
	ck_assert_int_eq(waitpid(child.pid, &status, WUNTRACED), child.pid);
	ck_assert(WIFSTOPPED(status));
}
