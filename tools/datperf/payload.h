/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What is sent, and how it is checked. A payload is a pattern that depends on a seed, and may end
 * in a stamp: the message's number. Stamps are cheap enough for a timed loop; patterns are not.
 */
#ifndef DATPERF_PAYLOAD_H
#define DATPERF_PAYLOAD_H

#include <endian.h>
#include <stdint.h>
#include <string.h>

enum {
	NO_STAMP = 0
};

void payload_fill(uint8_t *bytes, uint32_t size, uint64_t seed);
/* Fills with bytes that all differ from the pattern's. */
void payload_spoil(uint8_t *bytes, uint32_t size, uint64_t seed);
/* Fatal unless every byte is right. */
void payload_check(const uint8_t *bytes, uint32_t size, uint64_t seed, uint64_t stamp);
void payload_wrong_stamp(uint32_t size, uint64_t number) __attribute__((noreturn, cold));

/* The last byte is the number's lowest. It is the whole stamp of a payload under 8 bytes. */
static inline void payload_stamp(uint8_t *bytes, uint32_t size, uint64_t number)
{
	const uint64_t stamp = htobe64(number);

	if (size >= sizeof(stamp))
		memcpy(bytes + size - sizeof(stamp), &stamp, sizeof(stamp));
	else
		bytes[size - 1] = (uint8_t)number;
}

static inline void payload_check_stamp(const uint8_t *bytes, uint32_t size, uint64_t number)
{
	const uint64_t stamp = htobe64(number);

	if (size >= sizeof(stamp) ? memcmp(bytes + size - sizeof(stamp), &stamp, sizeof(stamp)) :
				    bytes[size - 1] != (uint8_t)number)
		payload_wrong_stamp(size, number);
}

#endif
