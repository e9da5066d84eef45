/* SPDX-License-Identifier: BSD-2-Clause */
/* The command line. */
#ifndef DATPERF_OPTIONS_H
#define DATPERF_OPTIONS_H

#include <stdbool.h>
#include <stdint.h>

enum test {
	TEST_SEND,
	TEST_WRITE,
	TEST_READ,
	TEST_CONNECT,
	TEST_DATAGRAM,
	TESTS
};

enum mode {
	MODE_LATENCY,
	MODE_BANDWIDTH,
	MODES
};

enum {
	MAX_SIZE = 1 << 30,
	MAX_SIZES = 64,
	MAX_WINDOW = 1 << 14,
	MAX_CONNECTIONS = 1 << 16,
	DEFAULT_WINDOW = 256,
	ANY_CPU = -1,
};

struct options {
	const char *adapter; /* NULL: the first that opens */
	const char *host;    /* of the server, if this is only a client */
	bool server;
	uint16_t port;
	int client_cpu, server_cpu;

	unsigned int tests; /* a bit for each enum test */
	unsigned int modes; /* a bit for each enum mode */
	uint32_t sizes[MAX_SIZES];
	unsigned int size_count;
	uint64_t iterations; /* 0: as many as fit in the duration */
	uint64_t duration_ns;
	uint64_t timeout_ns;
	uint32_t window; /* 0: the default, or less if the adapter has less */
	uint32_t connections;
	bool wait;
	bool json;
};

extern const char *const test_names[TESTS];

/* Exits after --help, --version or a mistake. */
void options_parse(struct options *options, int argc, char **argv);

#endif
