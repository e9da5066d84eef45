// SPDX-License-Identifier: BSD-2-Clause
/* Fills and checks whole payloads. */
#include <inttypes.h>

#include "tools/common/report.h"
#include "tools/datperf/payload.h"

/* The word at an offset, as it lies in memory. The mixing keeps it from repeating. */
static uint64_t pattern(uint64_t seed, uint32_t offset)
{
	const uint64_t word = ((seed << 32) + offset + 1) * UINT64_C(0x9e3779b97f4a7c15);

	return htole64(word ^ word >> 32);
}

static void fill(uint8_t *bytes, uint32_t size, uint64_t seed, uint64_t flip)
{
	uint32_t offset;
	uint64_t word;

	for (offset = 0; size - offset >= sizeof(word); offset += sizeof(word)) {
		word = pattern(seed, offset) ^ flip;
		memcpy(bytes + offset, &word, sizeof(word));
	}
	word = pattern(seed, offset) ^ flip;
	memcpy(bytes + offset, &word, size - offset);
}

void payload_fill(uint8_t *bytes, uint32_t size, uint64_t seed)
{
	fill(bytes, size, seed, 0);
}

void payload_spoil(uint8_t *bytes, uint32_t size, uint64_t seed)
{
	fill(bytes, size, seed, UINT64_MAX);
}

void payload_check(const uint8_t *bytes, uint32_t size, uint64_t seed, uint64_t stamp)
{
	uint32_t end = size;

	if (stamp != NO_STAMP) {
		payload_check_stamp(bytes, size, stamp);
		end -= size >= sizeof(stamp) ? sizeof(stamp) : 1;
	}
	for (uint32_t offset = 0; offset < end; offset += sizeof(uint64_t)) {
		const uint64_t word = pattern(seed, offset);
		const uint8_t *wanted = (const uint8_t *)&word;

		if (end - offset >= sizeof(word) && !memcmp(bytes + offset, &word, sizeof(word)))
			continue;
		for (uint32_t i = 0; i < sizeof(word) && offset + i < end; i++)
			if (bytes[offset + i] != wanted[i])
				fatal("wrong payload: byte %u of %u is 0x%02x, not 0x%02x",
				      offset + i, size, bytes[offset + i], wanted[i]);
	}
}

void payload_wrong_stamp(uint32_t size, uint64_t number)
{
	fatal("wrong payload: transfer %" PRIu64 " of %u bytes has the wrong stamp", number, size);
}
