// SPDX-License-Identifier: BSD-2-Clause
/* The least that two processes of this host need to pass data, with no library in between. */
#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include "bench/cpu.h"
#include "tools/common/report.h"
#include "tools/datperf/child.h"
#include "tools/datperf/stats.h"

enum {
	PAGE = 4096,
	WARM_UP_SHARE = 10
};

#define STOP UINT64_MAX

/* Both processes have their buffers at the same addresses. A message ends with its number. */
static char *in, *out;
static size_t size;
static pid_t peer;
/* Set instead when the messages go through shared memory. */
static _Atomic uint64_t *line_out;
static _Atomic uint64_t *tail_in;

/* The kernel copies the segments in order, so the tail lands last. */
static void write_to_peer(uint64_t number)
{
	const size_t body = size - sizeof(number);
	const struct iovec from[] = { { out, body }, { &number, sizeof(number) } };
	const struct iovec to[] = { { in, body }, { in + body, sizeof(number) } };
	const int first = !body;

	if (process_vm_writev(peer, from + first, 2 - first, to + first, 2 - first, 0) !=
	    (ssize_t)size)
		fatal("cannot write to the other process: %s", strerror(errno));
}

static void put(uint64_t number)
{
	if (line_out)
		atomic_store_explicit(line_out, number, memory_order_release);
	else
		write_to_peer(number);
}

static uint64_t await_other_than(uint64_t old)
{
	uint64_t number;

	while ((number = atomic_load_explicit(tail_in, memory_order_acquire)) == old)
		continue;
	return number;
}

static void pong(void)
{
	for (uint64_t number = 0; (number = await_other_than(number)) != STOP;)
		put(number);
}

/* Prints half a round trip in microseconds, sampled as datperf does it. */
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
	put(STOP);
	printf("us %g\nmean %g\n", (double)histogram_percentile(&samples, 50) / 2000,
	       (double)total / (double)samples.count / 2000);
}

/* Returns megabytes a second. */
static double stream(uint64_t duration)
{
	const uint64_t start = now_ns();
	uint64_t count = 0, took;

	do
		put(++count);
	while ((took = now_ns() - start) < duration);
	return (double)(count * size) * 1000 / (double)took;
}

static char *allocate(void)
{
	void *buffer;

	if (posix_memalign(&buffer, PAGE, size))
		fatal("out of memory");
	return buffer;
}

int main(int argc, char **argv)
{
	struct {
		_Alignas(128) _Atomic uint64_t word;
	} * lines;
	bool streams, server;
	uint64_t duration;

	if (argc != 6 ||
	    (strcmp(argv[1], "line") && strcmp(argv[1], "write") && strcmp(argv[1], "stream")))
		bad_usage("give line, write or stream, then BYTES SECONDS CPU CPU");
	streams = !strcmp(argv[1], "stream");
	size = strtoul(argv[2], NULL, 10);
	duration = (uint64_t)(strtod(argv[3], NULL) * 1e9);
	if (!size || size % sizeof(uint64_t))
		bad_usage("BYTES must be a multiple of 8");
	lines = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (lines == MAP_FAILED)
		fatal("out of memory");
	in = allocate();
	out = allocate();

	server = child_start();
	pin_thread(argv[4 + server]);
	memset(in, 0, size);
	memset(out, 1, size);
	/* Each tells the other that it is ready, with its process id. */
	atomic_store(&lines[2 + server].word, getpid());
	tail_in = &lines[2 + !server].word;
	peer = (pid_t)await_other_than(0);
	tail_in = (void *)(in + size - sizeof(uint64_t));
	if (!strcmp(argv[1], "line")) {
		line_out = &lines[server].word;
		tail_in = &lines[!server].word;
	}

	if (server && streams) {
		pause();
	} else if (server) {
		pong();
	} else if (streams) {
		stream(duration / WARM_UP_SHARE);
		printf("mb %g\n", stream(duration));
	} else {
		ping(duration);
		child_join();
	}
	return EXIT_SUCCESS;
}
