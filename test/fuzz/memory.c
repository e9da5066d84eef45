// SPDX-License-Identifier: BSD-2-Clause
/* Registered memory with guards around it. */
#include <sanitizer/asan_interface.h>
#include <string.h>
#include <sys/param.h>

#include "memory.h"

enum {
	GUARD = 0xa5,
	GAP = 64,
	ARENA_SIZE = 256 * 1024
};

#define LOCAL (DAT_MEM_PRIV_LOCAL_READ_FLAG | DAT_MEM_PRIV_LOCAL_WRITE_FLAG)
#define EVERY (DAT_MEM_PRIV_ALL_FLAG | DAT_IB_MEM_PRIV_REMOTE_ATOMIC)

struct region regions[REGIONS] = {
	[REGION_OPEN] = { .size = 20000, .rights = EVERY },
	[REGION_READABLE] = { .size = 80000, .rights = LOCAL | DAT_MEM_PRIV_REMOTE_READ_FLAG },
	[REGION_REVOCABLE] = { .size = 256, .rights = EVERY },
	[REGION_FOREIGN] = { .size = 256, .rights = EVERY },
	[REGION_LANDING] = { .size = 160000, .rights = LOCAL },
};

static alignas(GAP) uint8_t arena[ARENA_SIZE];
static DAT_PZ_HANDLE foreign_pz;
static uint32_t lent;

static void forbid(uint8_t *bytes, size_t size)
{
	memset(bytes, GUARD, size);
	__asan_poison_memory_region(bytes, size);
}

/* Not memcmp(), whose arguments libFuzzer would study. */
__attribute__((no_sanitize("address", "undefined", "coverage"))) static bool
is_guard(const uint8_t *bytes, size_t size)
{
	uint64_t differences = 0;

	for (const uint64_t *word = (const void *)bytes; size; size -= sizeof(*word))
		differences |= *word++ ^ UINT64_MAX / 0xff * GUARD;
	return !differences;
}

void memory_open(void)
{
	uint8_t *next = arena + GAP;

	OK(dat_pz_create(consumer.ia, &foreign_pz));
	memset(arena, GUARD, sizeof(arena));
	for (int i = 0; i < REGIONS; i++) {
		regions[i].bytes = next;
		next += regions[i].size + GAP;
	}
	REQUIRE(next <= arena + sizeof(arena));
}

void memory_begin(void)
{
	__asan_poison_memory_region(arena, sizeof(arena));
	for (int i = 0; i < REGIONS; i++) {
		struct region *region = &regions[i];

		if (i < REGION_FOREIGN)
			__asan_unpoison_memory_region(region->bytes, region->size);
		if (!region->lmr)
			OK(dat_lmr_create(consumer.ia, DAT_MEM_TYPE_VIRTUAL,
					  (DAT_REGION_DESCRIPTION){ .for_va = region->bytes },
					  region->size,
					  i == REGION_FOREIGN ? foreign_pz : consumer.pz,
					  region->rights, DAT_VA_TYPE_VA, &region->lmr,
					  &region->lmr_context, &region->rmr_context, NULL, NULL));
	}
	lent = 0;
}

void memory_revoke(enum region_name name)
{
	struct region *region = &regions[name];

	if (!region->lmr)
		return;
	OK(dat_lmr_free(region->lmr));
	region->lmr = DAT_HANDLE_NULL;
	if (name == REGION_REVOCABLE)
		memset(region->bytes, GUARD, region->size);
	__asan_poison_memory_region(region->bytes, region->size);
}

DAT_LMR_TRIPLET memory_lend(uint32_t size, unsigned int misalignment)
{
	const struct region *region = &regions[REGION_LANDING];
	const uint32_t start = roundup(lent, 8) + 16 + misalignment;

	if (start + size > region->size)
		return (DAT_LMR_TRIPLET){ 0 };
	lent = start + size;
	__asan_unpoison_memory_region(region->bytes + start, size);
	return (DAT_LMR_TRIPLET){ (uintptr_t)region->bytes + start, size, region->lmr_context };
}

void memory_take_back(DAT_LMR_TRIPLET segment)
{
	uint8_t *bytes = (uint8_t *)(uintptr_t)segment.virtual_address;

	if (!segment.segment_length)
		return;
	__asan_unpoison_memory_region(bytes, segment.segment_length);
	forbid(bytes, segment.segment_length);
}

bool memory_end(void)
{
	const struct region *open = &regions[REGION_OPEN];
	const bool written = !is_guard(open->bytes, open->size);

	forbid(open->bytes, open->size);
	if (regions[REGION_REVOCABLE].lmr)
		forbid(regions[REGION_REVOCABLE].bytes, regions[REGION_REVOCABLE].size);
	REQUIRE(is_guard(arena, sizeof(arena)));
	return written;
}
