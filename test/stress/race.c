// SPDX-License-Identifier: BSD-2-Clause
/*
 * The race test: threads make random calls on shared EPs and IAs, and a model checks each result.
 *
 *   DAPL_TEST_SEED=N         make the choices of an earlier run
 *   DAPL_RACE_CONNECTIONS=N  go on until this many were established
 */
#include <inttypes.h>
#include <stdio.h>

#include "race.h"

#define WORKERS 4
#define DEFAULT_CONNECTIONS 500

static struct node nodes[NODES];
static atomic_ulong tallies[TALLIES];
static unsigned long goal;
/* One close at a time, so that no handle which an acceptor still holds is reused. */
static pthread_mutex_t closing = PTHREAD_MUTEX_INITIALIZER;

/* SplitMix64: neighbouring seeds give unrelated sequences. */
unsigned int roll(uint64_t *dice, unsigned int sides)
{
	uint64_t z = *dice += UINT64_C(0x9e3779b97f4a7c15);

	z = (z ^ z >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
	z = (z ^ z >> 27) * UINT64_C(0x94d049bb133111eb);
	return (z ^ z >> 31) % sides;
}

/* Relaxed, so that ThreadSanitizer sees no order between the threads in it. */
void tally(enum tally what)
{
	atomic_fetch_add_explicit(&tallies[what], 1, memory_order_relaxed);
}

static unsigned long tallied(enum tally what)
{
	return atomic_load_explicit(&tallies[what], memory_order_relaxed);
}

/* A worker may hold a slot while it waits for this very answer. */
static void answer(struct node *node, DAT_CR_HANDLE cr)
{
	const unsigned int first = roll(&node->acceptor_dice, SLOTS);
	bool accepted = false;

	for (int i = roll(&node->acceptor_dice, 8) ? 0 : SLOTS; i < SLOTS && !accepted; i++) {
		struct slot *slot = &node->slots[(first + i) % SLOTS];

		if (pthread_mutex_trylock(&slot->control))
			continue;
		accepted = slot_accept(slot, cr);
		pthread_mutex_unlock(&slot->control);
	}
	if (!accepted) {
		OK(dat_cr_reject(cr, 0, NULL));
		tally(REJECTED);
	}
}

/* Nothing but the close of the IA ends its wait. */
static void *acceptor(void *arg)
{
	struct node *node = arg;

	for (bool closed = false; !closed;) {
		DAT_EVENT event;
		DAT_COUNT nmore;
		const DAT_RETURN ret =
			dat_evd_wait(node->cr_evd, DAT_TIMEOUT_INFINITE, 1, &event, &nmore);

		pthread_mutex_lock(&node->answering);
		closed = node->closed;
		HOLDS(!ret || (closed && (DAT_GET_TYPE(ret) == DAT_ABORT ||
					  DAT_GET_TYPE(ret) == DAT_INVALID_HANDLE)),
		      "the wait for a request gave %#x", ret);
		if (!closed)
			answer(node, event.event_data.cr_arrival_event_data.cr_handle);
		pthread_mutex_unlock(&node->answering);
	}
	return NULL;
}

static void advertise(struct node *node, DAT_CONN_QUAL qual)
{
	const struct sockaddr *address = node->side->attr.ia_address_ptr;

	pthread_mutex_lock(&node->listening);
	node->qual = qual;
	memcpy(&node->address, address,
	       address->sa_family == AF_INET6 ? sizeof(struct sockaddr_in6) :
						sizeof(struct sockaddr_in));
	pthread_mutex_unlock(&node->listening);
}

static void node_open(struct node *node)
{
	const DAT_REGION_DESCRIPTION where = { .for_va = node->memory };
	struct region *region = &node->region;
	struct side *s = side_open();

	node->side = s;
	*region = (struct region){ .bytes = where.for_va, .size = sizeof(*node->memory) };
	OK(dat_lmr_create(s->ia, DAT_MEM_TYPE_VIRTUAL, where, region->size, s->pz,
			  DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA, &region->lmr, &region->lmr_context,
			  &region->rmr_context, NULL, NULL));
	for (int i = 0; i < SLOTS; i++) {
		node->slots[i].conn_evd = evd_create(s, 4, DAT_EVD_CONNECTION_FLAG);
		slot_create(&node->slots[i]);
	}
	side_listen(s);
	node->cr_evd = s->cr_evd;
	node->closed = false;
	HOLDS(!pthread_create(&node->acceptor, NULL, acceptor, node), "cannot start a thread");
	advertise(node, s->qual);
}

static void for_slot_locks(struct node *node, int (*change)(pthread_mutex_t *mutex))
{
	for (int i = 0; i < SLOTS; i++)
		change(&node->slots[i].control);
	for (int i = 0; i < SLOTS; i++)
		for (enum direction direction = RECEIVES; direction < DIRECTIONS; direction++)
			change(&node->slots[i].streams[direction].posting);
}

static void for_collecting_locks(struct node *node, int (*change)(pthread_mutex_t *mutex))
{
	for (enum direction direction = RECEIVES; direction < DIRECTIONS; direction++)
		change(&node->collecting[direction]);
}

/* With connections in every state, work posted, requests pending and the acceptor waiting. */
static void node_close(struct node *node, bool reopen)
{
	for_slot_locks(node, pthread_mutex_lock);
	pthread_mutex_lock(&node->answering);
	for_collecting_locks(node, pthread_mutex_lock);
	advertise(node, 0);
	node->closed = true;
	side_close(node->side);
	pthread_mutex_unlock(&node->answering);
	pthread_join(node->acceptor, NULL);
	for (int i = 0; i < SLOTS; i++)
		work_forget(&node->slots[i]);
	if (reopen)
		node_open(node);
	for_collecting_locks(node, pthread_mutex_unlock);
	for_slot_locks(node, pthread_mutex_unlock);
}

static void node_init(struct node *node, int index, uint64_t seed)
{
	node->index = index;
	node->acceptor_dice = seed;
	node->memory = calloc(1, sizeof(*node->memory));
	ck_assert_ptr_nonnull(node->memory);
	fill(node->memory->windows.readable, WINDOW_BYTES, 0);
	pthread_mutex_init(&node->answering, NULL);
	pthread_mutex_init(&node->listening, NULL);
	for (int i = 0; i < SLOTS; i++) {
		node->slots[i].node = node;
		node->slots[i].index = i;
		pthread_mutex_init(&node->slots[i].control, NULL);
	}
	for (enum direction direction = RECEIVES; direction < DIRECTIONS; direction++) {
		pthread_mutex_init(&node->collecting[direction], NULL);
		for (int i = 0; i < SLOTS; i++)
			pthread_mutex_init(&node->slots[i].streams[direction].posting, NULL);
	}
}

static void post_burst(struct slot *slot, DAT_DTOS op, uint64_t *dice)
{
	struct stream *stream = &slot->streams[op == DAT_DTO_RECEIVE ? RECEIVES : REQUESTS];

	pthread_mutex_lock(&stream->posting);
	for (int left = 1 + roll(dice, op == DAT_DTO_RECEIVE ? DEPTH : 3); left; left--)
		if (work_post(slot, op, dice))
			break;
	pthread_mutex_unlock(&stream->posting);
}

/* Half of the EPs seldom connect, so that most requests find one to accept them. */
static void make_progress(struct slot *slot, uint64_t *dice)
{
	static const DAT_DTOS ops[] = { DAT_DTO_SEND, DAT_DTO_RDMA_WRITE, DAT_DTO_RDMA_READ };

	if (slot->state == DAT_EP_STATE_DISCONNECTED)
		slot_reset(slot);
	else if (slot->state == DAT_EP_STATE_UNCONNECTED && slot->index % 2)
		slot_connect(slot, &nodes[roll(dice, NODES)], DAT_TIMEOUT_INFINITE);
	else if (slot->state == DAT_EP_STATE_CONNECTED)
		slot_request(slot, ops[roll(dice, ARRAY_SIZE(ops))], dice);
	else
		slot_await(slot);
}

/* Mostly the call that the state invites, and otherwise any call in any state. */
static void control(struct slot *slot, uint64_t *dice)
{
	const unsigned int choice = roll(dice, 100);

	pthread_mutex_lock(&slot->control);
	if (choice < 3)
		slot_connect(slot, &nodes[roll(dice, NODES)], 1 + roll(dice, 2000));
	else if (choice < 6)
		slot_disconnect(slot, DAT_CLOSE_ABRUPT_FLAG);
	else if (choice < 10)
		slot_disconnect(slot, DAT_CLOSE_GRACEFUL_FLAG);
	else if (choice < 12)
		slot_replace(slot);
	else if (choice < 17)
		slot_reset(slot);
	else if (choice < 25)
		slot_request(slot, DAT_DTO_SEND, dice);
	else if (choice < 40)
		slot_query(slot);
	else
		make_progress(slot, dice);
	pthread_mutex_unlock(&slot->control);
}

/* No run passes without having done some of everything. */
static bool done(void)
{
	for (enum tally what = ESTABLISHED; what < TALLIES; what++)
		if (!tallied(what))
			return false;
	return tallied(ESTABLISHED) >= goal;
}

static void *worker(void *dice)
{
	while (!done()) {
		struct node *node = &nodes[roll(dice, NODES)];
		struct slot *slot = &node->slots[roll(dice, SLOTS)];
		const unsigned int choice = roll(dice, 1000);

		if (choice < 400) {
			control(slot, dice);
		} else if (choice < 600) {
			post_burst(slot, DAT_DTO_RECEIVE, dice);
		} else if (choice < 800) {
			post_burst(slot, DAT_DTO_SEND, dice);
		} else if (choice < 999) {
			work_collect(node, roll(dice, DIRECTIONS), roll(dice, 8) ? 0 : 100);
		} else if (!pthread_mutex_trylock(&closing)) {
			node_close(node, true);
			pthread_mutex_unlock(&closing);
			tally(CLOSED);
		}
	}
	return NULL;
}

static uint64_t setting(const char *name, uint64_t otherwise)
{
	const char *text = getenv(name);

	return text && *text ? strtoull(text, NULL, 10) : otherwise;
}

TEST(random_calls_from_many_threads_follow_the_model)
{
	const uint64_t seed = setting("DAPL_TEST_SEED", now_us());
	pthread_t workers[WORKERS];
	uint64_t dice[WORKERS];

	printf("DAPL_TEST_SEED=%" PRIu64 "\n", seed);
	goal = setting("DAPL_RACE_CONNECTIONS", DEFAULT_CONNECTIONS);
	/* Many connections break, and each would print its line. */
	setenv("DAPL_DBG_TYPE", "0", 0);
	for (int i = 0; i < NODES; i++) {
		node_init(&nodes[i], i, seed + WORKERS + i);
		node_open(&nodes[i]);
	}
	for (int i = 0; i < WORKERS; i++) {
		dice[i] = seed + i;
		ck_assert_int_eq(pthread_create(&workers[i], NULL, worker, &dice[i]), 0);
	}
	for (int i = 0; i < WORKERS; i++)
		pthread_join(workers[i], NULL);
	for (int i = 0; i < NODES; i++)
		node_close(&nodes[i], false);
	for (int i = 0; i < NODES; i++)
		free(nodes[i].memory);
	printf("%lu connections, %lu rejects, %lu messages, %lu flushes, %lu frees, %lu closes\n",
	       tallied(ESTABLISHED), tallied(REJECTED), tallied(RECEIVED), tallied(FLUSHED),
	       tallied(FREED), tallied(CLOSED));
}
