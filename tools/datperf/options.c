// SPDX-License-Identifier: BSD-2-Clause
/* The command line. */
#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "config.h"
#include "tools/common/report.h"
#include "tools/datperf/options.h"

#define DEFAULT_PORT "18600"
#define DEFAULT_SIZES "8,64,512,4K,32K,256K,1M"
#define DEFAULT_DURATION "0.2"
#define DEFAULT_TIMEOUT "60"

const char *const test_names[TESTS] = { "send", "write", "read", "connect", "datagram" };
static const char *const mode_names[MODES] = { "latency", "bandwidth" };

static const char help[] =
	"Measure the latency, bandwidth, message rate and connection rate of a DAT adapter.\n"
	"\n"
	"Usage: datperf [OPTION]...            run both ends on this host\n"
	"       datperf [OPTION]... --server   serve one client\n"
	"       datperf [OPTION]... HOST       be the client of the server on HOST\n"
	"\n"
	"For either end:\n"
	"  -a, --adapter NAME    a name from dat.conf (the first listed that opens)\n"
	"  -p, --port PORT       the server's port; 0 lets it choose (" DEFAULT_PORT ")\n"
	"      --cpus A,B        pin the client to CPU A and the server to CPU B\n"
	"\n"
	"For the client, which tells the server:\n"
	"  -t, --tests LIST      of send, write, read, connect and datagram (the first four)\n"
	"  -m, --modes LIST      of latency and bandwidth (both)\n"
	"  -s, --sizes LIST      in bytes, K, M or G; FROM:TO doubles (" DEFAULT_SIZES ")\n"
	"  -d, --duration SECS   the time to spend on each measurement (" DEFAULT_DURATION ")\n"
	"  -n, --iterations N    a fixed count for each measurement instead\n"
	"  -w, --wait            sleep in dat_evd_wait instead of polling\n"
	"  -W, --window N        transfers in flight when streaming (256)\n"
	"  -c, --connections N   connections on the one EVD; one carries the traffic (1)\n"
	"      --timeout SECS    give up on a server that is silent this long (" DEFAULT_TIMEOUT
	")\n"
	"  -j, --json            print JSON instead of the table\n"
	"\n"
	"  -h, --help            print this\n"
	"  -V, --version         print the version\n"
	"\n"
	"Exit status: 0 if all ran and the payloads were right, 2 for bad usage, otherwise 1.\n";

enum {
	OPT_SERVER = 256,
	OPT_CPUS,
	OPT_TIMEOUT,
};

static const struct option long_options[] = {
	{ "adapter", required_argument, NULL, 'a' },
	{ "port", required_argument, NULL, 'p' },
	{ "server", no_argument, NULL, OPT_SERVER },
	{ "cpus", required_argument, NULL, OPT_CPUS },
	{ "tests", required_argument, NULL, 't' },
	{ "modes", required_argument, NULL, 'm' },
	{ "sizes", required_argument, NULL, 's' },
	{ "duration", required_argument, NULL, 'd' },
	{ "iterations", required_argument, NULL, 'n' },
	{ "wait", no_argument, NULL, 'w' },
	{ "window", required_argument, NULL, 'W' },
	{ "connections", required_argument, NULL, 'c' },
	{ "timeout", required_argument, NULL, OPT_TIMEOUT },
	{ "json", no_argument, NULL, 'j' },
	{ "help", no_argument, NULL, 'h' },
	{ "version", no_argument, NULL, 'V' },
	{ 0 },
};

static const char *name_of(int key)
{
	const struct option *option = long_options;

	while (option->name && option->val != key)
		option++;
	return option->name;
}

/* Reads decimal digits, and moves *text past them. */
static bool scan_number(const char **text, uint64_t *value)
{
	char *end;

	if (!isdigit((unsigned char)**text))
		return false;
	errno = 0;
	*value = strtoull(*text, &end, 10);
	*text = end;
	return !errno;
}

static bool scan_size(const char **text, uint64_t *size)
{
	static const char units[] = "KMG";
	const char *unit;

	if (!scan_number(text, size) || *size > MAX_SIZE)
		return false;
	unit = **text ? strchr(units, toupper((unsigned char)**text)) : NULL;
	if (unit) {
		*size <<= 10 * (unit - units + 1);
		++*text;
	}
	return *size && *size <= MAX_SIZE;
}

static bool scan_char(const char **text, char wanted)
{
	if (**text != wanted)
		return false;
	++*text;
	return true;
}

static uint64_t parse_number(int key, const char *text, uint64_t least, uint64_t most)
{
	const char *at = text;
	uint64_t value;

	if (!scan_number(&at, &value) || *at || value < least || value > most)
		bad_usage("--%s takes a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'",
			  name_of(key), least, most, text);
	return value;
}

static uint64_t parse_seconds(int key, const char *text)
{
	char *end;
	const double seconds = strtod(text, &end);

	if (*end || !(seconds >= 0.001 && seconds <= 86400))
		bad_usage("--%s takes seconds, from 0.001 to 86400, not '%s'", name_of(key), text);
	return (uint64_t)(seconds * 1e9);
}

