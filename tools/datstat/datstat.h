/* SPDX-License-Identifier: BSD-2-Clause */
/* What the files of datstat share: a sample of this host's DAT processes, and what it shows. */
#ifndef TOOLS_DATSTAT_H
#define TOOLS_DATSTAT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "dapl/stat_wire.h"

#define SECOND UINT64_C(1000000000)

enum {
	EXIT_STUCK = 1,
	EXIT_UNSEEN = 3 /* a process could not be looked into */
};

/* An array that grows. One that is all zero is empty. */
#define ARRAY(type)           \
	struct {              \
		type *items;  \
		size_t count; \
	}
#define ARRAY_ADD(array)                                                                   \
	((array).items = array_grow((array).items, (array).count, sizeof(*(array).items)), \
	 &(array).items[(array).count++])
#define FOR_EACH(item, array)                                    \
	for (__typeof__(*(array).items) *(item) = (array).items; \
	     (item) && (item) < (array).items + (array).count; (item)++)

/* Make room for a new last item, which is all zero. */
void *array_grow(void *items, size_t count, size_t size);

struct options {
	ARRAY(pid_t) pids;
	bool all_users, json, watch, set_log;
	uint32_t log_types;
	uint64_t interval, timeout;
};

/* One of the kernel's counters for a port. */
struct counter {
	char name[STAT_WORD_SIZE];
	uint64_t value, change;
};

/* Each is for a second, since the sample before. */
struct rates {
	double bytes_out, bytes_in, transfers;
};

struct adapter {
	char socket[STAT_WORD_SIZE];
	int fd; /* while its answer is awaited, or else -1 */
	bool answered;
	struct stat_adapter is;
	ARRAY(struct stat_evd) evds;
	ARRAY(struct stat_listener) listeners;
	ARRAY(struct stat_connection_request) requests;
	ARRAY(struct stat_endpoint) endpoints;
	ARRAY(struct counter) counters;
	struct stat_memory memory;
	struct rates rates;
};

enum condition {
	ANSWERED,
	STOPPED,
	SILENT,
	/* With these, there is no telling whether it is stuck. */
	ABSENT,
	NO_SOCKET,
	OTHER_NETWORK,
	OTHER_USER,
	OTHER_VERSION,
	GARBLED,
};

struct finding {
	const char *id; /* for scripts */
	bool stuck;
	pid_t peer; /* the process to look at next, or 0 */
	char *text;
	const char *remedy;
};

struct process {
	pid_t pid;
	bool hidden; /* it was asked only as a peer, or was found and has ended since */
	enum condition condition;
	uint32_t version; /* with OTHER_VERSION */

	char command[STAT_WORD_SIZE];
	char state; /* the letter of ps(1) */
	uid_t uid;
	pid_t own_pid; /* in its pid namespace */
	int rank;
	uint64_t pinned;

	ARRAY(struct adapter) adapters;
	bool active; /* it has moved data or taken an event since the sample before */
	ARRAY(struct finding) findings;
};

struct sample {
	ARRAY(struct process) processes;
};

struct socket_name {
	char text[STAT_WORD_SIZE];
	uid_t uid;
	pid_t pid;
};

struct socket_names {
	ARRAY(struct socket_name) names;
};

/* host.c: what /proc and /sys say. */
struct socket_names find_sockets(void);
/* False if there is no such process. */
bool read_process(struct process *process);
bool shares_our_network(pid_t pid);
void read_counters(struct adapter *adapter);

/* ask.c */
/* Connect, and learn who listens. Returns the descriptor, or -1 with errno set. */
int connect_to(const char *name, struct ucred *owner);
/* Ask every adapter that is connected, and set the condition of each process. */
void ask_all(struct sample *sample, const struct options *options);

/* sample.c. @before is NULL for the first. */
struct sample take_sample(const struct options *options, const struct sample *before);
void sample_free(struct sample *sample);
struct process *find_process(const struct sample *sample, pid_t pid);
struct rates process_rates(const struct process *process);
size_t count_connections(const struct process *process);
bool is_stuck(const struct process *process);

/* diagnose.c */
void diagnose(const struct sample *sample, const struct options *options);
const char *step_name(uint32_t step);

/* text.c */
struct words {
	char text[96];
};

const char *link_name(uint32_t link);
const char *state_name(const struct process *process);
struct words evd_kinds(uint32_t flags);
void print_list(const struct sample *sample);
void print_process(const struct process *process);
void print_finding(const struct process *process, const struct finding *finding);

/* json.c */
void print_json(const struct process *process, bool in_full);

#endif
