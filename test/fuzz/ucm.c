// SPDX-License-Identifier: BSD-2-Clause
/* Two ucm managers, and a network between them that loses, repeats, reorders and forges. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "core.h"
#include "openib_ucm/ucm.h"

enum {
	PACKETS = 64,
	HANDSHAKE_QP = 9
};

static struct packet {
	uint16_t lid;
	size_t size;
	uint8_t bytes[2 * SCM_MAX_MESSAGE];
} packets[PACKETS];
static unsigned int packet_count;
static bool queues_full;

DAT_RETURN ucm_queue_open(struct ucm_cm *cm)
{
	cm->qp_number = HANDSHAKE_QP;
	return DAT_SUCCESS;
}

void ucm_queue_close(struct ucm_queue *queue)
{
	(void)queue;
}

void ucm_queue_abandon(struct ucm_queue *queue)
{
	(void)queue;
}

bool ucm_queue_send(struct ucm_queue *queue, uint16_t lid, uint32_t qp_number, const void *bytes,
		    size_t size)
{
	(void)queue;
	REQUIRE(dapl_is_lid(lid) && dapl_is_qp_number(qp_number));
	REQUIRE(size >= SCM_HEADER_SIZE && size <= SCM_HEADER_SIZE + SCM_MAX_DATA);
	if (!queues_full && packet_count < PACKETS && lid <= NODES) {
		packets[packet_count] = (struct packet){ .lid = lid, .size = size };
		memcpy(packets[packet_count++].bytes, bytes, size);
	}
	return !queues_full;
}

static struct packet remove_packet(unsigned int index)
{
	const struct packet packet = packets[index];

	memmove(&packets[index], &packets[index + 1], (--packet_count - index) * sizeof(packet));
	return packet;
}

/* From a block of just its size, so that a read beyond it is seen. */
static void deliver(struct packet packet)
{
	uint8_t *bytes = memcpy(malloc(packet.size + !packet.size), packet.bytes, packet.size);

	ucm_receive(to_cm(core.nodes[packet.lid - 1].cm), bytes, packet.size);
	free(bytes);
}

static void set_queues_full(bool full)
{
	queues_full = full;
	for (int i = 0; i < NODES && !full; i++)
		ucm_send_unsent(to_cm(core.nodes[i].cm));
}

/* It has a small id and may name none of ours, like one of dapl 2.1's. */
static void forge(struct input *in)
{
	const unsigned int to = choose(in, NODES);
	struct packet packet = { .lid = (uint16_t)(to + 1) };
	struct scm_message message = { .from = { HANDSHAKE_QP, 1, 1 },
				       .to = { HANDSHAKE_QP, 0, QUALIFIER },
				       .offer.qp.lid = (uint16_t)(NODES - to) };

	message.op = choose(in, 2) ? SCM_REQ : (enum scm_op)choose(in, SCM_OPS);
	message.resends = (uint8_t)choose(in, 2);
	packet.size = core_forge(packet.bytes, message);
	deliver(packet);
}

static void move_packet(struct input *in, bool lying)
{
	const unsigned int fate = choose(in, 8);
	const unsigned int index = fate < 4 ? 0 : choose(in, packet_count);

	if (fate == 5)
		remove_packet(index);
	else if (fate == 6)
		deliver(packets[index]);
	else if (fate == 7 && lying)
		packets[index].size = core_spoil(packets[index].bytes, packets[index].size);
	else
		deliver(remove_packet(index));
}

static void step(struct input *in, bool lying)
{
	const unsigned int choice = choose(in, 16);

	if (choice == 0 || !core.conn_count) {
		struct node *from = &core.nodes[choose(in, NODES)];
		const struct node *to = &core.nodes[choose(in, NODES)];

		core_connect(from, &to->cm->address, QUALIFIER + (choose(in, 8) == 1));
	} else if (choice == 1) {
		core_tick(DAPL_SEC);
	} else if (choice == 2) {
		set_queues_full(choose(in, 4) == 1);
	} else if (choice == 3 && lying) {
		forge(in);
	} else if (choice < 10 && packet_count) {
		move_packet(in, lying);
	} else {
		core_call();
	}
}

/* Once the network has mended, an end waits only if the other end's consumer has yet to act. */
static void require_agreement(void)
{
	set_queues_full(false);
	for (int ticks = 0; ticks < 8 * CONNS; ticks++) {
		while (packet_count)
			deliver(remove_packet(0));
		core_tick(1000 * DAPL_SEC);
	}
	for (unsigned int i = 0; i < core.conn_count; i++) {
		const struct dapl_conn *conn = &core.conns[i], *peer = conn->client ?: conn->server;

		if (conn->state == HANDSHAKING)
			REQUIRE(conn->server && conn->server->state == REQUESTED);
		if (conn->state == DISCONNECTING)
			REQUIRE(peer->state == CONNECTED && peer->peer_closing);
		if (conn->state == CONNECTED && !conn->peer_closing)
			REQUIRE(peer->state == CONNECTED);
	}
}

/* Limits that the input can reach break no rule, but they let the two ends disagree. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct input in = { data, size };
	const bool lying = choose(&in, 2);
	const unsigned int sends = lying ? choose(&in, 4) : UINT8_MAX;
	const struct dapl_settings settings = { .ucm_rep_ms = 1,
						.ucm_rtu_ms = 1,
						.ucm_drep_ms = 1,
						.ucm_sends = sends,
						.ucm_dreq_retries = sends,
						.ucm_wait_ms = lying ? 4 : UINT_MAX };

	packet_count = 0;
	queues_full = false;
	core_open(&in, &ucm_cm_ops, &settings, QUALIFIER);
	core.honest = !lying;
	while (in.left)
		step(&in, lying);
	if (!lying)
		require_agreement();
	core_close();

	GOAL("established", core.seen[DAPL_CM_ESTABLISHED]);
	GOAL("no listener", core.seen[DAPL_CM_NO_LISTENER]);
	GOAL("rejected", core.seen[DAPL_CM_REJECTED]);
	GOAL("refused or withdrawn", core.seen[DAPL_CM_REFUSED]);
	GOAL("unreachable", core.seen[DAPL_CM_UNREACHABLE]);
	GOAL("asked to disconnect", core.seen[DAPL_CM_DISCONNECT_REQUEST]);
	GOAL("disconnected", core.seen[DAPL_CM_DISCONNECTED]);
	return 0;
}