static unsigned int parse_names(int key, const char *text, const char *const *names, int count)
{
	unsigned int chosen = 0;

	do {
		const size_t length = strcspn(text, ",");
		int i = 0;

		while (i < count && (strlen(names[i]) != length || strncmp(names[i], text, length)))
			i++;
		if (i == count)
			bad_usage("--%s has no choice '%.*s'", name_of(key), (int)length, text);
		chosen |= 1U << i;
		text += length;
	} while (scan_char(&text, ','));
	return chosen;
}

static void parse_sizes(struct options *options, const char *text)
{
	const char *at = text;
	uint64_t from, to;

	options->size_count = 0;
	do {
		if (!scan_size(&at, &from))
			goto bad;
		to = from;
		if (scan_char(&at, ':') && (!scan_size(&at, &to) || to < from))
			goto bad;
		for (; from <= to; from *= 2) {
			if (options->size_count == MAX_SIZES)
				bad_usage("--sizes takes at most %d sizes", MAX_SIZES);
			options->sizes[options->size_count++] = from;
		}
	} while (scan_char(&at, ','));
	if (!*at)
		return;
bad:
	bad_usage("--sizes takes sizes from 1 to 1G, such as 8,4K or 1:1M, not '%s'", text);
}

static void parse_cpus(struct options *options, const char *text)
{
	const char *at = text;
	uint64_t client, server;

	if (!scan_number(&at, &client) || !scan_char(&at, ',') || !scan_number(&at, &server) ||
	    *at || client >= CPU_SETSIZE || server >= CPU_SETSIZE)
		bad_usage("--cpus takes two CPU numbers, such as 0,1, not '%s'", text);
	options->client_cpu = (int)client;
	options->server_cpu = (int)server;
}

static void apply_client_option(struct options *options, int key, const char *value)
{
	switch (key) {
	case 't':
		options->tests = parse_names(key, value, test_names, TESTS);
		break;
	case 'm':
		options->modes = parse_names(key, value, mode_names, MODES);
		break;
	case 's':
		parse_sizes(options, value);
		break;
	case 'd':
		options->duration_ns = parse_seconds(key, value);
		break;
	case 'n':
		options->iterations = parse_number(key, value, 1, UINT64_C(1000000000000));
		break;
	case 'w':
		options->wait = true;
		break;
	case 'W':
		options->window = parse_number(key, value, 1, MAX_WINDOW);
		break;
	case 'c':
		options->connections = parse_number(key, value, 1, MAX_CONNECTIONS);
		break;
	case OPT_TIMEOUT:
		options->timeout_ns = parse_seconds(key, value);
		break;
	case 'j':
		options->json = true;
		break;
	}
}

__attribute__((noreturn)) static void print_and_exit(const char *text)
{
	fputs(text, stdout);
	flush_output(stdout);
	exit(EXIT_SUCCESS);
}

static void set_defaults(struct options *options)
{
	*options = (struct options){
		.port = parse_number('p', DEFAULT_PORT, 0, UINT16_MAX),
		.client_cpu = ANY_CPU,
		.server_cpu = ANY_CPU,
		.tests = (1U << TEST_DATAGRAM) - 1,
		.modes = (1U << MODES) - 1,
		.timeout_ns = parse_seconds(OPT_TIMEOUT, DEFAULT_TIMEOUT),
		.connections = 1,
	};
	parse_sizes(options, DEFAULT_SIZES);
}

void options_parse(struct options *options, int argc, char **argv)
{
	bool port_given = false;
	int key, client_key = 0;

	set_defaults(options);
	while ((key = getopt_long(argc, argv, ":a:p:t:m:s:d:n:wW:c:jhV", long_options, NULL)) >=
	       0) {
		switch (key) {
		case 'a':
			if (!*optarg || strlen(optarg) >= DAT_NAME_MAX_LENGTH)
				bad_usage("--adapter takes a name of 1 to %d bytes",
					  DAT_NAME_MAX_LENGTH - 1);
			options->adapter = optarg;
			break;
		case 'p':
			options->port = parse_number(key, optarg, 0, UINT16_MAX);
			port_given = true;
			break;
		case OPT_SERVER:
			options->server = true;
			break;
		case OPT_CPUS:
			parse_cpus(options, optarg);
			break;
		case 'h':
			print_and_exit(help);
		case 'V':
			print_and_exit("datperf (" PACKAGE_NAME ") " PACKAGE_VERSION "\n");
		case ':':
			bad_usage("--%s needs a value", name_of(optopt));
		case '?':
			if (!optopt)
				bad_usage("unknown or ambiguous option '%s'", argv[optind - 1]);
			if (name_of(optopt))
				bad_usage("--%s takes no value", name_of(optopt));
			bad_usage("unknown option '-%c'", optopt);
		default:
			apply_client_option(options, key, optarg);
			client_key = key;
		}
	}

	if (optind < argc)
		options->host = argv[optind++];
	if (optind < argc)
		bad_usage("more than one host: '%s' and '%s'", options->host, argv[optind]);
	if (options->server && options->host)
		bad_usage("--server takes no host");
	if (options->server && client_key)
		bad_usage("--%s is for the client, which tells the server", name_of(client_key));
	if (options->host && !options->port)
		bad_usage("--port 0 is for the server: give the port that it printed");
	if (options->iterations && options->duration_ns)
		bad_usage("give --iterations or --duration, not both");
	if (!options->duration_ns)
		options->duration_ns = parse_seconds('d', DEFAULT_DURATION);
	if (!port_given && !options->server && !options->host)
		options->port = 0;
}
