// SPDX-License-Identifier: BSD-2-Clause
/* Protection domains and registered memory: the keys that grant access, and their revocation. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "shm/shm.h"

#ifndef MADV_POPULATE_READ
#define MADV_POPULATE_READ 22
#define MADV_POPULATE_WRITE 23
#endif

/* How long the close of an IA waits for a peer that is in the middle of a direct access. */
#define CLOSE_PATIENCE (100 * DAPL_MSEC)

struct shm_window {
	struct dapl_window window;
	struct shm_hca *hca;
};

DAT_RETURN shm_pd_create(struct dapl_hca *hca, struct dapl_pd **out)
{
	struct shm_pd *pd = malloc(sizeof(*pd));

	if (!pd)
		return dapl_no_memory("create a PZ");
	*pd = (struct shm_pd){ .pd.hca = hca, .id = shm_new_id(shm_hca_of(hca)) };
	*out = &pd->pd;
	return DAT_SUCCESS;
}

void shm_pd_destroy(struct dapl_pd *pd)
{
	free(shm_pd_of(pd));
}

uint32_t shm_key_check(const struct shm_key *table, const struct shm_access *access)
{
	const struct shm_key *entry = &table[access->key % SHM_KEYS];
	uint32_t connection;
	uint32_t region;

	if (!access->key || dapl_load_acquire(&entry->key) != access->key)
		return 0;
	connection = dapl_load_acquire(&entry->connection);
	region = dapl_load_acquire(&entry->region);
	if (!(dapl_load_acquire(&entry->rights) & access->rights) ||
	    dapl_load_acquire(&entry->domain) != access->domain ||
	    (connection && connection != access->connection) ||
	    !dapl_range_holds(dapl_load_acquire(&entry->start), dapl_load_acquire(&entry->length),
			      access->address, access->length))
		return 0;
	return shm_key_in_force(table, access->key) ? region : 0;
}

/* 0, with a message, if the table is full. Entry 0 is never used, so no key is 0. */
static uint32_t key_take(struct shm_hca *hca)
{
	const uint32_t key = hca->free_key;

	if (key) {
		hca->free_key = dapl_load(&hca->keys[key % SHM_KEYS].region);
		return key + SHM_KEYS;
	}
	if (hca->keys_used < SHM_KEYS - 1)
		return SHM_KEYS + ++hca->keys_used;
	dapl_error("cannot make a key: an IA has at most %d (free some LMRs or RMRs)",
		   SHM_KEYS - 1);
	return 0;
}

static void key_give_back(struct shm_hca *hca, uint32_t key)
{
	dapl_store_release(&hca->keys[key % SHM_KEYS].region, hca->free_key);
	hca->free_key = key;
}

static void entry_write(struct shm_key *entry, const struct shm_access *grant, uint64_t length,
			uint32_t region)
{
	dapl_store_release(&entry->rights, grant->rights);
	dapl_store_release(&entry->domain, grant->domain);
	dapl_store_release(&entry->connection, grant->connection);
	dapl_store_release(&entry->region, region);
	dapl_store_release(&entry->start, grant->address);
	dapl_store_release(&entry->length, length);
	dapl_store_release(&entry->key, grant->key);
}

static void key_grant(struct shm_hca *hca, const struct shm_access *grant, uint64_t length,
		      uint32_t region)
{
	entry_write(&hca->keys[grant->key % SHM_KEYS], grant, length, region);
	entry_write(&hca->published_keys->table[grant->key % SHM_KEYS], grant, length, region);
}

/* Pairs with enter(): a peer sees that the key is gone, or we see that it is busy. */
static void key_revoke(struct shm_hca *hca, uint32_t key)
{
	atomic_store(&hca->keys[key % SHM_KEYS].key, 0);
	atomic_store(&hca->published_keys->table[key % SHM_KEYS].key, 0);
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
				    .domain = shm_pd_of(pd)->id,
				    .address = (uintptr_t)address };
	struct shm_hca *hca = shm_hca_of(pd->hca);
	struct dapl_mr *mr;
	DAT_RETURN ret;

	dapl_control_unlock();
	ret = check_memory(address, length, rights);
	dapl_control_lock();
	if (ret)
		return ret;
	mr = malloc(sizeof(*mr));
	if (!mr)
		return dapl_no_memory("register memory");
	grant.key = key_take(hca);
	if (!grant.key) {

		free(mr);
		return DAPL_NO_RESOURCE(MEMORY_REGION);
	}
	key_grant(hca, &grant, length, grant.key);
	*mr = (struct dapl_mr){ .pd = pd, .lkey = grant.key, .rkey = grant.key };
	*out = mr;
	return DAT_SUCCESS;
}

