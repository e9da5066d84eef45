// SPDX-License-Identifier: BSD-2-Clause
/* Ids: the table that finds them, and the time-wait in which they outlive their connections. */
#include <stdlib.h>

#include "openib_ucm/ucm.h"

enum {
	FIRST_TABLE_SIZE = 64,
	PORT_TRIES = 64
};

/* What a message must match. */
struct key {
	uint32_t qp_number;
	uint16_t lid;
	uint16_t peer_port;
	uint16_t own_port;
};

static struct key key_of(const struct ucm_id *id)
{
	return (struct key){ id->peer_end.qp_number, id->peer.qp.lid, id->peer_end.port,
			     id->own_end.port };
}

static struct ucm_id **bucket(const struct ucm_cm *cm, struct key key)
{
	const uint64_t golden_ratio = UINT64_C(0x9e3779b97f4a7c15);
	uint64_t hash = ((uint64_t)key.lid << 32 | key.qp_number) * golden_ratio;

	hash = (hash ^ ((uint64_t)key.peer_port << 16 | key.own_port)) * golden_ratio;
	return &cm->table[hash >> (64 - __builtin_ctz(cm->table_size))];
}

static struct ucm_id *find_from(struct ucm_id *id, struct key key)
{
	while (id && (id->own_end.port != key.own_port || id->peer_end.port != key.peer_port ||
		      id->peer_end.qp_number != key.qp_number || id->peer.qp.lid != key.lid))
		id = id->next;
	return id;
}

struct ucm_id *ucm_id_next(const struct ucm_cm *cm, const struct scm_message *message,
			   const struct ucm_id *id)
{
	const struct key key = { message->from.qp_number, message->offer.qp.lid, message->from.port,
				 message->to.port };

	return cm->table ? find_from(id ? id->next : *bucket(cm, key), key) : NULL;
}

static void insert(struct ucm_cm *cm, struct ucm_id *id)
{
	struct ucm_id **head = bucket(cm, key_of(id));

	id->next = *head;
	*head = id;
}

/* A table that cannot grow only gets slower. */
static void grow_table(struct ucm_cm *cm)
{
	const uint32_t old_size = cm->table_size;
	const uint32_t size = old_size ? 2 * old_size : FIRST_TABLE_SIZE;
	struct ucm_id **table = calloc(size, sizeof(struct ucm_id *));
	struct ucm_id **old = cm->table;

	if (!table)
		return;
	cm->table = table;
	cm->table_size = size;
	for (uint32_t i = 0; i < old_size; i++) {
		for (struct ucm_id *id = old[i], *next; id; id = next) {
			next = id->next;
			insert(cm, id);
		}
	}
	free(old);
}

/* The port of the side that connects is the end of its id, and had best be unused with that peer.
 */
static void choose_port(struct ucm_cm *cm, struct ucm_id *id)
{
	for (int tries = 0; tries < PORT_TRIES; tries++) {
		id->own_end.port = (uint16_t)id->own_end.id;
		if (id->own_end.port && !find_from(*bucket(cm, key_of(id)), key_of(id)))
			return;
		id->own_end.id = UCM_UNIQUE_ID | cm->next_id++;
	}
}

struct ucm_id *ucm_id_new(struct ucm_cm *cm, bool passive, uint16_t own_port, uint16_t lid,
			  struct scm_end peer)
{
	struct ucm_id *id;

	if (cm->id_count >= cm->table_size)
		grow_table(cm);
	id = cm->table ? calloc(1, sizeof(*id)) : NULL;
	if (!id)
		return NULL;
	id->id.cm = &cm->cm;
	id->passive = passive;
	id->own_end = (struct scm_end){ cm->qp_number, UCM_UNIQUE_ID | cm->next_id++, own_port };
	id->peer_end = peer;
	id->peer.qp.lid = lid;
	id->timer =
		(struct dapl_timer){ .control = cm->cm.hca->control, .expired = ucm_on_timeout };
	if (!passive)
		choose_port(cm, id);
	id->id.local_qualifier = id->own_end.port;
	insert(cm, id);
	cm->id_count++;
	return id;
}

void ucm_id_free(struct ucm_id *id)
{
	struct ucm_cm *cm = to_cm(id->id.cm);
	struct ucm_id **link = bucket(cm, key_of(id));

	while (*link != id)
		link = &(*link)->next;
	*link = id->next;
	cm->id_count--;
	cm->time_wait_count -= dapl_list_linked(&id->time_wait_link);
	dapl_list_del(&id->time_wait_link);
	dapl_list_del(&id->unsent_link);
	dapl_timer_stop(&id->timer);
	free(id);
}

static struct ucm_id *oldest_time_wait(const struct ucm_cm *cm)
{
	return container_of(cm->time_waits.next, struct ucm_id, time_wait_link);
}

void ucm_end_time_waits(struct dapl_timer *timer)
{
	struct ucm_cm *cm = container_of(timer, struct ucm_cm, time_wait_timer);
	const uint64_t now = dapl_now();

	dapl_list_for_each(node, &cm->time_waits) {
		struct ucm_id *id = container_of(node, struct ucm_id, time_wait_link);

		if (id->time_wait_end > now) {
			dapl_timer_start(timer, id->time_wait_end);
			return;
		}
		ucm_id_free(id);
	}
}

/* Anyone can make us refuse requests, so there is a limit to how many are remembered. */
void ucm_id_destroy(struct dapl_cm_id *base)
{
	struct ucm_cm *cm = to_cm(base->cm);
	struct ucm_id *id = to_id(base);

	base->qp = NULL;
	if (id->state == UCM_IDLE) {
		ucm_id_free(id);
		return;
	}
	if (cm->time_wait_count == UCM_MAX_TIME_WAITS)
		ucm_id_free(oldest_time_wait(cm));
	id->time_wait_end = dapl_now() + cm->cm.hca->settings.ucm_wait_ms * DAPL_MSEC;
	dapl_list_add(&cm->time_waits, &id->time_wait_link);
	cm->time_wait_count++;
	if (!dapl_timer_running(&cm->time_wait_timer))
		dapl_timer_start(&cm->time_wait_timer, id->time_wait_end);
}
