/* SPDX-License-Identifier: BSD-2-Clause */
/* All that two processes share: the messages on their socket, and the layout of their memory. */
#ifndef SHM_WIRE_H
#define SHM_WIRE_H

#include <stdalign.h>

#include "dapl/transport.h"

/*
 * Whatever a peer can write is untrusted: copy it, then check it. Any change to this file needs a
 * new SHM_VERSION.
 */
enum {
	SHM_MAGIC = 0x4c504144,
	SHM_VERSION = 2,
	SHM_LINE = 128,	  /* processors fetch cache lines in pairs */
	SHM_PAGE = 65536, /* the largest that Linux uses */
};

/* The abstract name of a listener's SOCK_SEQPACKET socket. */
#define SHM_SOCKET_NAME "dapl-ng.%u"

enum shm_message_type {
	SHM_REQUEST = 1, /* with all of enum shm_file */
	SHM_ACCEPT,	 /* with those before SHM_FILE_SEGMENT */
	SHM_REJECT,
	SHM_READY,
	SHM_WAKE,
	SHM_CLOSING, /* the sender's requests are done. End of file follows the answer */
};

/* Each is a memfd that is sealed against shrinking. */
enum shm_file {
	SHM_FILE_KEYS,
	SHM_FILE_BELLS,
	SHM_FILE_SEGMENT,
	SHM_FILES
};

/* From SHM_READY on, a message ends after its type. */
struct shm_message {
	uint32_t magic;
	uint16_t version;
	uint16_t type;

	uint64_t probe_address; /* of a word in the sender's memory, or 0 to forbid direct access */
	uint64_t probe_value;
	uint32_t domain; /* the two that a key must match */
	uint32_t connection;
	uint32_t bell[DAPL_DIRECTIONS];
	uint32_t bit[DAPL_DIRECTIONS];
	uint16_t port;
	uint16_t private_size;
	uint8_t private_data[DAPL_MAX_PRIVATE_DATA];
};

/* Keys: what an adapter lets its peers reach. They can only read this. */

enum {
	SHM_KEY_BITS = 18, /* the low bits of a key index the table, and the others count reuses */
	SHM_KEYS = 1 << SHM_KEY_BITS,
};

/* A reader without a lock loads the key again after the rest. */
struct shm_key {
	_Atomic uint32_t key; /* 0 while it is not in force */
	_Atomic uint32_t rights;
	_Atomic uint32_t domain;
	_Atomic uint32_t connection; /* the only one that may use it, or 0 */
	_Atomic uint32_t region;     /* the key of the LMR whose memory this is */
	_Atomic uint64_t start;
	_Atomic uint64_t length;
};

struct shm_keys {
	_Atomic uint32_t revoking; /* a peer that ends a direct access must send SHM_WAKE */
	alignas(SHM_LINE) struct shm_key table[SHM_KEYS];
};

/* Bells: one for each EVD, by which any number of peers say where there is news. */

enum {
	SHM_BELLS = 4096,
	SHM_BELL_WORDS = 64,
	SHM_BELL_BITS = SHM_BELL_WORDS * 64,
};

/*
 * Whom to wake. Only the owner writes it, and counts each write, so a peer wakes once for each. The
 * count must never come round to a value that an idle peer remembers.
 */
#define SHM_ARMED_WAITER 0x1U	/* a thread that sleeps on the futex */
#define SHM_ARMED_ALWAYS 0x2U	/* the event thread */
#define SHM_ARMED_IF_NEEDY 0x4U /* the event thread, for a port that cannot wait for a poll */
#define SHM_ARMED_STEP 0x8U
#define SHM_ARMED_CANARY (UINT64_C(0x5a) << 56)
#define SHM_ARMED_CANARY_MASK (UINT64_C(0xff) << 56)

struct shm_bell {
	alignas(SHM_LINE) _Atomic uint64_t armed;
	atomic_uint futex;
	alignas(SHM_LINE) _Atomic uint64_t summary; /* a bit for each word that may not be 0 */
	_Atomic uint64_t words[SHM_BELL_WORDS];
};

/* Segments: one for each connection, with a lane for each direction's requests. */

enum {
	SHM_SLOTS = 128,
	SHM_INLINE = 32,
	SHM_BULK = 256 * 1024,
};

enum shm_op {
	SHM_SEND = 1,
	SHM_WRITE,
	SHM_READ, /* the receiver of this and the next two puts its answer in the payload */
	SHM_FETCH_ADD,
	SHM_COMPARE_SWAP,
};

enum shm_slot_flag {
	SHM_SOLICITED = 0x1,
	SHM_IMMEDIATE = 0x2,
	SHM_INVALIDATE = 0x4,
	SHM_PULL =
		0x8, /* the payload is triplets that say where the sender has the whole message */
};

/* A request takes as many slots in a row as its length needs. */
struct shm_slot {
	_Atomic uint32_t lap; /* shm_lap() until the slot is filled, and then SHM_SLOTS more */
	uint8_t op;
	uint8_t flags;
	uint32_t size;	 /* of this slot's payload */
	uint32_t length; /* of the whole request */
	uint64_t address;
	uint32_t key;
	uint32_t immediate;
	union {
		uint8_t bytes[SHM_INLINE];
		uint64_t operands[2];
		uint32_t offset; /* in the bulk area, of a payload that is larger */
	} payload;
};

static_assert(sizeof(struct shm_slot) == 64, "a small message is one cache line");

static inline uint32_t shm_lap(uint32_t count)
{
	return count & ~(uint32_t)(SHM_SLOTS - 1);
}

/* Why the receiver has stopped at the slot after those that it acknowledges. */
enum shm_refusal {
	SHM_REFUSED_NOTHING,
	SHM_REFUSED_RECEIVE,
	SHM_REFUSED_ACCESS,
	SHM_REFUSED_PULL, /* it goes on once the sender has rewound to that slot */
};

enum shm_heat {
	SHM_COLD = 0x434f4c44,
	SHM_HOT = 0x484f5421, /* each poll looks at this port, so its bit need not be set */
};

/* What one end of a lane asks of the other, which reads it whenever it has news. */
struct shm_wishes {
	_Atomic uint32_t heat;
	_Atomic uint32_t needy;
};

enum shm_closure {
	SHM_OPEN,
	SHM_CLOSED,
	SHM_BROKEN
};

struct shm_lane {
	/* The receiver writes these. */
	alignas(SHM_LINE) _Atomic uint64_t ack; /* slots consumed, and enum shm_refusal << 32 */
	alignas(SHM_LINE) struct shm_wishes receiver;
	_Atomic uint32_t pulls; /* it can read the sender's memory */

	/* The sender writes these. */
	alignas(SHM_LINE) struct shm_wishes sender;
	_Atomic uint32_t rewound;
	_Atomic uint32_t closure; /* once it is closed, keep out of its memory */
	alignas(SHM_LINE) _Atomic uint32_t
		busy; /* the region that it is accessing directly, or 0 */

	alignas(SHM_LINE) struct shm_slot slots[SHM_SLOTS];
};

enum shm_role {
	SHM_ACTIVE,
	SHM_PASSIVE,
	SHM_ROLES
};

/* By the role of the sender. */
struct shm_segment {
	struct shm_lane lanes[SHM_ROLES];
	/* Not alignas(), which would claim more for the mapping than mmap() gives. */
	uint8_t rest_of_page[SHM_PAGE - SHM_ROLES * sizeof(struct shm_lane)];
	uint8_t bulk[SHM_ROLES][SHM_BULK];
};

#endif
