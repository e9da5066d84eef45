// SPDX-License-Identifier: BSD-2-Clause
/* The table of open IAs, which maps consumers' small integers to providers' pointers. */
#include <stdlib.h>

#include "internal.h"

#define BUCKETS 256

/* Under the lock. */
static struct dat_ia *buckets[BUCKETS];
static uintptr_t last_number;

static struct dat_ia **bucket(uintptr_t number)
{
	return &buckets[number % BUCKETS];
}

static struct dat_ia *find_number(uintptr_t number)
{
	struct dat_ia *ia = *bucket(number);

	while (ia && ia->number != number)
		ia = ia->next;
	return ia;
}

static struct dat_ia *find_object(DAT_IA_HANDLE object, enum dat_ia_kind kind)
{
	struct dat_ia *found = NULL;

	for (size_t i = 0; i < BUCKETS; i++) {
		for (struct dat_ia *ia = buckets[i]; ia; ia = ia->next) {
			if (ia->object != object || !ia->number != (kind == DAT_IA_QUERY_ONLY))
				continue;
			/* The memory of an IA that is closing may already hold a new one. */
			if (!ia->closing)
				return ia;
			found = ia;
		}
	}
	return found;
}

/* Never follows the handle, so any value is safe. */
static struct dat_ia *find(DAT_IA_HANDLE handle, enum dat_ia_kind kind)
{
	struct dat_ia *ia;

	if (!dat_is_small(handle))
		return find_object(handle, kind);
	if (!handle || kind != DAT_IA_FULL)
		return NULL;
	ia = find_number((uintptr_t)handle);
	return ia && ia->object ? ia : NULL;
}

/* Goes round all the numbers, so that a closed IA's stays invalid for as long as it can. */
static uintptr_t next_number(void)
{
	for (int tries = 1; tries < DAT_HANDLE_LIMIT; tries++) {
		last_number = last_number % (DAT_HANDLE_LIMIT - 1) + 1;
		if (!find_number(last_number))
			return last_number;
	}
	return 0;
}

struct dat_ia *dat_ia_reserve(enum dat_ia_kind kind)
{
	struct dat_ia *ia = calloc(1, sizeof(*ia));
	int cancel;

	if (!ia)
		return NULL;
	cancel = dat_lock();
	if (kind == DAT_IA_FULL)
		ia->number = next_number();
	if (ia->number || kind != DAT_IA_FULL) {
		ia->next = *bucket(ia->number);
		*bucket(ia->number) = ia;
	} else {
		free(ia);
		ia = NULL;
	}
	dat_unlock(cancel);
	return ia;
}

DAT_IA_HANDLE dat_ia_publish(struct dat_ia *ia, struct dat_entry *entry, DAT_IA_HANDLE object)
{
	DAT_IA_HANDLE handle = ia->number ? DAT_UL_TO_IA_HANDLE(ia->number) : object;
	const int cancel = dat_lock();

	ia->entry = entry;
	ia->object = object;
	entry->proven = true;
	dat_announce_change();
	dat_unlock(cancel);
	return handle;
}

struct dat_ia *dat_ia_claim(DAT_IA_HANDLE handle, enum dat_ia_kind kind)
{
	const int cancel = dat_lock();
	struct dat_ia *ia = find(handle, kind);

	if (ia && !ia->closing)
		ia->closing = true;
	else
		ia = NULL;
	dat_unlock(cancel);
	return ia;
}

void dat_ia_unclaim(struct dat_ia *ia)
{
	const int cancel = dat_lock();

	ia->closing = false;
	dat_unlock(cancel);
}

void dat_ia_delete(struct dat_ia *ia)
{
	const int cancel = dat_lock();
	struct dat_ia **link = bucket(ia->number);

	while (*link != ia)
		link = &(*link)->next;
	*link = ia->next;
	dat_unlock(cancel);
	if (ia->entry)
		dat_provider_put(ia->entry);
	free(ia);
}

struct dat_entry *dat_ia_resolve(DAT_IA_HANDLE *handle)
{
	const int cancel = dat_lock();
	const struct dat_ia *ia = find(*handle, DAT_IA_FULL);
	struct dat_entry *entry = NULL;

	if (ia) {
		*handle = ia->object;
		entry = ia->entry;
		entry->users++;
	}
	dat_unlock(cancel);
	return entry;
}

DAT_RETURN dats_get_ia_handle(DAT_IA_HANDLE in, DAT_IA_HANDLE *out)
{
	const struct dat_ia *ia;
	int cancel;

	if (!out)
		return DAT_FAIL(INVALID_PARAMETER, INVALID_ARG2);
	cancel = dat_lock();
	ia = find(in, DAT_IA_FULL);
	if (ia)
		*out = dat_is_small(in) ? ia->object : DAT_UL_TO_IA_HANDLE(ia->number);
	dat_unlock(cancel);
	return ia ? DAT_SUCCESS : DAT_FAIL(INVALID_HANDLE, INVALID_HANDLE_IA);
}
