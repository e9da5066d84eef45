// SPDX-License-Identifier: BSD-2-Clause
/* Protection domains and registered memory: the keys that grant access, and their end. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "shm/qp.h"

#ifndef MADV_POPULATE_READ
#define MADV_POPULATE_READ 22
#define MADV_POPULATE_WRITE 23
#endif

/* An entry rests behind this many others, so a key comes round only after 16 million more. */
enum {
	MIN_FREE_KEYS = 1024
};

struct shm_window {
	struct dapl_window window;
	struct shm_hca *hca;
};

DAT_RETURN shm_pd_create(struct dapl_hca *hca, struct dapl_pd **out)
{
	struct shm_pd *pd = malloc(sizeof(*pd));

	if (!pd)
		return dapl_no_memory("create a PZ");
	*pd = (struct shm_pd){ .pd.hca = hca, .domain = shm_new_number(shm_hca_of(hca)) };
	*out = &pd->pd;
	return DAT_SUCCESS;
}

void shm_pd_destroy(struct dapl_pd *pd)
{
	free(shm_pd_of(pd));
}

bool shm_key_allows(const struct shm_key *table, const struct shm_access *access)
{
	const struct shm_key *entry = &table[access->key % SHM_KEYS];
	uint32_t qp_number;

	if (!access->key || !shm_key_in_force(table, access->key))
		return false;
	qp_number = dapl_load_acquire(&entry->qp_number);
	return (dapl_load_acquire(&entry->rights) & access->rights) == access->rights &&
	       dapl_load_acquire(&entry->domain) == access->domain &&
	       (!qp_number || qp_number == access->qp_number) &&
	       dapl_range_holds(dapl_load_acquire(&entry->start), dapl_load_acquire(&entry->length),
				access->address, access->length) &&
	       shm_key_in_force(table, access->key);
}

bool shm_segments_registered(const struct shm_qp *qp, const DAT_LMR_TRIPLET *iov, uint32_t segments,
			     uint32_t rights)
{
	for (uint32_t i = 0; i < segments; i++) {
		const struct shm_access access = { .key = iov[i].lmr_context,
						   .rights = rights,
						   .domain = qp->domain,
						   .address = iov[i].virtual_address,
						   .length = iov[i].segment_length };

		if (access.length && !shm_key_allows(qp->table->keys, &access))
			return false;
	}
	return true;
}

void shm_request_unref(const struct shm_qp *qp, const struct dapl_request *request)
{
	for (uint32_t i = 0; i < request->segments; i++)
		shm_key_unref(qp->table, request->iov[i].lmr_context);
}

bool shm_request_ref(const struct shm_qp *qp, const struct dapl_request *request)
{
	const uint32_t rights = dapl_op_fetches(request->op) ? DAT_MEM_PRIV_LOCAL_WRITE_FLAG : 0;

	for (uint32_t i = 0; i < request->segments; i++)
		shm_key_ref(qp->table, request->iov[i].lmr_context);
	if (likely(shm_segments_registered(qp, request->iov, request->segments, rights)))
		return true;
	shm_request_unref(qp, request);
	return false;
}

/* 0, with a message, if the table is full. Entry 0 is never used, so no key is 0. */
static uint32_t key_take(struct shm_hca *hca)
{
	const uint32_t key = hca->oldest_free_key;

	if (hca->free_keys < MIN_FREE_KEYS && hca->keys_used < SHM_KEYS - 1)
		return SHM_KEYS + ++hca->keys_used;
	if (!hca->free_keys) {
		dapl_error("cannot make a key: an IA has at most %d (free some LMRs or RMRs)",
			   SHM_KEYS - 1);
		return 0;
	}
	hca->free_keys--;
	hca->oldest_free_key = hca->table->uses[key % SHM_KEYS].next_free;
	return key + SHM_KEYS;
}

static void key_give_back(struct shm_hca *hca, uint32_t key)
{
	if (hca->free_keys++)
		hca->table->uses[hca->newest_free_key % SHM_KEYS].next_free = key;
	else
		hca->oldest_free_key = key;
	hca->newest_free_key = key;
}

static void entry_write(struct shm_key *entry, const struct shm_access *grant, uint64_t length)
{
	dapl_store_release(&entry->rights, grant->rights);
	dapl_store_release(&entry->domain, grant->domain);
	dapl_store_release(&entry->qp_number, grant->qp_number);
	dapl_store_release(&entry->start, grant->address);
	dapl_store_release(&entry->length, length);
	dapl_store_release(&entry->key, grant->key);
}

/* Give @grant a key, and put it in force. False, with a message, if there is none. */
static bool key_grant(struct shm_hca *hca, struct shm_access *grant, uint64_t length)
{
	grant->key = key_take(hca);
	if (!grant->key)
		return false;
	entry_write(&hca->table->keys[grant->key % SHM_KEYS], grant, length);
	entry_write(&hca->published_keys->table[grant->key % SHM_KEYS], grant, length);
	return true;
}

