// SPDX-License-Identifier: BSD-2-Clause
/* Fuzz a live shm connection: the input fills the peer's slots, acks, flags and doorbells. */
#include <string.h>
#include <sys/param.h>

#include "memory.h"
#include "work.h"

enum {
	MAX_STEPS = 48,
};

static struct {
	struct shm_ring *out, *in;
	uint8_t *bulk;
	struct shm_message hello;
	struct shm_doorbells *doorbells; /* the consumer's */
	uint32_t filled;
	uint32_t acknowledged;
} ring;

static void ring_doorbell(struct input *in, enum dapl_direction direction)
{
	const unsigned int manner = choose(in, 8);

	if (manner != 1)
		shm_doorbell_mark(ring.doorbells,
				  &ring.doorbells->doorbell[ring.hello.qp.doorbell[direction]],
				  ring.hello.qp.bit[direction]);
	if (manner < 5)
		return;
	peer_send_good(SHM_WAKE);
	if (manner != 5)
		settle();
}

static void describe_pull(struct input *in, struct shm_slot *slot, uint8_t *payload)
{
	const uint32_t count = MIN(slot->size / sizeof(DAT_LMR_TRIPLET), 2 * DAPL_MAX_SEGMENTS);
	uint32_t left = slot->length;

	for (uint32_t i = 0; i < count; i++) {
		const DAT_LMR_TRIPLET part = { choose(in, 16) == 1 ? 0 : (uintptr_t)peer_memory,
					       (uint32_t)spoil(in, left / (count - i)),
					       (uint32_t)spoil(in, PEER_KEY) };

		memcpy(payload + i * sizeof(part), &part, sizeof(part));
		left -= part.segment_length;
	}
}

static void publish(struct input *in, struct shm_slot slot)
{
	struct shm_slot *shared = &ring.out->slots[ring.filled % SHM_SLOTS];
	const size_t body = offsetof(struct shm_slot, op);
	uint8_t *payload = slot.payload.bytes;

	if (slot.size > SHM_INLINE) {
		slot.payload.offset = (uint32_t)spoil(in, SHM_BULK - slot.size);
		/* No sanitizer watches the rings: only an offset far beyond it would show. */
		if (choose(in, 32) == 1)
			slot.payload.offset = (uint32_t)take(in, 4);
		payload = ring.bulk;
		if (dapl_range_holds(0, SHM_BULK, slot.payload.offset, slot.size))
			payload += slot.payload.offset;
	}
	if (slot.flags & SHM_PULL)
		describe_pull(in, &slot, payload);
	memcpy((char *)shared + body, (char *)&slot + body, sizeof(slot) - body);
	atomic_store(&shared->lap, (uint32_t)spoil(in, shm_lap(ring.filled++) + SHM_SLOTS));
}

static uint32_t oldest_receive_length(void)
{
	const struct ledger *ledger = &consumer.ledger[DAPL_RECEIVES];

	consumer_poll();
	return ledger->length[ledger->completed % MAX_POSTS];
}

/* A request that is good unless the input spoils it. RDMA reaches one end of its region. */
static void peer_request(struct input *in)
{
	static const uint8_t flags[] = { 0, 0, SHM_PULL, SHM_PULL, SHM_IMMEDIATE, SHM_SOLICITED };
	const struct region *region = &regions[choose(in, 2 * REGIONS) % (REGIONS + 2) % REGIONS];
	struct shm_slot slot = { .payload.operands = { 1, 2 } };
	uint32_t length, parts;

	if (atomic_load(&ring.out->ack) >> 32 == SHM_NAK_PULL && !ring.out->rewound) {
		ring.filled = (uint32_t)atomic_load(&ring.out->ack);
		atomic_store(&ring.out->rewound, 1);
	}
	slot.op = (uint8_t)spoil(in, SHM_SEND + choose(in, SHM_COMPARE_SWAP));
	slot.flags = (uint8_t)spoil(in, CHOOSE(in, flags));
	length = slot.op < SHM_FETCH_ADD ? choose_length(in) : sizeof(uint64_t);
	if (slot.op == SHM_SEND && choose(in, 2))
		length = oldest_receive_length() + (choose(in, 4) == 1);
	parts = slot.op < SHM_FETCH_ADD && !(slot.flags & SHM_PULL) ? 1 + choose(in, 2) : 1;
	for (uint32_t left = length; parts; left -= left / parts--) {
		const uint32_t triplets = 1 + choose(in, DAPL_MAX_SEGMENTS + 2);

		slot.size = (uint32_t)spoil(in, slot.flags & SHM_PULL ?
							triplets * sizeof(DAT_LMR_TRIPLET) :
							left / parts);
		slot.length = (uint32_t)spoil(in, length);
		slot.key = (uint32_t)spoil(in, region->lmr_context);
		slot.address = (uintptr_t)region->bytes;
		slot.address = spoil(in, slot.address + choose(in, 2) * (region->size - length));
		publish(in, slot);
	}
	ring_doorbell(in, DAPL_RECEIVES);
}

