// SPDX-License-Identifier: BSD-2-Clause
/* datstat: looks into the running DAT processes of this host, and says why one is stuck. */
#include <errno.h>
#include <getopt.h>
#include <limits.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "config.h"
#include "tools/common/report.h"
#include "tools/datstat/datstat.h"

#define CLEAR_SCREEN "\033[H\033[2J"

static const char help[] =
	"Usage: datstat [OPTION...] [PID...]\n"
	"       datstat --log MASK PID...\n"
	"List this user's processes that have DAT open, and say why any is stuck.\n"
	"With PID, show that process's adapters, listeners, EVDs, memory and endpoints.\n"
	"\n"
	"  -a, --all           as root, list the processes of every user\n"
	"  -i, --interval SEC  take rates over this time, and call a wait stuck after it (1)\n"
	"  -t, --timeout SEC   give up on a process that is silent for this long (1.5)\n"
	"  -w, --watch         refresh after each interval, until interrupted\n"
	"  -j, --json          write a line with one JSON object for each process\n"
	"  -l, --log MASK      set the process's DAPL_DBG_TYPE: 0xffff logs all, 0x3 is usual\n"
	"  -h, --help          show this help\n"
	"  -V, --version       show the version\n"
	"\n"
	"Exit status: 0 if nothing is stuck; 1 if something is; 2 for bad usage; 3 if a\n"
	"process could not be looked into.\n";

/* Not flush_output(), whose status would say that something is stuck. */
static void flush_or_exit(void)
{
	if (!fflush(stdout) && !ferror(stdout))
		return;
	report("cannot write the output: %s", strerror(errno));
	exit(EXIT_UNSEEN);
}

static uint64_t parse_seconds(const char *option, const char *text)
{
	char *end;
	const double seconds = strtod(text, &end);

	if (*end || !(seconds >= 0.01 && seconds <= 86400))
		bad_usage("%s takes seconds, from 0.01 to 86400, and not '%s'", option, text);
	return (uint64_t)(seconds * SECOND);
}

static long long parse_integer(const char *what, const char *text, int base, long long least,
			       long long most)
{
	char *end;
	const long long number = strtoll(text, &end, base);

	if (end == text || *end || number < least || number > most)
		bad_usage("'%s' is not %s", text, what);
	return number;
}

static void take_option(struct options *options, int letter, const char *word)
{
	switch (letter) {
	case 'a':
		options->all_users = true;
		break;
	case 'i':
		options->interval = parse_seconds("--interval", optarg);
		break;
	case 't':
		options->timeout = parse_seconds("--timeout", optarg);
		break;
	case 'w':
		options->watch = true;
		break;
	case 'j':
		options->json = true;
		break;
	case 'l':
		options->set_log = true;
		options->log_types = (uint32_t)parse_integer("a mask", optarg, 0, 0, UINT32_MAX);
		break;
	case 'h':
	case 'V':
		fputs(letter == 'h' ? help : "datstat (" PACKAGE_NAME ") " PACKAGE_VERSION "\n",
		      stdout);
		flush_or_exit();
		exit(EXIT_SUCCESS);
	case ':':
		bad_usage("'%s' needs a value", word);
	default:
		if (optopt && !strchr("awjhV", optopt))
			bad_usage("unknown option '-%c'", optopt);
		bad_usage("unknown option '%s'", word);
	}
}

static struct options parse_options(int argc, char **argv)
{
	static const struct option long_options[] = {
		{ "all", no_argument, NULL, 'a' },
		{ "interval", required_argument, NULL, 'i' },
		{ "timeout", required_argument, NULL, 't' },
		{ "watch", no_argument, NULL, 'w' },
		{ "json", no_argument, NULL, 'j' },
		{ "log", required_argument, NULL, 'l' },
		{ "help", no_argument, NULL, 'h' },
		{ "version", no_argument, NULL, 'V' },
		{ NULL, 0, NULL, 0 },
	};
	struct options options = { .interval = SECOND, .timeout = 3 * SECOND / 2 };
	int letter;

	while ((letter = getopt_long(argc, argv, ":ai:t:wjl:hV", long_options, NULL)) != -1)
		take_option(&options, letter, argv[optind - 1]);
	for (int i = optind; i < argc; i++)
		*ARRAY_ADD(options.pids) = (pid_t)parse_integer("a pid", argv[i], 10, 1, INT_MAX);
	if (options.set_log && (!options.pids.count || options.watch))
		bad_usage("--log needs a pid, and does not go with --watch");
	if (options.all_users && geteuid())
		bad_usage("only root is answered by the processes of other users");
	return options;
}

static void print_log_change(const struct process *process)
{
	FOR_EACH(finding, process->findings)
		print_finding(process, finding);
	if (process->adapters.count)
		printf("process %d now logs with mask %#x\n", process->pid,
		       process->adapters.items->is.log_types);
}

static void print_sample(const struct sample *sample, const struct options *options)
{
	if (options->watch && !options->json)
		fputs(isatty(STDOUT_FILENO) ? CLEAR_SCREEN : "\n", stdout);
	if (!options->json && !options->pids.count) {
		print_list(sample);
		return;
	}
	FOR_EACH(process, sample->processes) {
		if (process->hidden)
			continue;
		if (options->json) {
			print_json(process, options->pids.count && !options->set_log);
		} else if (options->set_log) {
			print_log_change(process);
		} else {
			if (process != sample->processes.items)
				putchar('\n');
			print_process(process);
		}
	}
}

static int exit_status(const struct sample *sample)
{
	int status = EXIT_SUCCESS;

	FOR_EACH(process, sample->processes) {
		if (is_stuck(process))
			return EXIT_STUCK;
		if (!process->hidden && process->condition >= ABSENT)
			status = EXIT_UNSEEN;
	}
	return status;
}

static bool any_answered(const struct sample *sample)
{
	FOR_EACH(process, sample->processes)
		if (process->adapters.count)
			return true;
	return false;
}

static void advance(struct sample *sample, const struct options *options)
{
	const struct timespec pause = { (time_t)(options->interval / SECOND),
					(long)(options->interval % SECOND) };
	struct sample before = *sample;

	nanosleep(&pause, NULL);
	*sample = take_sample(options, &before);
	sample_free(&before);
}

/* It holds a descriptor for each adapter of each process at once. */
static void raise_descriptor_limit(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit))
		return;
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
}

int main(int argc, char **argv)
{
	const struct options options = parse_options(argc, argv);
	struct sample sample;
	int status;

	setlocale(LC_CTYPE, "");
	raise_descriptor_limit();
	sample = take_sample(&options, NULL);
	do {
		if (options.watch || (!options.set_log && any_answered(&sample)))
			advance(&sample, &options);
		diagnose(&sample, &options);
		print_sample(&sample, &options);
		flush_or_exit();
	} while (options.watch);
	status = exit_status(&sample);
	sample_free(&sample);
	free(options.pids.items);
	return status;
}
