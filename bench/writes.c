// SPDX-License-Identifier: BSD-2-Clause
/* RDMA writes between two processes, to a target that dequeues as it watches memory, or does not.
 */
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>

#include "bench/cpu.h"
#include "bench/rig.h"
#include "tools/datperf/child.h"
#include "tools/datperf/stats.h"

enum {
	PAGE = 4096,
	WARM_UP_SHARE = 10,
	/* As in datperf, most writes are suppressed. */
	WINDOW = 16,
	/* By turns, the ends dequeue while they wait for this many messages, and then do not. */
	TURN = 1000,
};

enum manner {
	POLLS,
	SPINS,
	TURNS,
	STREAM,
	MANNERS
};

#define STOP UINT64_MAX

/* What each process tells the other. */
struct greeting {
	DAT_CONN_QUAL port;
	DAT_RMR_TRIPLET buffer;
	atomic_bool ready;
};

static enum manner manner;
static struct lane lane;
static DAT_EP_HANDLE ep;
static DAT_LMR_TRIPLET source;
static DAT_RMR_TRIPLET target;
/* A message ends with its number. */
static _Atomic uint64_t *tail_in, *tail_out;
static uint64_t posted, completed;

static void dequeue(void)
{
	if (take_completion(lane.sends))
		completed += WINDOW / 2;
}

static void post(void)
{
	const DAT_COMPLETION_FLAGS flags = ++posted % (WINDOW / 2) ? DAT_COMPLETION_SUPPRESS_FLAG :
								     DAT_COMPLETION_DEFAULT_FLAG;

	must(dat_ep_post_rdma_write(ep, 1, &source, (DAT_DTO_COOKIE){ 0 }, &target, flags),
	     "post a write");
	while (posted - completed >= WINDOW)
		dequeue();
}

static void put(uint64_t number)
{
	atomic_store_explicit(tail_out, number, memory_order_relaxed);
	post();
}

static uint64_t await_other_than(uint64_t old)
{
	const bool polls = manner == TURNS ? old / TURN % 2 : manner != SPINS;
	uint64_t number;

	while ((number = atomic_load_explicit(tail_in, memory_order_acquire)) == old)
		if (polls)
			dequeue();
	return number;
}

/* A stream's messages are all number 0. */
static void serve(void)
{
	uint64_t number = 0;

	do {
		number = await_other_than(number);
		put(number);
	} while (number != STOP);
}

static void ping(uint64_t duration)
{
	static struct histogram samples;
	const uint64_t start = now_ns() + duration / WARM_UP_SHARE;
	uint64_t total = 0;

	for (uint64_t number = 1, last = 0; last < start + duration || !samples.count; number++) {
		uint64_t now;

		put(number);
		now = now_ns();
		if (last >= start) {
			histogram_add(&samples, now - last);
			total += now - last;
		}
		last = now;
		if (await_other_than(number - 1) != number)
			fatal("the wrong message came back");
	}
	printf("us %g\nmean %g\n", (double)histogram_percentile(&samples, 50) / 2000,
	       (double)total / (double)samples.count / 2000);
}

/* Returns megabytes a second. */
static double stream(uint64_t duration)
{
	const uint64_t start = now_ns();

	posted = completed = 0;
	do
		post();
	while (posted % WINDOW || now_ns() - start < duration);
	while (completed != posted)
		dequeue();
	return (double)(posted * source.segment_length) * 1000 / (double)(now_ns() - start);
}

static DAT_LMR_TRIPLET create_buffer(const struct rig *rig, uint32_t size, DAT_RMR_CONTEXT *key,
				     _Atomic uint64_t **tail)
{
	void *bytes;

	if (posix_memalign(&bytes, PAGE, size))
		fatal("out of memory");
	memset(bytes, 0, size);
	*tail = (void *)((char *)bytes + size - sizeof(uint64_t));
	return rig_register(rig, bytes, size, key);
}

static void join(struct rig *rig, char *adapter, uint32_t size, struct greeting *greetings,
		 bool server)
{
	DAT_RMR_TRIPLET *own = &greetings[server].buffer;
	DAT_RMR_CONTEXT unused;

	rig_open(rig, adapter);
	lane_open(rig, &lane, 1);
	source = create_buffer(rig, size, &unused, &tail_out);
	own->virtual_address =
		create_buffer(rig, size, &own->rmr_context, &tail_in).virtual_address;
	own->segment_length = size;
	greetings[server].port = rig->port;
	atomic_store(&greetings[server].ready, true);
	while (!atomic_load(&greetings[!server].ready))
		sched_yield();
	target = greetings[!server].buffer;
	ep = server ? rig_accept(rig, &lane) : rig_connect(rig, &lane, greetings[!server].port);
}

int main(int argc, char **argv)
{
	static const char *const names[MANNERS] = { "polls", "spins", "turns", "stream" };
	struct greeting *greetings;
	uint64_t duration;
	struct rig rig;
	uint32_t size;
	bool server;

	while (argc == 7 && manner < MANNERS && strcmp(argv[1], names[manner]) != 0)
		manner++;
	if (argc != 7 || manner == MANNERS)
		bad_usage("give polls, spins, turns or stream, then ADAPTER BYTES SECONDS CPU CPU");
	size = (uint32_t)strtoul(argv[3], NULL, 10);
	duration = (uint64_t)(strtod(argv[4], NULL) * 1e9);
	if (!size || size % sizeof(uint64_t))
		bad_usage("BYTES must be a multiple of 8");
	greetings = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (greetings == MAP_FAILED)
		fatal("out of memory");

	server = child_start();
	pin_thread(argv[5 + server]);
	join(&rig, argv[2], size, greetings, server);
	if (server) {
		serve();
		/* Stay until the client has the answer. */
		while (atomic_load(&greetings[0].ready))
			dequeue();
		return EXIT_SUCCESS;
	}
	if (manner == STREAM) {
		stream(duration / WARM_UP_SHARE);
		printf("mb %g\n", stream(duration));
	} else {
		ping(duration);
	}
	put(STOP);
	while (atomic_load(tail_in) != STOP)
		dequeue();
	atomic_store(&greetings[0].ready, false);
	child_join();
	return EXIT_SUCCESS;
}