static void peer_acknowledge(struct input *in)
{
	const bool refuses_pulls = choose(in, 2);
	uint64_t nak = choose(in, 4) == 1 ? choose(in, SHM_NAK_PULL + 2) : 0;

	for (unsigned int count = nak ? choose(in, 2) : UINT8_MAX - take(in, 1); count; count--) {
		const struct shm_slot *slot = &ring.in->slots[ring.acknowledged % SHM_SLOTS];

		if (atomic_load(&slot->lap) != shm_lap(ring.acknowledged) + SHM_SLOTS)
			break;
		if (refuses_pulls && (slot->flags & SHM_PULL)) {
			nak = SHM_NAK_PULL;
			break;
		}
		ring.acknowledged++;
	}
	/* Now and then, for a slot that was never sent. */
	ring.acknowledged += choose(in, 16) == 1;
	atomic_store(&ring.in->ack, spoil(in, nak << 32 | ring.acknowledged));
	ring_doorbell(in, DAPL_REQUESTS);
}

/* Offer the consumer a share of its oldest slot, or answer its own offer. */
static void peer_share(struct input *in)
{
	struct shm_share *share = &ring.in->share;

	if (choose(in, 4) == 1) {
		atomic_store(&ring.out->share.state, choose(in, SHM_SHARE_RETURNED + 2));
		ring_doorbell(in, DAPL_RECEIVES);
		return;
	}
	share->slot = (uint32_t)spoil(in, ring.acknowledged + choose(in, 2));
	share->position = (uint32_t)spoil(in, choose(in, 2) * SHM_PULL_ABOVE);
	share->size = (uint32_t)spoil(in, SHM_PULL_ABOVE);
	share->address = spoil(in, (uintptr_t)peer_memory);
	share->key = (uint32_t)spoil(in, PEER_KEY);
	share->state = SHM_SHARE_OFFERED;
	consumer_poll();
}

/* Each word that either side is meant to write, and a value that means something in one. */
static void peer_set_flag(struct input *in)
{
	struct shm_ring *either = choose(in, 2) ? ring.in : ring.out;
	struct shm_copy *copy =
		&peer.rings->copy[choose(in, SHM_ROLES)][choose(in, DAPL_DIRECTIONS)];
	struct shm_doorbell *theirs =
		&ring.doorbells->doorbell[ring.hello.qp.doorbell[choose(in, DAPL_DIRECTIONS)]];
	_Atomic uint32_t *const words[] = {
		&either->receiver.polling,
		&either->receiver.urgent,
		&either->sender.polling,
		&either->sender.urgent,
		&either->can_pull,
		&either->rewound,
		&either->state,
		&either->late,
		&either->disarm,
		&either->share.state,
		&theirs->empty_polls,
		&copy->key,
		&copy->awaited,
		&theirs->futex,
	};
	const uint32_t values[] = {
		0, 1, SHM_BROKEN, SHM_POLLED, SHM_NOT_POLLED, regions[REGION_REVOCABLE].lmr_context,
	};
	_Atomic uint32_t *word = CHOOSE(in, words);

	atomic_store(word, (uint32_t)spoil(in, CHOOSE(in, values)));
}

/* Its own doorbell, as it should, or the consumer's. */
static void peer_arm(struct input *in)
{
	struct shm_doorbell *const doorbells[] = {
		peer.doorbells->doorbell, peer.doorbells->doorbell,
		&ring.doorbells->doorbell[ring.hello.qp.doorbell[DAPL_RECEIVES]],
		&ring.doorbells->doorbell[ring.hello.qp.doorbell[DAPL_REQUESTS]]
	};
	struct shm_doorbell *doorbell = CHOOSE(in, doorbells);

	atomic_store(&doorbell->armed, spoil(in, SHM_ARMED_CANARY | take(in, 1)));
}

