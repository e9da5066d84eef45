/* SPDX-License-Identifier: BSD-2-Clause */
/* The IA's registered regions by local key, which a post searches without a lock. */
#ifndef DAPL_REGION_H
#define DAPL_REGION_H

#include <sys/param.h>

#include "dapl/backend/base.h"

struct dapl_pz;

/*
 * Writers hold the control lock. A reader without it may step onto a region that has just been
 * freed or moved, and lose its way: so regions live in pooled memory, and a miss is looked up
 * again.
 */
struct dapl_region {
	_Atomic(struct dapl_region *) next;
	_Atomic DAT_LMR_CONTEXT key;
	DAT_MEM_PRIV_FLAGS rights;
	_Atomic uint64_t stamp; /* the key, below a serial number; 0 once the region is removed */
	const struct dapl_pz *pz;
	DAT_VADDR start;
	DAT_VLEN length;
};

struct dapl_region_table {
	uint32_t shift;			 /* 32, less the log of the number of buckets */
	struct dapl_region_table *older; /* kept until the close, since a post may be reading it */
	_Atomic(struct dapl_region *) buckets[];
};

/* A hash table that grows, so that its chains stay short. */
struct dapl_regions {
	_Atomic(struct dapl_region_table *) table;
	uint32_t count;
};

/* With the control lock. */
bool dapl_regions_init(struct dapl_regions *regions);
void dapl_regions_fini(struct dapl_regions *regions);
/* Make room for one more. False if memory has run out. */
bool dapl_regions_reserve(struct dapl_regions *regions);
void dapl_region_add(struct dapl_regions *regions, struct dapl_region *region, DAT_LMR_CONTEXT key);
void dapl_region_remove(struct dapl_regions *regions, struct dapl_region *region);

/* Devices differ in which bits of a key vary, so all of them are mixed in. */
static DAPL_INLINE _Atomic(struct dapl_region *) *
dapl_region_bucket(struct dapl_region_table *table, DAT_LMR_CONTEXT key)
{
	return &table->buckets[(key * 0x9e3779b1U) >> table->shift];
}

static DAPL_INLINE struct dapl_region *dapl_region_find(struct dapl_regions *regions,
							DAT_LMR_CONTEXT key)
{
	struct dapl_region *region =
		dapl_load_acquire(dapl_region_bucket(dapl_load_acquire(&regions->table), key));

	while (likely(region) && unlikely(dapl_load_acquire(&region->key) != key))
		region = dapl_load_acquire(&region->next);
	return region;
}

/* May work in @pz use @segment with @rights? Registered memory can always be read locally. */
static DAPL_INLINE DAT_RETURN dapl_region_allows(const struct dapl_region *region,
						 const DAT_LMR_TRIPLET *segment,
						 const struct dapl_pz *pz,
						 DAT_MEM_PRIV_FLAGS rights)
{
	if (unlikely(!region))
		return DAPL_BAD_ARG(3);
	if (unlikely(region->pz != pz))
		return DAPL_ERROR(DAT_PROTECTION_VIOLATION,
				  rights ? DAT_PROTECTION_WRITE : DAT_PROTECTION_READ);
	if (unlikely((region->rights & rights) != rights))
		return DAPL_ERROR(DAT_PRIVILEGES_VIOLATION, DAT_PRIVILEGES_WRITE);
	if (unlikely(!dapl_range_holds(region->start, region->length, segment->virtual_address,
				       segment->segment_length)))
		return DAPL_BAD_ARG(3);
	return DAT_SUCCESS;
}

/*
 * Part of a region that has allowed some kind of work, and will again for as long as its stamp
 * stays. The part is no longer than that work may be.
 */
struct dapl_shortcut {
	const struct dapl_region *region;
	uint64_t serial; /* the stamp without the key */
	DAT_VADDR start;
	DAT_VLEN length;
};

/* It covers nothing. */
extern const struct dapl_shortcut dapl_no_shortcut;

/* An empty segment is not covered: its last byte comes out 4 GiB away. */
static DAPL_INLINE bool dapl_shortcut_covers(const struct dapl_shortcut *shortcut,
					     const DAT_LMR_TRIPLET *segment, uint32_t length)
{
	uint64_t last;

	return likely(dapl_load(&shortcut->region->stamp) ==
		      (shortcut->serial | segment->lmr_context)) &&
	       likely(!__builtin_add_overflow(segment->virtual_address - shortcut->start,
					      (uint64_t)(length - 1), &last)) &&
	       likely(last < shortcut->length);
}

/* Aim @shortcut at @segment. False if the segment is empty, or its region does not allow it. */
static DAPL_INLINE bool dapl_shortcut_aim(struct dapl_shortcut *shortcut,
					  struct dapl_regions *regions,
					  const DAT_LMR_TRIPLET *segment, const struct dapl_pz *pz,
					  DAT_MEM_PRIV_FLAGS rights, uint32_t max_length)
{
	const struct dapl_region *region = dapl_region_find(regions, segment->lmr_context);
	uint64_t offset;

	if (unlikely(!segment->segment_length) || dapl_region_allows(region, segment, pz, rights))
		return false;
	offset = region->length > max_length ? segment->virtual_address - region->start : 0;
	shortcut->region = region;
	shortcut->serial = (dapl_load(&region->stamp) >> 32 | 1) << 32;
	shortcut->start = region->start + offset;
	shortcut->length = MIN(region->length - offset, max_length);
	return true;
}

#endif
