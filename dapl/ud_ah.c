// SPDX-License-Identifier: BSD-2-Clause
/* The address handles of a datagram endpoint: one for each remote port, shared and counted. */
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "dapl/ud.h"

enum {
	INDEX_BITS = 24,
	FIRST_CAPACITY = 16
};

/*
 * The consumer copies a handle by value, and may pass a stale copy. So what it holds in place of a
 * pointer is an index and a serial number.
 */
struct dapl_ud_ah {
	uint16_t lid;
	struct in6_addr gid;
	struct dapl_ah *ah;
	uintptr_t name;
	unsigned int users; /* written under the EP's lock too */
	struct dapl_list unused_link;
};

static uint32_t index_of(uintptr_t name)
{
	return name & ((1U << INDEX_BITS) - 1);
}

static int compare_ports(const void *left, const void *right)
{
	const struct dapl_ud_ah *a = left;
	const struct dapl_ud_ah *b = right;

	return a->lid != b->lid ? a->lid - b->lid : memcmp(&a->gid, &b->gid, sizeof(a->gid));
}

static struct dapl_ud_ah *find(const struct dapl_ud *ud, const DAT_IB_ADDR_HANDLE *handle)
{
	const uintptr_t name = handle ? (uintptr_t)handle->ah : 0;
	struct dapl_ud_ah *entry = index_of(name) < ud->capacity ? ud->table[index_of(name)] : NULL;

	return entry && entry->name == name && entry->users ? entry : NULL;
}

struct dapl_ah *dapl_ud_ah_find(const struct dapl_ud *ud, const DAT_IB_ADDR_HANDLE *handle)
{
	const struct dapl_ud_ah *entry = find(ud, handle);

	return entry ? entry->ah : NULL;
}

/* Bring first_free to an empty place in the table. */
static bool find_place(struct dapl_ep *ep)
{
	struct dapl_ud *ud = ep->ud;
	const uint32_t capacity = MAX(2 * ud->capacity, (uint32_t)FIRST_CAPACITY);
	struct dapl_ud_ah **table;

	while (ud->first_free < ud->capacity && ud->table[ud->first_free])
		ud->first_free++;
	if (ud->first_free < ud->capacity)
		return true;
	if (capacity > 1U << INDEX_BITS)
		return false;
	dapl_lock(&ep->obj.lock);
	table = realloc(ud->table, capacity * sizeof(struct dapl_ud_ah *));
	if (table) {
		memset(table + ud->capacity, 0,
		       (capacity - ud->capacity) * sizeof(struct dapl_ud_ah *));
		ud->table = table;
		ud->capacity = capacity;
	}
	dapl_unlock(&ep->obj.lock);
	return table;
}

static DAT_RETURN entry_new(struct dapl_ep *ep, const struct dapl_ud_ah *key,
			    const struct dapl_path *path, struct dapl_ud_ah **out)
{
	struct dapl_ud_ah *entry = find_place(ep) ? malloc(sizeof(*entry)) : NULL;
	struct dapl_ud *ud = ep->ud;
	DAT_RETURN ret;

	if (entry)
		*entry = *key;
	if (!entry || !tsearch(entry, &ud->by_path, compare_ports)) {
		free(entry);
		return dapl_no_memory("make an address handle");
	}
	ret = ep->obj.ia->hca->ops->ah_create(ep->pz->pd, path, &entry->ah);
	if (ret) {
		tdelete(entry, &ud->by_path, compare_ports);
		free(entry);
		return ret;
	}
	/* The serial is odd, so that no name is a null pointer. */
	entry->name = (uintptr_t)(++ud->last_serial << 1 | 1) << INDEX_BITS | ud->first_free;
	*out = entry;
	return DAT_SUCCESS;
}

DAT_RETURN dapl_ud_ah_get(struct dapl_ep *ep, const struct dapl_path *path,
			  DAT_IB_ADDR_HANDLE *handle)
{
	const struct dapl_ud_ah key = { .lid = path->lid,
					.gid = path->global ? path->gid : in6addr_any };
	struct dapl_ud_ah *const *node = tfind(&key, &ep->ud->by_path, compare_ports);
	struct dapl_ud_ah *entry = node ? *node : NULL;
	const DAT_RETURN ret = entry ? DAT_SUCCESS : entry_new(ep, &key, path, &entry);

	if (!entry)
		return ret;
	dapl_list_del(&entry->unused_link);
	dapl_lock(&ep->obj.lock);
	ep->ud->table[index_of(entry->name)] = entry;
	entry->users++;
	dapl_unlock(&ep->obj.lock);
	handle->ah = (void *)entry->name;
	handle->qpn = path->qp_number;
	return DAT_SUCCESS;
}

static void entry_destroy(struct dapl_ep *ep, struct dapl_ud_ah *entry)
{
	struct dapl_ud *ud = ep->ud;

	dapl_lock(&ep->obj.lock);
	ud->table[index_of(entry->name)] = NULL;
	dapl_unlock(&ep->obj.lock);
	ud->first_free = MIN(ud->first_free, index_of(entry->name));
	tdelete(entry, &ud->by_path, compare_ports);
	dapl_list_del(&entry->unused_link);
	ep->obj.ia->hca->ops->ah_destroy(entry->ah);
	free(entry);
}

/* A device reads a handle while it sends, so none is destroyed until the send queue is empty. */
DAT_RETURN dapl_ud_ah_put(struct dapl_ep *ep, const DAT_IB_ADDR_HANDLE *handle)
{
	struct dapl_ud_ah *entry = find(ep->ud, handle);
	const struct dapl_wq *requests = &ep->wq[DAPL_REQUESTS];

	if (!entry)
		return DAPL_BAD_ARG(2);
	dapl_lock(&ep->obj.lock);
	entry->users--;
	dapl_unlock(&ep->obj.lock);
	if (entry->users)
		return DAT_SUCCESS;
	dapl_list_add(&ep->ud->unused, &entry->unused_link);
	dapl_evd_collect(requests->evd);
	if (!dapl_wq_outstanding(requests))
		dapl_list_for_each(node, &ep->ud->unused)
			entry_destroy(ep, container_of(node, struct dapl_ud_ah, unused_link));
	return DAT_SUCCESS;
}

void dapl_ud_ah_destroy_all(struct dapl_ep *ep)
{
	for (uint32_t index = 0; index < ep->ud->capacity; index++)
		if (ep->ud->table[index])
			entry_destroy(ep, ep->ud->table[index]);
}
