/* SPDX-License-Identifier: BSD-2-Clause */
/* All that two processes share: the messages on their socket, and the layout of their memory. */
#ifndef SHM_WIRE_H
#define SHM_WIRE_H

#include <stdalign.h>
#include <sys/uio.h>

#include "dapl/backend/cm.h"

/*
 * Whatever a peer can write is untrusted: copy it, then check it. Any change to this file needs a
 * new SHM_VERSION.
 */
enum {
	SHM_MAGIC = 0x4c504144,
	SHM_VERSION = 4,
	SHM_LINE = 128,	  /* processors fetch cache lines in pairs */
	SHM_PAGE = 65536, /* the largest that Linux uses */
};

/* The abstract name of a listener's SOCK_SEQPACKET socket. */
#define SHM_SOCKET_NAME "dapl-ng.%u"

/*
 * Descriptors in flight count against the `ulimit -n` of every process of the user. So a client
 * sends its request only when the server has shown that it is reading.
 */
enum shm_message_type {
	SHM_REQUEST = 1, /* with all of enum shm_file */
	SHM_ACCEPT,	 /* with the files before SHM_FILE_RINGS */
	SHM_REJECT,
	SHM_READY,
	SHM_WAKE,
	SHM_CLOSING, /* the sender's requests are done. End of file follows the answer */
	SHM_REQUEST_TO_SEND,
	SHM_CLEAR_TO_SEND,
	SHM_MESSAGE_TYPES
};

/* Each is a memfd that is sealed against shrinking. */
enum shm_file {
	SHM_FILE_KEYS,
	SHM_FILE_DOORBELLS,
	SHM_FILE_RINGS,
	SHM_FILES
};

/* What a request or an accept tells of its sender's QP. */
struct shm_qp_address {
	uint64_t probe_address; /* of a word in the sender's memory, or 0 to forbid direct access */
	uint64_t probe_value;
	uint32_t thread; /* the id of its event thread */
	uint32_t domain; /* what a key must match, along with qp_number */
	uint32_t qp_number;
	uint32_t doorbell[DAPL_DIRECTIONS];
	uint32_t bit[DAPL_DIRECTIONS];
};

/* From SHM_READY on, a message ends after its type. */
struct shm_message {
	uint32_t magic;
	uint16_t version;
	uint16_t type;

	struct shm_qp_address qp;
	uint16_t port;
	uint16_t private_size;
	uint8_t private_data[DAPL_MAX_PRIVATE_DATA];
};

#define SHM_SHORT_MESSAGE offsetof(struct shm_message, qp)

/* Keys: what an adapter lets its peers reach. They can only read this file. */

enum {
	SHM_KEY_BITS = 18, /* the low bits of a key index the table, and the others count reuses */
	SHM_KEYS = 1 << SHM_KEY_BITS,
};

/* A reader without a lock loads the key again after the rest. */
struct shm_key {
	_Atomic uint32_t key; /* 0 while it is not in force */
	_Atomic uint32_t rights;
	_Atomic uint32_t domain;
	_Atomic uint32_t qp_number; /* of the only QP that may use it, or 0 */
	_Atomic uint64_t start;
	_Atomic uint64_t length;
};

struct shm_keys {
	struct shm_key table[SHM_KEYS];
};

/* Doorbells: one for each CQ, by which any number of peers say which queues have news. */

enum {
	SHM_DOORBELLS = 4096,
	SHM_DOORBELL_WORDS = 64,
	SHM_DOORBELL_BITS = SHM_DOORBELL_WORDS * 64,
};

/*
 * Whom to wake. Only the owner writes it, and counts each write, so a peer wakes once for each. The
 * count must never come round to a value that an idle peer remembers.
 */
#define SHM_ARMED_WAITER 0x1U	 /* a thread that sleeps on the futex */
#define SHM_ARMED_ALWAYS 0x2U	 /* the event thread */
#define SHM_ARMED_IF_URGENT 0x4U /* the event thread, for a queue that cannot wait for a poll */
#define SHM_ARMED_ANY (SHM_ARMED_WAITER | SHM_ARMED_ALWAYS | SHM_ARMED_IF_URGENT)
#define SHM_ARMED_STEP 0x8U
#define SHM_ARMED_CANARY (UINT64_C(0x5a) << 56)
#define SHM_ARMED_CANARY_MASK (UINT64_C(0xff) << 56)

struct shm_doorbell {
	alignas(SHM_LINE) _Atomic uint64_t armed;
	atomic_uint futex;
	alignas(SHM_LINE) _Atomic uint64_t summary; /* a bit for each word that may not be 0 */
	_Atomic uint64_t words[SHM_DOORBELL_WORDS];
	_Atomic uint32_t empty_polls; /* of the consumer's; only ever a hint */
};

