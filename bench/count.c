// SPDX-License-Identifier: BSD-2-Clause
/* Passes messages under callgrind, with a dump for each. bench/instructions runs it. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#if __has_include(<valgrind/callgrind.h>)
#include <valgrind/callgrind.h>
#else
#define CALLGRIND_DUMP_STATS_AT(label) fatal("install Valgrind, then make clean and build again")
#define CALLGRIND_ZERO_STATS
#endif

#include "bench/count.h"
#include "tools/common/report.h"

enum {
	WARM_UP_ROUNDS = 4,
	ROUNDS = 41,
	MAX_ROUNDS = 2000,
	BUSY_MESSAGES = 500,
	PAUSE_US = 2000,
	LIMIT_SECONDS = 600,
};

/* Whether a completion comes some time after its post, as it does from a device. */
static bool delayed;

static void dump(const char *what, int queues)
{
	char label[32];

	snprintf(label, sizeof(label), "%s %d", what, queues);
	CALLGRIND_DUMP_STATS_AT(label);
}

/* Returns whether each completion was there at the first poll. */
static bool pass_message(const struct work *work)
{
	bool undisturbed = true;

	++*work->out;
	work->post();
	/* No call tells that a completion has come without doing some of the work to be counted. */
	if (delayed)
		usleep(PAUSE_US);
	for (; !work->take_receive(); usleep(PAUSE_US))
		undisturbed = false;
	for (; !work->take_send(); usleep(PAUSE_US))
		undisturbed = false;
	if (*work->in != *work->out)
		fatal("a message arrived with the wrong bytes");
	return undisturbed;
}

/* A dump takes so long that the same-host transport stops counting on the consumer to poll. */
static void get_busy(const struct work *work)
{
	for (int message = 0; message < BUSY_MESSAGES; message++)
		pass_message(work);
	CALLGRIND_ZERO_STATS;
}

void count_rounds(const struct work *work, int queues)
{
	for (int round = 0, counted = 0; counted < ROUNDS; round++) {
		bool counts;

		if (!delayed)
			get_busy(work);
		counts = pass_message(work) && round >= WARM_UP_ROUNDS;
		dump(counts ? "message" : "unused", queues);
		if (work->take_receive())
			fatal("a completion came twice");
		dump(counts ? "empty" : "unused", queues);
		counted += counts;
		if (round == MAX_ROUNDS)
			fatal("the completions are too often late");
	}
}

int main(int argc, char **argv)
{
	if (argc != 3 ||
	    (strcmp(argv[1], "verbs") && strcmp(argv[1], "dat") && strcmp(argv[1], "shm")))
		bad_usage("give 'verbs ADDRESS', 'dat ADAPTER' or 'shm ADAPTER'");
	alarm(LIMIT_SECONDS);
	delayed = strcmp(argv[1], "shm");
	for (int queues = 1; queues <= 2; queues++) {
		if (strcmp(argv[1], "verbs"))
			count_dat(argv[2], queues);
		else
			count_verbs(argv[2], queues);
	}
	return EXIT_SUCCESS;
}
