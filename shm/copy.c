// SPDX-License-Identifier: BSD-2-Clause
/* Copies to and from the consumer's segments, in the order that a watcher may rely on. */
#include <sys/param.h>

#include "shm/copy.h"

#define STORE(type, to, from)                                             \
	do {                                                              \
		type value;                                               \
		memcpy(&value, from, sizeof(value));                      \
		dapl_store_release((_Atomic(type) *)(void *)(to), value); \
	} while (0)

/* memcpy() stores in any order, and some bytes twice. So the tail goes up in aligned steps. */
void shm_place_slow(uint8_t *to, const uint8_t *from, size_t size)
{
	size_t done = size > SHM_TAIL ? size - SHM_TAIL : 0;

	memcpy(to, from, done);
	while (done < size) {
		const uintptr_t address = (uintptr_t)(to + done);

		if (address % sizeof(uint64_t) == 0 && size - done >= sizeof(uint64_t)) {
			STORE(uint64_t, to + done, from + done);
			done += sizeof(uint64_t);
		} else if (address % sizeof(uint32_t) == 0 && size - done >= sizeof(uint32_t)) {
			STORE(uint32_t, to + done, from + done);
			done += sizeof(uint32_t);
		} else {
			STORE(uint8_t, to + done, from + done);
			done++;
		}
	}
}

/* The next run of at most @size bytes. */
static DAT_LMR_TRIPLET next_run(const DAT_LMR_TRIPLET **iov, uint32_t *position, uint32_t size)
{
	DAT_LMR_TRIPLET run;

	*iov = shm_segment_at(*iov, position);
	run = **iov;
	run.virtual_address += *position;
	run.segment_length = MIN(run.segment_length - *position, size);
	*position += run.segment_length;
	return run;
}

void shm_scatter(const DAT_LMR_TRIPLET *iov, uint32_t position, const uint8_t *from, uint32_t size)
{
	while (size) {
		const DAT_LMR_TRIPLET run = next_run(&iov, &position, size);

		shm_place(run.virtual_address, from, run.segment_length);
		from += run.segment_length;
		size -= run.segment_length;
	}
}

void shm_gather(uint8_t *to, const DAT_LMR_TRIPLET *iov, uint32_t position, uint32_t size)
{
	while (size) {
		const DAT_LMR_TRIPLET run = next_run(&iov, &position, size);

		memcpy(to, (const void *)(uintptr_t)run.virtual_address, run.segment_length);
		to += run.segment_length;
		size -= run.segment_length;
	}
}