/* What all the peers of an adapter write. The two tables spare a free from visiting every QP. */
struct shm_doorbells {
	struct shm_doorbell doorbell[SHM_DOORBELLS];
	_Atomic uint64_t rung[SHM_DOORBELLS / 64]; /* a bit for each doorbell that may have news */
	/* By the index of their key, the direct copies under way. A peer's death leaves its own. */
	_Atomic uint32_t copies[SHM_KEYS];
};

/* Rings: a file for each connection, with a ring for each end's requests. */

enum {
	SHM_SLOTS = 128,
	SHM_INLINE = 96,
	SHM_BULK = 256 * 1024,
};

enum shm_op {
	SHM_SEND = 1,
	SHM_WRITE,
	SHM_READ, /* the receiver of a read or an atomic puts its answer in the payload */
	SHM_FETCH_ADD,
	SHM_COMPARE_SWAP,
};

enum shm_slot_flag {
	SHM_SOLICITED = 0x1,
	SHM_IMMEDIATE = 0x2,
	SHM_INVALIDATE = 0x4,
	SHM_PULL = 0x8, /* the payload is the sender's segments, from which the receiver copies */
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

static_assert(sizeof(struct shm_slot) == SHM_LINE, "a small message is one pair of cache lines");

/* A count of slots, rounded down to whole turns of the ring. */
static inline uint32_t shm_lap(uint32_t count)
{
	return count & ~(uint32_t)(SHM_SLOTS - 1);
}

/* Why the receiver has stopped at the slot after those that it acknowledges. */
enum shm_nak {
	SHM_NAK_NONE,
	SHM_NAK_RECEIVE,
	SHM_NAK_ACCESS,
	SHM_NAK_PULL, /* the receiver goes on once the sender has rewound to that slot */
};

enum shm_polling {
	SHM_NOT_POLLED = 0x434f4c44,
	SHM_POLLED = 0x484f5421, /* each poll looks at this queue, so its bit need not be set */
};

/* How one end of a ring wants to hear of news. The other end reads this whenever it has some. */
struct shm_notify_flags {
	_Atomic uint32_t polling;
	_Atomic uint32_t urgent; /* the news must be acted on whether or not the consumer polls */
};

enum shm_ring_state {
	SHM_OPEN,
	SHM_CLOSED,
	SHM_BROKEN
};

/* The receiver offers a share, and may withdraw it until the sender has taken it. */
enum shm_share_state {
	SHM_SHARE_NONE,
	SHM_SHARE_OFFERED,
	SHM_SHARE_TAKEN,
	SHM_SHARE_PUSHED,
	SHM_SHARE_RETURNED, /* the sender could not copy it */
};

/* A part of a pull that the sender may push instead, so that both ends copy at once. */
struct shm_share {
	_Atomic uint32_t state;
	_Atomic uint32_t slot;	   /* counted as an ack is */
	_Atomic uint32_t position; /* in the request */
	_Atomic uint32_t size;
	_Atomic uint64_t address; /* where it goes, under the receiver's @key */
	_Atomic uint32_t key;
};

struct shm_ring {
	/* The receiver writes these. */
	alignas(SHM_LINE) _Atomic uint64_t ack; /* slots consumed, and enum shm_nak << 32 */
	alignas(SHM_LINE) struct shm_notify_flags receiver;
	_Atomic uint32_t can_pull;
	_Atomic uint32_t late; /* how often slots were left waiting by a consumer that had polled */

	/* The sender writes these. */
	alignas(SHM_LINE) struct shm_notify_flags sender;
	_Atomic uint32_t rewound;
	_Atomic uint32_t state; /* once it is not open, keep out of the sender's memory */

	/* Both write these. */
	alignas(SHM_LINE) struct shm_share share;
	_Atomic uint32_t disarm; /* with SHM_WAKE: the consumer polls, so leave the ring to it */

	alignas(SHM_LINE) struct shm_slot slots[SHM_SLOTS];
};

/*
 * A direct copy that is under way. The copier passes @remote to the kernel from here, so that the
 * owner of the memory can cancel a call that has not begun by zeroing it.
 */
struct shm_copy {
	alignas(SHM_LINE) atomic_uint key; /* 0 between copies */
	_Atomic uint32_t awaited;	   /* the owner sleeps on @key as a futex */
	union {
		struct iovec remote;
		_Atomic uint64_t words[2];
	};
};

enum shm_role {
	SHM_ACTIVE,
	SHM_PASSIVE,
	SHM_ROLES
};

/* Each array is by the role of the end that sends or copies. */
struct shm_rings {
	union {
		struct {
			struct shm_ring ring[SHM_ROLES];
			struct shm_copy copy[SHM_ROLES][DAPL_DIRECTIONS];
		};
		/* Not alignas(), which would claim more for the mapping than mmap() gives. */
		uint8_t first_page[SHM_PAGE];
	};
	uint8_t bulk[SHM_ROLES][SHM_BULK];
};

#endif
