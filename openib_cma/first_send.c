// SPDX-License-Identifier: BSD-2-Clause
/* On iWARP, keep the first requests of a connection back until the peer can take them. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/sysinfo.h>

#include "openib_cma/cma.h"

/*
 * A send that finds no receive ends an iWARP connection. Programs written for InfiniBand, where it
 * would be retried, post their first receives on hearing of ESTABLISHED. Nothing on the wire says
 * when they have. So sends wait until the peer has sent something, or has had some time. How much
 * is a guess from what our own side does, since both usually run the same program.
 */
#define GRACE_IF_READY (20 * DAPL_MSEC)	   /* it had receives before it was connected */
#define GRACE_IF_UNKNOWN (100 * DAPL_MSEC) /* it has none */
#define GRACE_IF_LATE (250 * DAPL_MSEC)	   /* it posted its first afterwards */

/* The last two suit this many running threads for each processor. With more, they are stretched. */
enum {
	THREADS_PER_PROCESSOR = 2,
	MAX_STRETCH = 8
};

/*
 * A driver on the kernel's TCP takes its socket over only once the reply is sent or read. Data that
 * comes sooner fails a connect, or stays unread after an accept. So there, all requests wait a
 * little too. A peer on this host shares our load and may need longer to read the reply, but then
 * its socket shows that.
 */
#define ACCEPT_TIME (10 * DAPL_MSEC)
#define REPLY_TIME (50 * DAPL_MSEC)
/* By then its connect has failed in any case. */
#define REPLY_LIMIT (10 * DAPL_SEC)

static bool peer_is_receiving(const struct cma_id *id, uint64_t age)
{
	if (!id->passive)
		return age >= ACCEPT_TIME;
	return age >= REPLY_TIME &&
	       (age >= REPLY_LIMIT || !cma_peer_is_local(id) || !cma_tcp_peer_has_unread(id));
}

/* The load averages would not yet show a job that has just started. */
static unsigned int running_threads(void)
{
	FILE *file = fopen("/proc/loadavg", "re");
	char count[10];
	bool found;

	if (!file)
		return 0;
	found = fscanf(file, "%*s %*s %*s %9[0-9]", count) == 1;
	fclose(file);
	return found ? (unsigned int)strtoul(count, NULL, 10) : 0;
}

static unsigned int stretch(void)
{
	const unsigned int times =
		running_threads() / (THREADS_PER_PROCESSOR * (unsigned int)get_nprocs());

	return MIN(MAX(times, 1), MAX_STRETCH);
}

static uint64_t grace(const struct cma_id *id)
{
	if (id->first_send.had_receives)
		return GRACE_IF_READY;
	return id->first_send.stretch *
	       (dapl_conn_has_receives(&id->id) ? GRACE_IF_LATE : GRACE_IF_UNKNOWN);
}

static enum dapl_gate_state look(struct dapl_send_gate *gate)
{
	const struct cma_id *id = container_of(gate, struct cma_id, first_send.gate);
	const uint64_t age = dapl_now() - id->first_send.established;

	if (!id->first_send.established)
		return gate->state;
	if (gate->state == DAPL_GATE_SHUT && !peer_is_receiving(id, age))
		return DAPL_GATE_SHUT;
	return age < grace(id) ? DAPL_GATE_NO_SENDS : DAPL_GATE_OPEN;
}

int cma_defer_sends(struct cma_id *id)
{
	id->first_send = (struct cma_first_send){
		.gate = { .state = cma_uses_kernel_tcp(id) ? DAPL_GATE_SHUT : DAPL_GATE_NO_SENDS,
			  .look = look },
		.had_receives = dapl_conn_has_receives(&id->id),
	};
	if (!id->first_send.had_receives) {
		id->first_send.stretch = stretch();
		id->first_send.gate.after_greeting = id->first_send.stretch * GRACE_IF_LATE;
	}
	return cma_hca(id)->ops->qp_defer_sends(id->id.qp, &id->first_send.gate);
}
