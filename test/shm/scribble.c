// SPDX-License-Identifier: BSD-2-Clause
/* Peers that scribble over the memory that they share with us. */
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "mock.h"

static uint64_t seed;

static const struct {
	const char *name;
	uint32_t span; /* the part that is in use */
} kinds[] = {
	{ "dapl-ng-rings", SHM_ROLES * sizeof(struct shm_ring) },
	{ "dapl-ng-doorbells", 4 * sizeof(struct shm_doorbell) },
	{ "dapl-ng-keys", 4 * sizeof(struct shm_key) },
};

static struct {
	unsigned char *bytes;
	uint32_t span;
} areas[8];
static uint32_t area_count;

/* Map the files that we can write again, since the library unmaps them when it drops the
 * connection. */
static void find_areas(void)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	char line[512];

	ck_assert_ptr_nonnull(maps);
	while (fgets(line, sizeof(line), maps) && area_count < ARRAY_SIZE(areas)) {
		for (int i = 0; i < ARRAY_SIZE(kinds); i++) {
			if (!strstr(line, kinds[i].name) || !strstr(line, " rw-s "))
				continue;
			areas[area_count].bytes = (void *)(uintptr_t)strtoull(line, NULL, 16);
			areas[area_count++].span = kinds[i].span;
		}
	}
	fclose(maps);
	/* The rings, both adapters' doorbells, and our own keys. */
	ck_assert_uint_eq(area_count, 4);
	for (uint32_t i = 0; i < area_count; i++) {
		areas[i].bytes = mremap(areas[i].bytes, 0, areas[i].span, MREMAP_MAYMOVE);
		ck_assert_ptr_ne(areas[i].bytes, MAP_FAILED);
	}
}

/* A byte here and there at first, and then all. This process's library suffers too. */
static void work_and_scribble(struct peer parent)
{
	struct traffic t = { .end = end_join(parent, TRAFFIC_BYTES), .may_fail = true };

	find_areas();
	traffic_run(&t, 100);
	for (int i = 0; i < 2000; i++) {
		const uint32_t area = random_below(&seed, area_count);

		random_bytes(&seed, areas[area].bytes + random_below(&seed, areas[area].span), 1);
		traffic_step(&t);
	}
	for (uint32_t i = 0; i < area_count; i++)
		random_bytes(&seed, areas[i].bytes, areas[i].span);
	traffic_finish(&t);
	pause();
}

TEST_EACH(scribbling_peer_loses_its_connection, 10 * PATHS)
{
	struct traffic t = { .random = _i, .may_fail = true };

	use_path(_i % PATHS);
	seed = _i;
	log_capture();
	t.end = end_start(work_and_scribble, TRAFFIC_BYTES);
	traffic_finish(&t);
	OK(dat_lmr_free(t.end.s->mem.lmr));
	deep_close(t.end.s);
	peer_kill(t.end.peer);
}

TEST_EACH(scribbler_costs_no_other_connection_on_its_evds, 10)
{
	const struct pair p = pair_connect();
	DAT_EP_HANDLE bystander = p.server->ep;
	uint64_t random = _i;
	struct mock m;

	log_capture();
	p.server->ep = ep_create(p.server, NULL);
	m = mock_connect(p.server);
	p.server->ep = bystander;
	random_bytes(&random, m.doorbells, 4 * sizeof(struct shm_doorbell));
	random_bytes(&random, m.rings->ring, sizeof(m.rings->ring));
	mock_notify(&m);
	expect_event(p.server->conn_evd, DAT_CONNECTION_EVENT_BROKEN);
	ck_assert_int_eq(log_count("corrupted"), 1);

	fill(p.client->mem.bytes, 8, 0);
	OK(post_recv(p.server, 0, 8, 1));
	OK(post_send(p.client, 0, 8, 1));
	watch_byte(p.server->mem.bytes + 7);
	expect_done(p.server->recv_evd, 1);
	expect_done(p.client->request_evd, 1);
	pair_ping(p);
	pair_close(p);
}
