/* SPDX-License-Identifier: BSD-2-Clause */
/* The control protocol: the client and the server take turns, and the client starts. */
#ifndef DATPERF_CONTROL_H
#define DATPERF_CONTROL_H

#include "tools/datperf/batch.h"

/* On the wire, each word is big-endian. */
struct message {
	uint64_t type;
	uint64_t words[8];
};

/* Agree on link->plan, which is the client's, and make the data connections. */
void control_propose(struct link *link);
void control_adopt(struct link *link);

/* The client's side of a batch. The first returns once the server is ready to run it. */
void control_start(struct link *link, const struct batch *batch);
/* Returns once the server has found its payloads right. */
void control_confirm(struct link *link);
void control_quit(struct link *link);

/* The server's side. The first returns false when the client quits. */
bool control_next_batch(struct link *link, struct batch *batch);
void control_await_confirm(struct link *link);
/* Answers a start or a confirm. */
void control_answer(struct link *link);

#endif
