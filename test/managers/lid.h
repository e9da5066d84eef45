/* SPDX-License-Identifier: BSD-2-Clause */
/* What lid.c has seen, for a test that links it. */
#ifndef TEST_LID_H
#define TEST_LID_H

#include <infiniband/verbs.h>

enum {
	LID_MAX_MESSAGE = 216
};

enum lid_fate {
	LID_LOST,
	LID_DOUBLED,
	LID_HELD,
	LID_FATES
};

struct lid_log {
	/* What the newest reliable QP was asked for, before a LID became a route. */
	struct ibv_qp_attr rtr;
	struct ibv_qp_attr rts;
	struct ibv_qp *handshake_qp; /* the newest */
	_Atomic unsigned int fates[LID_FATES];
	_Atomic unsigned int resets_to_refuse; /* a test sets it, for the handshake QP */
};

extern struct lid_log lid_log;

/* prompt.c */
void prompt_watch(const struct ibv_qp *qp);
void prompt_forget(const struct ibv_qp *qp);
void prompt_await_sends(const struct ibv_qp *qp);

#endif