static void key_revoke(struct shm_hca *hca, uint32_t key)
{
	atomic_store(&hca->table->keys[key % SHM_KEYS].key, 0);
	atomic_store(&hca->published_keys->table[key % SHM_KEYS].key, 0);
}

/* Wait for the copies that saw the revoked @key in force: our requests', our polls' and peers'. */
static void key_retire(struct shm_hca *hca, uint32_t key)
{
	atomic_uint *refs = &hca->table->uses[key % SHM_KEYS].refs;

	for (unsigned int count = atomic_load(refs); count; count = atomic_load(refs))
		dapl_futex_wait(refs, count, DAPL_NEVER);
	shm_wait_for_polls(hca);
	shm_wait_for_key(hca, key);
	key_give_back(hca, key);
}

/* Fault the pages in as a device would, so that bad memory is refused now and not met later. */
static DAT_RETURN check_memory(void *address, size_t length, DAT_MEM_PRIV_FLAGS rights)
{
	const int advice =
		rights & DAT_MEM_PRIV_LOCAL_WRITE_FLAG ? MADV_POPULATE_WRITE : MADV_POPULATE_READ;
	const size_t lead = (uintptr_t)address % (size_t)getpagesize();
	char *start = (char *)address - lead;

	if (!madvise(start, lead + length, advice))
		return DAT_SUCCESS;
	/* Before Linux 5.14, all that can be known is whether the range is mapped. */
	if (errno != ENOMEM && !madvise(start, 0, advice))
		return dapl_bad_memory(address, length);
	if (errno == ENOMEM && !msync(start, lead + length, MS_ASYNC))
		return dapl_no_memory("register memory");
	return msync(start, lead + length, MS_ASYNC) ? dapl_bad_memory(address, length) :
						       DAT_SUCCESS;
}

DAT_RETURN shm_mr_create(struct dapl_pd *pd, void *address, size_t length,
			 DAT_MEM_PRIV_FLAGS rights, struct dapl_mr **out)
{
	struct shm_access grant = { .rights = rights,
				    .domain = shm_pd_of(pd)->domain,
				    .address = (uintptr_t)address };
	const DAT_RETURN ret = check_memory(address, length, rights);
	struct dapl_mr *mr;
	bool granted;

	if (ret)
		return ret;
	mr = malloc(sizeof(*mr));
	if (!mr)
		return dapl_no_memory("register memory");
	dapl_control_lock(pd->hca->control);
	granted = key_grant(shm_hca_of(pd->hca), &grant, length);
	dapl_control_unlock(pd->hca->control);
	if (!granted) {
		free(mr);
		return DAPL_NO_RESOURCE(MEMORY_REGION);
	}
	*mr = (struct dapl_mr){ .pd = pd, .lkey = grant.key, .rkey = grant.key };
	*out = mr;
	return DAT_SUCCESS;
}

/*
 * A device would long since have placed what waits in our rings. Programs count on that: they free
 * their buffers after a last message that nobody polls for, and must not lose the connection.
 */
void shm_mr_destroy(struct dapl_mr *mr)
{
	struct shm_hca *hca = shm_hca_of(mr->pd->hca);

	dapl_control_lock(hca->hca.control);
	shm_place_arrivals(hca);
	key_revoke(hca, mr->lkey);
	key_retire(hca, mr->lkey);
	dapl_control_unlock(hca->hca.control);
	free(mr);
}

/* The key is in force at once. Its bind only takes its turn among the requests. */
DAT_RETURN shm_window_create(struct dapl_mr *mr, const DAT_LMR_TRIPLET *range,
			     DAT_MEM_PRIV_FLAGS rights, struct dapl_qp *only,
			     struct dapl_window **out)
{
	struct shm_access grant = { .rights = rights,
				    .domain = shm_pd_of(mr->pd)->domain,
				    .qp_number = only ? only->number : 0,
				    .address = range->virtual_address };
	struct shm_window *window = malloc(sizeof(*window));

	if (!window)
		return dapl_no_memory("bind an RMR");
	window->hca = shm_hca_of(mr->pd->hca);
	if (!key_grant(window->hca, &grant, range->segment_length)) {
		free(window);
		return DAPL_NO_RESOURCE(MEMORY_REGION);
	}
	window->window.key = grant.key;
	*out = &window->window;
	return DAT_SUCCESS;
}

void shm_window_revoke(struct dapl_window *base)
{
	key_revoke(container_of(base, struct shm_window, window)->hca, base->key);
}

void shm_window_destroy(struct dapl_window *base)
{
	struct shm_window *window = container_of(base, struct shm_window, window);

	key_retire(window->hca, base->key);
	free(window);
}
