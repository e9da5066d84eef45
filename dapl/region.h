/* SPDX-License-Identifier: BSD-2-Clause */
/* The IA's registered regions by local key, which a post searches without a lock. */
#ifndef DAPL_REGION_H
#define DAPL_REGION_H

#include "dapl/base.h"

enum {
	DAPL_REGION_BITS = 11
};

struct dapl_pz;

/*
 * Writers hold the control lock. A reader without it may step onto a region that has just been
 * freed, and lose its way: so regions live in pooled memory, and a miss is looked up again.
 */
struct dapl_region {
	_Atomic(struct dapl_region *) next;
	_Atomic DAT_LMR_CONTEXT key;
	DAT_MEM_PRIV_FLAGS rights;
	const struct dapl_pz *pz;
	DAT_VADDR start;
	DAT_VLEN length;
};

struct dapl_regions {
	_Atomic(struct dapl_region *) buckets[1 << DAPL_REGION_BITS];
};

/* Devices differ in which bits of a key vary, so all of them are mixed in. */
static DAPL_INLINE _Atomic(struct dapl_region *) *dapl_region_bucket(struct dapl_regions *regions,
								     DAT_LMR_CONTEXT key)
{
	return &regions->buckets[(key * 0x9e3779b1U) >> (32 - DAPL_REGION_BITS)];
}

static DAPL_INLINE struct dapl_region *dapl_region_find(struct dapl_regions *regions,
							DAT_LMR_CONTEXT key)
{
	struct dapl_region *region = dapl_load_acquire(dapl_region_bucket(regions, key));

	while (likely(region) && unlikely(dapl_load_acquire(&region->key) != key))
		region = dapl_load_acquire(&region->next);
	return region;
}

static DAPL_INLINE bool dapl_range_holds(uint64_t start, uint64_t size, uint64_t address,
					 uint32_t length)
{
	const uint64_t offset = address - start;

	return offset <= size && offset + length <= size;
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

static inline void dapl_region_add(struct dapl_regions *regions, struct dapl_region *region,
				   DAT_LMR_CONTEXT key)
{
	_Atomic(struct dapl_region *) *bucket = dapl_region_bucket(regions, key);

	dapl_store_release(&region->next, dapl_load(bucket));
	dapl_store_release(&region->key, key);
	dapl_store_release(bucket, region);
}

static inline void dapl_region_remove(struct dapl_regions *regions, struct dapl_region *region)
{
	_Atomic(struct dapl_region *) *link = dapl_region_bucket(regions, dapl_load(&region->key));

	while (dapl_load(link) != region)
		link = &dapl_load(link)->next;
	dapl_store_release(link, dapl_load(&region->next));
}

#endif