static void peer_scribble(struct input *in)
{
	const struct {
		void *start;
		size_t size;
	} areas[] = {
		{ &ring.out->slots[(ring.filled - 1) % SHM_SLOTS], sizeof(struct shm_slot) },
		{ &ring.in->slots[ring.acknowledged % SHM_SLOTS], sizeof(struct shm_slot) },
		{ peer.rings->ring, sizeof(peer.rings->ring) },
		{ &ring.doorbells->doorbell[ring.hello.qp.doorbell[DAPL_RECEIVES]],
		  sizeof(struct shm_doorbell) },
		{ &ring.doorbells->doorbell[ring.hello.qp.doorbell[DAPL_REQUESTS]],
		  sizeof(struct shm_doorbell) },
	};
	const unsigned int area = choose(in, ARRAY_SIZE(areas));
	const size_t at = take(in, 2) % areas[area].size;
	const size_t size = choose(in, 4) == 1 ? areas[area].size - at : 1;

	memset((char *)areas[area].start + at, (int)take(in, 1), size);
}

static void peer_close(struct input *in)
{
	peer_send_good(SHM_CLOSING);
	ring_doorbell(in, DAPL_REQUESTS);
}

static void dequeue(struct input *in)
{
	if (choose(in, 8) == 1)
		consumer_wait(choose(in, DAPL_DIRECTIONS));
	consumer_poll();
}

/* One step in a few, since most of these end the connection. */
static void do_rare_thing(struct input *in)
{
	static const enum region_name names[] = { REGION_REVOCABLE, REGION_LANDING,
						  REGION_READABLE };

	switch (choose(in, 6)) {
	case 1:
		OK(dat_ep_disconnect(consumer.ep, DAT_CLOSE_GRACEFUL_FLAG));
		break;
	case 2:
		OK(dat_ep_disconnect(consumer.ep, DAT_CLOSE_ABRUPT_FLAG));
		break;
	case 3:
		peer_close(in);
		break;
	default:
		memory_revoke(CHOOSE(in, names));
	}
}

static void (*const steps[])(struct input *in) = {
	peer_request,	  peer_request,	 peer_request,	peer_acknowledge,
	peer_acknowledge, peer_set_flag, peer_scribble, post_receives,
	post_receives,	  post_requests, post_requests, dequeue,
	dequeue,	  do_rare_thing, peer_arm,	peer_share,
};

static void establish(bool direct)
{
	struct shm_delivery accept;
	struct shm_message request;
	DAT_EVENT event;
	DAT_COUNT more;

	peer_connect();
	ring.out = &peer.rings->ring[SHM_ACTIVE];
	ring.in = &peer.rings->ring[SHM_PASSIVE];
	ring.bulk = peer.rings->bulk[SHM_ACTIVE];
	ring.filled = ring.acknowledged = 0;
	ring.out->sender.polling = ring.in->receiver.polling = SHM_NOT_POLLED;
	ring.in->can_pull = direct;
	peer.doorbells->doorbell->armed = SHM_ARMED_CANARY;

	peer_compose(&request, SHM_REQUEST);
	request.qp.probe_value += !direct;
	peer_send(&request, sizeof(request), peer.files, SHM_FILES);
	OK(dat_evd_wait(consumer.cr_evd, PATIENCE_US, 1, &event, &more));
	consumer_accept(event.event_data.cr_arrival_event_data.cr_handle);
	REQUIRE(peer_receive(&accept) && accept.message.type == SHM_ACCEPT);
	ring.hello = accept.message;
	ring.doorbells = shm_file_map(SHM_FILE_DOORBELLS, accept.files[SHM_FILE_DOORBELLS]);
	REQUIRE(ring.doorbells);
	shm_delivery_close(&accept);
	peer_send_good(SHM_READY);
	OK(dat_evd_wait(consumer.conn_evd, PATIENCE_US, 1, &event, &more));
	REQUIRE(event.event_number == DAT_CONNECTION_EVENT_ESTABLISHED);
	consumer.established = true;
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	(void)argc, (void)argv;
	consumer_open();
	peer_open();
	memory_open();
	work_open();
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct input in = { data, size };
	bool written;

	memory_begin();
	consumer_begin();
	/* Without these, most inputs would stall at their first send. */
	for (unsigned int i = choose(&in, 4); i; i--)
		post_long_receive();
	establish(choose(&in, 4) != 1);
	for (int step = 0; step < MAX_STEPS && in.left; step++)
		CHOOSE(&in, steps)(&in);
	GOAL("a ring that wraps", ring.acknowledged > SHM_SLOTS);
	GOAL("a ring that is rewound", ring.in->rewound == 1);
	GOAL("an access that is refused", ring.out->ack >> 32 == SHM_NAK_ACCESS);

	shm_file_unmap(SHM_FILE_DOORBELLS, ring.doorbells);
	peer_hang_up();
	consumer_end();
	written = memory_end();
	GOAL("a write by the peer", written);
	GOAL("a connection that survives", consumer.ending == DAT_CONNECTION_EVENT_DISCONNECTED);
	return 0;
}