/*
 * A device would long since have placed what waits in our rings. Programs count on that: they free
 * their buffers after a last message that nobody polls for, and must not lose the connection.
 */
static void place_arrivals(const struct shm_hca *hca)
{
	dapl_list_for_each(node, &hca->conns) {
		struct shm_port *port = &container_of(node, struct shm_conn, link)->rx.port;

		if (!port->cq)
			continue;
		dapl_evd_lock(port->cq->cq.evd);
		if (port->live)
			port->poll(port, true);
		dapl_evd_unlock(port->cq->cq.evd);
	}
}

/* Our own copies check their key and run under one of these locks. */
static void outwait_own_copies(const struct shm_hca *hca)
{
	dapl_list_for_each(node, &hca->conns) {
		const struct shm_conn *conn = container_of(node, struct shm_conn, link);

		if (!conn->conn.ep)
			continue;
		dapl_evd_lock(conn->rx.port.wq->evd);
		dapl_unlock(&conn->rx.port.wq->evd->obj.lock);
		dapl_ep_lock(conn->conn.ep);
		dapl_ep_unlock(conn->conn.ep);
	}
}

static bool visited(const struct shm_hca *hca, uint32_t region)
{
	dapl_list_for_each(node, &hca->conns)
		if (shm_conn_visitor(container_of(node, struct shm_conn, link)) == region)
			return true;
	return false;
}

static void lose_patience(struct dapl_timer *timer)
{
	container_of(timer, struct shm_hca, close_patience)->impatient = true;
	dapl_control_broadcast();
}

/* The peer's SHM_WAKE or its death ends the wait. */
static void outwait_peers(struct shm_hca *hca, uint32_t region)
{
	if (!visited(hca, region))
		return;
	atomic_fetch_add(&hca->published_keys->revoking, 1);
	while (!hca->impatient && visited(hca, region)) {
		if (!hca->hca.ia && !dapl_timer_running(&hca->close_patience)) {
			hca->close_patience.expired = lose_patience;
			dapl_timer_start(&hca->close_patience, dapl_now() + CLOSE_PATIENCE);
		}
		dapl_control_wait();
	}
	atomic_fetch_sub(&hca->published_keys->revoking, 1);
}

void shm_mr_destroy(struct dapl_mr *mr)
{
	struct shm_hca *hca = shm_hca_of(mr->pd->hca);

	place_arrivals(hca);
	key_revoke(hca, mr->lkey);
	outwait_own_copies(hca);
	outwait_peers(hca, mr->lkey);
	key_give_back(hca, mr->lkey);
	free(mr);
}

/* The key is in force at once. Its bind only takes its turn among the requests. */
DAT_RETURN shm_window_create(struct dapl_mr *mr, const DAT_LMR_TRIPLET *range,
			     DAT_MEM_PRIV_FLAGS rights, struct dapl_conn *only,
			     struct dapl_window **out)
{
	struct shm_access grant = { .rights = rights,
				    .domain = shm_pd_of(mr->pd)->id,
				    .connection = only ? shm_conn_of(only)->id : 0,
				    .address = range->virtual_address };
	struct shm_window *window = malloc(sizeof(*window));

	if (!window)
		return dapl_no_memory("bind an RMR");
	window->hca = shm_hca_of(mr->pd->hca);
	grant.key = key_take(window->hca);
	if (!grant.key) {
		free(window);
		return DAPL_NO_RESOURCE(MEMORY_REGION);
	}
	key_grant(window->hca, &grant, range->segment_length, mr->lkey);
	window->window.key = grant.key;
	*out = &window->window;
	return DAT_SUCCESS;
}

/* An access that has begun may finish. It is the free of the LMR that waits for those. */
void shm_window_revoke(struct dapl_window *base)
{
	key_revoke(container_of(base, struct shm_window, window)->hca, base->key);
}

void shm_window_destroy(struct dapl_window *base)
{
	struct shm_window *window = container_of(base, struct shm_window, window);

	key_give_back(window->hca, base->key);
	free(window);
}
