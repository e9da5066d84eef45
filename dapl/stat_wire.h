/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * All that datstat and the provider share. datstat connects and sends one request. The provider
 * answers with packets of records, from STAT_ADAPTER to STAT_END, and closes.
 *
 * No record holds a payload, private data, a key, a cookie or a pointer. Any change to this file or
 * to status.h needs a new STAT_VERSION.
 */
#ifndef DAPL_STAT_WIRE_H
#define DAPL_STAT_WIRE_H

#include <netinet/in.h>

#include "dapl/backend/status.h"

/* Each IA listens on an abstract SOCK_SEQPACKET socket, named by its user, its pid and its age. */
#define STAT_SOCKET_PREFIX "dapl-ng-stat."
#define STAT_SOCKET_NAME STAT_SOCKET_PREFIX "%u.%d.%016llx"

enum {
	STAT_MAGIC = 0x54415453,
	STAT_VERSION = 1,
	STAT_PACKET_RECORDS = 32,
	STAT_NAME_SIZE = 256,
	STAT_WORD_SIZE = 64,
};

/* Every version begins each message so, and answers another version with this alone. */
struct stat_header {
	uint32_t magic;
	uint32_t version;
};

enum stat_command {
	STAT_LIST = 1,
	STAT_SET_LOG, /* the answer has no record between the first and the last */
};

struct stat_request {
	struct stat_header header;
	uint32_t command;
	uint32_t log_types;
};

enum stat_type {
	STAT_ADAPTER,
	STAT_EVD,
	STAT_LISTENER,
	STAT_REQUEST,
	STAT_ENDPOINT,
	STAT_MEMORY,
	STAT_END,
};

enum stat_link {
	STAT_SHM,
	STAT_INFINIBAND,
	STAT_ROCE,
	STAT_IWARP,
	STAT_LINKS
};

/* Times are nanoseconds. */

struct stat_adapter {
	uint64_t time;		/* of CLOCK_MONOTONIC */
	uint64_t memlock_limit; /* UINT64_MAX if there is none */
	int32_t rank;		/* or -1 */
	uint32_t log_types;
	uint32_t link; /* enum stat_link */
	uint32_t port;
	uint32_t port_active;
	uint32_t failed;
	char name[STAT_NAME_SIZE];
	char device[STAT_WORD_SIZE];
	char address[INET6_ADDRSTRLEN];
};

/* An EVD or an EP keeps its number, and they are listed in the order of their numbers. */
struct stat_evd {
	uint32_t number;
	uint32_t flags; /* DAT_EVD_FLAGS */
	uint32_t length;
	uint32_t queued;
	uint32_t threshold; /* of its waiter, or 0 if it has none */
	uint32_t implicit;  /* dat_ia_open() made it, and many programs never read it */
	uint64_t dequeued;  /* events, by dat_evd_dequeue() */
	uint64_t waits;
	uint64_t unread_for; /* it has held events, and has had no dequeue or wait */
};

struct stat_listener {
	uint64_t qualifier;
	uint32_t evd;
	char kind[4];
};

struct stat_peer {
	uint64_t qualifier;
	struct dapl_conn_status status;
	char address[INET6_ADDRSTRLEN];
};

/* A connection request that has had no answer. */
struct stat_connection_request {
	uint64_t qualifier;
	uint64_t age;
	uint32_t withdrawn;
	struct stat_peer peer;
};

struct stat_queue {
	uint32_t outstanding;
	uint32_t depth;
	uint32_t evd;
	uint32_t shared; /* an SRQ, of which these are the figures */
};

struct stat_endpoint {
	uint32_t number;
	uint32_t qp;
	uint32_t connected;
	uint32_t has_sends;   /* an outstanding request needs a receive at the peer */
	uint32_t unsignalled; /* all that are outstanding may have finished with no completion */
	struct stat_queue receives, requests;
	uint64_t bytes_out, bytes_in;
	uint64_t transfers;
	uint64_t step_age;
	uint64_t request_age; /* of the oldest */
	uint64_t starved_for;
	struct stat_peer peer;
	char state[16];
};

/* Some of the LMRs. */
struct stat_memory {
	uint64_t regions;
	uint64_t bytes;
};

struct stat_record {
	uint32_t type;
	union {
		struct stat_adapter adapter;
		struct stat_evd evd;
		struct stat_listener listener;
		struct stat_connection_request request;
		struct stat_endpoint endpoint;
		struct stat_memory memory;
	};
};

/* It ends after its last record. */
struct stat_packet {
	struct stat_header header;
	struct stat_record records[STAT_PACKET_RECORDS];
};

#endif
