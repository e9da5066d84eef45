// SPDX-License-Identifier: BSD-2-Clause
/* Does small transfers under callgrind, with a dump for each. bench/instructions runs it. */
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
	ROUNDS = 15,
	MAX_ROUNDS = 2000,
	BUSY_MESSAGES = 500,
	PAUSE_US = 2000,
	LIMIT_SECONDS = 600,
};

static const struct {
	const char *name;
	int receives, requests; /* the completions of one round */
} kinds[WORK_KINDS] = {
	[WORK_MESSAGE] = { "message", 1, 1 },	  [WORK_WRITE] = { "write", 0, 1 },
	[WORK_READ] = { "read", 0, 1 },		  [WORK_GATHER] = { "gather", 1, 1 },
	[WORK_ALTERNATE] = { "alternate", 1, 2 }, [WORK_SRQ] = { "srq", 1, 1 },
	[WORK_DATAGRAM] = { "datagram", 1, 1 },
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
	for (int i = 0; i < kinds[work->kind].receives; i++)
		for (; !work->take_receive(); usleep(PAUSE_US))
			undisturbed = false;
	for (int i = 0; i < kinds[work->kind].requests; i++)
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

void count_rounds(const struct work *work)
{
	for (int round = 0, counted = 0; counted < ROUNDS; round++) {
		bool counts;

		if (!delayed)
			get_busy(work);
		counts = pass_message(work) && round >= WARM_UP_ROUNDS;
		dump(counts ? kinds[work->kind].name : "unused", work->queues);
		if (work->kind == WORK_MESSAGE) {
			if (work->take_receive())
				fatal("a completion came twice");
			dump(counts ? "empty" : "unused", work->queues);
		}
		counted += counts;
		if (round == MAX_ROUNDS)
			fatal("the completions are too often late");
	}
}

static void count(const char *through, char *where, const char *name)
{
	enum work_kind kind = WORK_MESSAGE;

	while (strcmp(name, kinds[kind].name))
		if (++kind == WORK_KINDS)
			bad_usage("there is no work called %s", name);
	for (int queues = kind == WORK_MESSAGE ? 1 : 2; queues <= 2; queues++) {
		if (strcmp(through, "verbs"))
			count_dat(where, kind, queues);
		else
			count_verbs(where, kind, queues);
	}
}

int main(int argc, char **argv)
{
	if (argc < 3 ||
	    (strcmp(argv[1], "verbs") && strcmp(argv[1], "dat") && strcmp(argv[1], "shm")))
		bad_usage(
			"give 'verbs ADDRESS', 'dat ADAPTER' or 'shm ADAPTER', and any kinds of work");
	alarm(LIMIT_SECONDS);
	delayed = strcmp(argv[1], "shm");
	if (argc == 3)
		count(argv[1], argv[2], kinds[WORK_MESSAGE].name);
	for (int i = 3; i < argc; i++)
		count(argv[1], argv[2], argv[i]);
	return EXIT_SUCCESS;
}
