// SPDX-License-Identifier: BSD-2-Clause
/* The IA's table of registered regions: adding, removing and growing. */
#include <stdlib.h>

#include "dapl/region.h"

enum {
	FIRST_BITS = 8,
	GROWTH_BITS = 2
};

static const struct dapl_region no_region;
const struct dapl_shortcut dapl_no_shortcut = { .region = &no_region };

static size_t bucket_count(const struct dapl_region_table *table)
{
	return (size_t)1 << (32 - table->shift);
}

static struct dapl_region_table *table_new(uint32_t bits)
{
	struct dapl_region_table *table =
		calloc(1, sizeof(*table) + (sizeof(table->buckets[0]) << bits));

	if (table)
		table->shift = 32 - bits;
	return table;
}

bool dapl_regions_init(struct dapl_regions *regions)
{
	dapl_store(&regions->table, table_new(FIRST_BITS));
	return dapl_load(&regions->table);
}

void dapl_regions_fini(struct dapl_regions *regions)
{
	for (struct dapl_region_table *table = dapl_load(&regions->table), *older; table;
	     table = older) {
		older = table->older;
		free(table);
	}
}

static void insert(struct dapl_region_table *table, struct dapl_region *region)
{
	_Atomic(struct dapl_region *) *bucket = dapl_region_bucket(table, dapl_load(&region->key));

	dapl_store_release(&region->next, dapl_load(bucket));
	dapl_store_release(bucket, region);
}

bool dapl_regions_reserve(struct dapl_regions *regions)
{
	struct dapl_region_table *old = dapl_load(&regions->table);
	struct dapl_region_table *table;

	if (2 * (size_t)regions->count < bucket_count(old))
		return true;
	table = table_new(32 - old->shift + GROWTH_BITS);
	if (!table)
		return false;
	table->older = old;
	for (size_t i = 0; i < bucket_count(old); i++) {
		struct dapl_region *region;

		while ((region = dapl_load(&old->buckets[i]))) {
			dapl_store_release(&old->buckets[i], dapl_load(&region->next));
			insert(table, region);
		}
	}
	dapl_store_release(&regions->table, table);
	return true;
}

void dapl_region_add(struct dapl_regions *regions, struct dapl_region *region, DAT_LMR_CONTEXT key)
{
	/* A region's memory may serve any IA next. The serial number is odd, and so never 0. */
	static atomic_uint serial = 1;

	dapl_store(&region->stamp, (uint64_t)atomic_fetch_add(&serial, 2) << 32 | key);
	dapl_store_release(&region->key, key);
	insert(dapl_load(&regions->table), region);
	regions->count++;
}

void dapl_region_remove(struct dapl_regions *regions, struct dapl_region *region)
{
	_Atomic(struct dapl_region *) *link =
		dapl_region_bucket(dapl_load(&regions->table), dapl_load(&region->key));

	while (dapl_load(link) != region)
		link = &dapl_load(link)->next;
	dapl_store_release(link, dapl_load(&region->next));
	dapl_store(&region->stamp, 0);
	regions->count--;
}
