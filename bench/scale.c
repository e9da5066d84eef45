// SPDX-License-Identifier: BSD-2-Clause
/* Times what must not grow with connections or threads, and closing. Prints NAME VALUE lines. */
#include <pthread.h>
#include <string.h>

#include "bench/cpu.h"
#include "bench/rig.h"
#include "tools/datperf/stats.h"

enum {
	MAX_PAIRS = 1000,
	CLOSES = 5,
	/* Calls between readings of the clock. */
	EMPTY_BATCH = 256,
	MESSAGE_BATCH = 16,
};

struct worker {
	struct lane lane;
	struct pair pair;
	const char *cpu;
	pthread_t thread;
	double per_second;
};

static uint64_t duration;

/* rxe may leave its work to a kernel thread, which needs this CPU. */
static void pass_message(struct lane *lane, struct pair pair)
{
	lane->out++;
	lane_post(lane, pair);
	while (!take_completion(lane->receives))
		sched_yield();
	while (!take_completion(lane->sends))
		sched_yield();
	if (lane->in != lane->out)
		fatal("a message arrived with the wrong bytes");
}

/* Returns the median batch's nanoseconds for a message, or with no @pairs for an empty dequeue. */
static double time_calls(struct lane *lane, const struct pair *pairs, int count)
{
	static struct histogram samples;
	const int batch = pairs ? MESSAGE_BATCH : EMPTY_BATCH;
	const uint64_t start = now_ns();
	uint64_t last = start, now;
	int turn = 0;

	memset(&samples, 0, sizeof(samples));
	for (; last - start < duration; last = now) {
		for (int i = 0; i < batch; i++) {
			if (pairs)
				pass_message(lane, pairs[turn++ % count]);
			else if (take_completion(lane->receives))
				fatal("a completion came twice");
		}
		now = now_ns();
		histogram_add(&samples, now - last);
	}
	return (double)histogram_percentile(&samples, 50) / batch;
}

/* Both ends of every connection complete on one EVD. */
static void grow_to(char *adapter, int count)
{
	static struct pair pairs[MAX_PAIRS];
	struct lane lane;
	struct rig rig;
	uint64_t start;

	rig_open(&rig, adapter);
	lane_open(&rig, &lane, 1);
	pair_close(&rig, pair_connect(&rig, &lane));

	start = now_ns();
	for (int i = 0; i < count; i++)
		pairs[i] = pair_connect(&rig, &lane);
	printf("connect-%d %g\n", count, (double)(now_ns() - start) / 1000 / count);
	printf("empty-%d %g\n", count, time_calls(&lane, NULL, 0));
	printf("message-%d %g\n", count, time_calls(&lane, &pairs[count / 2], 1));
	printf("turns-%d %g\n", count, time_calls(&lane, pairs, count));
	start = now_ns();
	for (int i = 0; i < count; i++)
		pair_close(&rig, pairs[i]);
	printf("close-%d %g\n", count, (double)(now_ns() - start) / 1000 / count);
	rig_close(&rig);
}

static void *work(void *arg)
{
	struct worker *worker = arg;
	uint64_t start, took, count = 0;

	pin_thread(worker->cpu);
	start = now_ns();
	do {
		for (int i = 0; i < MESSAGE_BATCH; i++)
			pass_message(&worker->lane, worker->pair);
		count += MESSAGE_BATCH;
	} while ((took = now_ns() - start) < duration);
	worker->per_second = (double)count * 1e9 / (double)took;
	return NULL;
}

/* The threads share the adapter and the protection zone. */
static void run_threads(char *adapter, char *const cpus[2])
{
	struct worker workers[2];
	struct rig rig;

	rig_open(&rig, adapter);
	for (int i = 0; i < 2; i++) {
		lane_open(&rig, &workers[i].lane, 1);
		workers[i].pair = pair_connect(&rig, &workers[i].lane);
		workers[i].cpu = cpus[i];
	}
	for (int threads = 1; threads <= 2; threads++) {
		double per_second = 0;

		for (int i = 0; i < threads; i++)
			if (pthread_create(&workers[i].thread, NULL, work, &workers[i]))
				fatal("cannot start a thread");
		for (int i = 0; i < threads; i++) {
			pthread_join(workers[i].thread, NULL);
			per_second += workers[i].per_second;
		}
		printf("threads-%d %g\n", threads, per_second / 1e6);
	}
	rig_close(&rig);
}

/* The adapter has had a connection, and still has its listener, EVDs and memory. */
static void time_ia_close(char *adapter)
{
	static struct histogram samples;

	for (int i = 0; i < CLOSES; i++) {
		struct lane lane;
		struct rig rig;
		uint64_t start;

		rig_open(&rig, adapter);
		lane_open(&rig, &lane, 1);
		pair_close(&rig, pair_connect(&rig, &lane));
		start = now_ns();
		rig_close(&rig);
		histogram_add(&samples, now_ns() - start);
	}
	printf("ia-close %g\n", (double)histogram_percentile(&samples, 50) / 1000);
}

int main(int argc, char **argv)
{
	if (argc >= 4)
		duration = (uint64_t)(strtod(argv[3], NULL) * 1e9);
	if (argc == 4 && duration && !strcmp(argv[1], "growth"))
		for (int count = 10; count <= MAX_PAIRS; count *= 10)
			grow_to(argv[2], count);
	else if (argc == 6 && duration && !strcmp(argv[1], "threads"))
		run_threads(argv[2], argv + 4);
	else if (argc == 3 && !strcmp(argv[1], "close"))
		time_ia_close(argv[2]);
	else
		bad_usage("give 'growth ADAPTER SECONDS', 'threads ADAPTER SECONDS CPU CPU' "
			  "or 'close ADAPTER'");
	return EXIT_SUCCESS;
}
