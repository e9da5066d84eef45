/* SPDX-License-Identifier: BSD-2-Clause */
/* Copies to and from the consumer's segments, in the order that a watcher may rely on. */
#ifndef SHM_COPY_H
#define SHM_COPY_H

#include <string.h>

#include "dapl/backend/base.h"

/* Programs spin on a flag in the last bytes of a message, and then clear it. */
enum {
	SHM_TAIL = 8
};

enum {
	SHM_CACHE_LINE = 64
};

/* As memcpy(), with no call for the sizes that are most common in a slot. */
static DAPL_INLINE void shm_copy_short(uint8_t *to, const uint8_t *from, size_t size)
{
	if (size - 8 <= 8) {
		memcpy(to, from, 8);
		memcpy(to + size - 8, from + size - 8, 8);
	} else if (size - 16 <= 16) {
		memcpy(to, from, 16);
		memcpy(to + size - 16, from + size - 16, 16);
	} else if (size - 32 <= 32) {
		memcpy(to, from, 32);
		memcpy(to + size - 32, from + size - 32, 32);
	} else if (size - 64 <= 32) {
		memcpy(to, from, 64);
		memcpy(to + size - 32, from + size - 32, 32);
	} else if (size) {
		memcpy(to, from, size);
	}
}

void shm_place_slow(uint8_t *to, const uint8_t *from, size_t size);

/* As memcpy(), but the tail lands last, and once. */
static DAPL_INLINE void shm_place(uint64_t address, const uint8_t *from, size_t size)
{
	uint8_t *to = (uint8_t *)(uintptr_t)address;
	uint64_t word;
	const size_t body = size - sizeof(word);

	if (size < sizeof(word) || (address + size) % sizeof(word)) {
		shm_place_slow(to, from, size);
		return;
	}
	if (body)
		shm_copy_short(to, from, body);
	memcpy(&word, from + body, sizeof(word));
	dapl_store_release((_Atomic uint64_t *)(void *)(to + body), word);
}

/* The segment that holds byte @position of the segments, which becomes the offset in it. */
static inline const DAT_LMR_TRIPLET *shm_segment_at(const DAT_LMR_TRIPLET *iov, uint32_t *position)
{
	while (*position >= iov->segment_length)
		*position -= iov++->segment_length;
	return iov;
}

/* These start at @position in the segments, which must hold @size bytes from there. */
void shm_scatter(const DAT_LMR_TRIPLET *iov, uint32_t position, const uint8_t *from, uint32_t size);
void shm_gather(uint8_t *to, const DAT_LMR_TRIPLET *iov, uint32_t position, uint32_t size);

static inline uint64_t shm_iov_length(const DAT_LMR_TRIPLET *iov, uint32_t segments)
{
	uint64_t length = 0;

	for (uint32_t i = 0; i < segments; i++)
		length += iov[i].segment_length;
	return length;
}

#endif
