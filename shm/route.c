// SPDX-License-Identifier: BSD-2-Clause
/* Which way a write goes: through the ring while its target polls, and otherwise directly. */
#include <sys/param.h>

#include "shm/qp.h"

/*
 * A write in the ring saves a system call. But if the target stops polling just then, the write
 * waits for the target's timer, which costs as much as a thousand system calls. So the ring is used
 * only on evidence that the target polls, and each such delay that it has not paid for raises the
 * evidence needed.
 */
enum {
	/* A program that spins on memory may still empty its EVD once for each message. */
	MIN_EMPTY_POLLS = 2,
	MIN_EVIDENCE = 64,
	FIRST_BACKOFF = 1024,
	/* At worst, delays then add an eighth to the cost of going directly. */
	MAX_EVIDENCE = 8192,
	/* One write that the target did not poll for cancels this many that it did. */
	DOUBT = 4,
	GAIN_THAT_PAYS = 2048,
};

void shm_route_init(struct shm_route *route)
{
	route->evidence_needed = MIN_EVIDENCE;
}

static void back_off(struct shm_route *route)
{
	if (route->gain >= GAIN_THAT_PAYS)
		route->evidence_needed = MIN_EVIDENCE;
	else if (route->gain)
		route->evidence_needed =
			MIN(MAX(2 * route->evidence_needed, FIRST_BACKOFF), MAX_EVIDENCE);
	route->trusted = false;
	route->evidence = 0;
	route->gain = 0;
}

/* Writes go on directly until the target's event thread has stopped asking to be woken. */
static void ask_to_disarm(const struct shm_qp *qp)
{
	const struct shm_sender *tx = &qp->tx;

	if ((dapl_load(&tx->peer.doorbell->armed) & SHM_ARMED_ANY) == SHM_ARMED_IF_URGENT &&
	    !atomic_exchange(&tx->ring->disarm, 1))
		shm_send_control(qp->channel.socket, SHM_WAKE);
}

void shm_route_learn(struct shm_qp *qp, uint32_t length)
{
	struct shm_route *route = &qp->tx.route;
	const uint32_t late = dapl_load(&qp->tx.ring->late);
	const uint32_t polls = dapl_load(&qp->tx.peer.doorbell->empty_polls);
	const uint32_t weight = shm_write_weight(length);

	if (late != route->late_seen)
		back_off(route);
	else if (polls - route->polls_seen >= MIN_EMPTY_POLLS)
		route->evidence += weight;
	else
		route->evidence -= MIN(route->evidence, DOUBT * weight);
	route->late_seen = late;
	route->polls_seen = polls;
	if (route->evidence < route->evidence_needed)
		return;
	route->evidence = 0;
	route->trusted = true;
	ask_to_disarm(qp);
}
