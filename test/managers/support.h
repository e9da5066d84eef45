/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What the tests of scm and ucm share. They run in a guest, on the adapters that jobs.sh names:
 * ofa-v2-cma, ofa-v2-scm and ofa-v2-ucm on the first rxe port, and the last two with -1 on the
 * next.
 */
#ifndef TEST_MANAGERS_SUPPORT_H
#define TEST_MANAGERS_SUPPORT_H

#include <dat2/udat.h>
#include <dat2/dat_ib_extensions.h>

#include "lid.h"
#include "teardown.h"

#define UD_EVENT(name) ((DAT_EVENT_NUMBER)DAT_IB_UD_CONNECTION_##name)
#define FIRST_PORT "192.0.2.1"
#define SECOND_PORT "198.51.100.1"

/* @manager is the end of the adapter's name. */
struct side *side_on(const char *manager);
/* The server listens. */
struct pair pair_on(const char *client, const char *server);
/* For TEST_EACH: scm, then ucm. */
extern const char *const managers[2];

struct sockaddr_in ip_address(const char *text, uint16_t port);
DAT_RETURN connect_to(const struct side *s, const void *address, DAT_CONN_QUAL qual, int bytes);
/* Connect the pair through @address, exchange messages, and leave both EPs ready for more. */
void connect_through(struct pair p, const void *address, int bytes);
void listen_at(struct side *s, DAT_CONN_QUAL qual);
/* The next request has @size bytes of private data, as message_new() fills them. */
DAT_CR_HANDLE expect_request_data(const struct side *s, int size);

/* A handshake message, made by hand from the offsets in doc/managers.md. */

enum offset {
	AT_VERSION = 0,
	AT_OP = 2,
	AT_FROM_PORT = 4,
	AT_TO_PORT = 6,
	AT_FROM_QP = 8,
	AT_TO_QP = 12,
	AT_LENGTH = 16,
	AT_FROM_ID = 20,
	AT_TO_ID = 24,
	AT_READS = 28,
	AT_RESENDS = 31,
	AT_MTU = 32,
	AT_LID = 38,
	AT_DATA_QP = 40,
	AT_GID = 44,
	AT_TYPE = 63,
	HEADER = 148,
	MAX_DATA = 68
};

enum op {
	REQ = 1,
	REP,
	CONSUMER_REJECT,
	PROVIDER_REJECT,
	RTU,
	DREQ,
	DREP
};

struct message {
	unsigned char bytes[4096];
	size_t size;
};

/* It offers a reliable QP at LID 1, the first port's, and has @size bytes of private data. */
struct message message_new(enum op op, int size);
void put(struct message *m, enum offset at, size_t width, uint32_t value);
uint32_t get(const struct message *m, enum offset at, size_t width);

/* One thing that is wrong with a request that has 8 bytes of data. */
struct flaw {
	enum offset at;
	unsigned int width;
	uint32_t value;
	size_t size; /* of the message, if that is wrong */
};

void spoil(struct message *m, const struct flaw *flaw);

#endif
