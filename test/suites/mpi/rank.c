// SPDX-License-Identifier: BSD-2-Clause
/* Start the processes of a job, and bring their links up and down. */
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "rank.h"

#define DTO_QLEN 6000
#define QUEUE_DEPTH 512

/* The private data of a connect and of an accept. */
struct greeting {
	int rank;
	DAT_RMR_TRIPLET written;
};

static struct greeting greeting_for(const struct rank *r, int peer)
{
	const struct link *link = &r->links[peer];

	return (struct greeting){ r->id,
				  remote_at(&link->region, 0, sizeof(link->memory->written)) };
}

static struct greeting greeting_in(const void *data, DAT_COUNT size)
{
	struct greeting greeting;

	ck_assert_uint_ge(size, sizeof(greeting));
	memcpy(&greeting, data, sizeof(greeting));
	return greeting;
}

static int peer_of(const struct rank *r, DAT_EP_HANDLE ep)
{
	for_each_peer(r, peer)
		if (r->links[peer].ep == ep)
			return peer;
	ck_abort_msg("an event names an unknown EP");
	return -1;
}

void rank_post_receive(struct rank *r, int peer, int turn)
{
	struct link *link = &r->links[peer];
	DAT_LMR_TRIPLET local = { (uintptr_t)link->memory->received[turn], SLOT_BYTES,
				  link->region.lmr_context };

	link->received[turn] = 0;
	OK(dat_ep_post_recv(link->ep, 1, &local, cookie(turn), DAT_COMPLETION_DEFAULT_FLAG));
}

static void post_receives(struct rank *r, int peer)
{
	for (int turn = 0; turn < TURNS; turn++)
		rank_post_receive(r, peer, turn);
}

static void link_create(struct rank *r, int peer)
{
	const DAT_EP_ATTR attr = { .request_completion_flags = DAT_COMPLETION_UNSIGNALLED_FLAG,
				   .max_recv_dtos = QUEUE_DEPTH,
				   .max_request_dtos = QUEUE_DEPTH };
	struct link *link = &r->links[peer];

	link->region = region_create(&(struct side){ .ia = r->ia }, r->pz, sizeof(*link->memory),
				     DAT_MEM_PRIV_ALL_FLAG);
	link->memory = (struct link_memory *)link->region.bytes;
	OK(dat_ep_create(r->ia, r->pz, r->dto_evd, r->dto_evd, r->connection_evd, &attr,
			 &link->ep));
	post_receives(r, peer);
}

void rank_connect(struct rank *r, int peer)
{
	struct link *link = &r->links[peer];
	struct greeting greeting;

	if (link->state != LINK_IDLE)
		return;
	link_create(r, peer);
	greeting = greeting_for(r, peer);
	OK(dat_ep_connect(link->ep, &r->job->listeners[peer].address, r->job->listeners[peer].qual,
			  DAT_TIMEOUT_INFINITE, sizeof(greeting), &greeting, DAT_QOS_BEST_EFFORT,
			  DAT_CONNECT_DEFAULT_FLAG));
	link->state = LINK_CONNECTING;
}

bool rank_may_speak(const struct rank *r, int peer)
{
	return r->links[peer].state == LINK_UP;
}

static DAT_RETURN link_accept(struct rank *r, int peer, DAT_CR_HANDLE cr)
{
	struct greeting greeting = greeting_for(r, peer);
	const DAT_RETURN ret = dat_cr_accept(cr, r->links[peer].ep, sizeof(greeting), &greeting);

	if (!ret)
		r->links[peer].state = LINK_ACCEPTING;
	return ret;
}

/* Of two requests that cross, that of the lower rank wins. */
static void on_request(struct rank *r, DAT_CR_HANDLE cr)
{
	struct greeting greeting;
	DAT_CR_PARAM param;
	struct link *link;

	OK(dat_cr_query(cr, DAT_CR_FIELD_ALL, &param));
	greeting = greeting_in(param.private_data, param.private_data_size);
	link = &r->links[greeting.rank];
	link->remote = greeting.written;
	if (link->state == LINK_IDLE)
		link_create(r, greeting.rank);

	if (link->state != LINK_CONNECTING) {
		OK(link_accept(r, greeting.rank, cr));
	} else if (r->id < greeting.rank) {
		OK(dat_cr_reject(cr, 0, NULL));
		r->job->crossings++;
	} else {
		FAILS(link_accept(r, greeting.rank, cr), DAT_INVALID_STATE);
		link->crossed = cr;
	}
}

static void on_rejected(struct rank *r, int peer)
{
	struct link *link = &r->links[peer];

	ck_assert(link->state == LINK_CONNECTING && peer < r->id);
	link->state = LINK_YIELDED;
	link->flushes_due += TURNS;
	OK(dat_ep_reset(link->ep));
	post_receives(r, peer);
	if (link->crossed)
		OK(link_accept(r, peer, link->crossed));
}

static void on_established(struct rank *r, int peer, const DAT_CONNECTION_EVENT_DATA *data)
{
	struct link *link = &r->links[peer];

	if (data->private_data_size) {
		ck_assert_int_eq(link->state, LINK_CONNECTING);
		link->remote = greeting_in(data->private_data, data->private_data_size).written;
	} else {
		ck_assert_int_eq(link->state, LINK_ACCEPTING);
	}
	link->state = LINK_UP;
}

static void on_connection_event(struct rank *r, const DAT_EVENT *event)
{
	const DAT_CONNECTION_EVENT_DATA *data = &event->event_data.connect_event_data;

	switch (event->event_number) {
	case DAT_CONNECTION_REQUEST_EVENT:
		on_request(r, event->event_data.cr_arrival_event_data.cr_handle);
		break;
	case DAT_CONNECTION_EVENT_PEER_REJECTED:
		on_rejected(r, peer_of(r, data->ep_handle));
		break;
	case DAT_CONNECTION_EVENT_ESTABLISHED:
		on_established(r, peer_of(r, data->ep_handle), data);
		break;
	default:
		ck_abort_msg("rank %d got event %#x about rank %d", r->id, event->event_number,
			     peer_of(r, data->ep_handle));
	}
}

static void on_completion(struct rank *r, const DAT_DTO_COMPLETION_EVENT_DATA *dto)
{
	struct link *link = &r->links[peer_of(r, dto->ep_handle)];

	if (dto->status == DAT_DTO_ERR_FLUSHED && dto->operation == DAT_DTO_RECEIVE)
		link->flushes_due--;
	else if (dto->status != DAT_DTO_SUCCESS)
		ck_abort_msg("rank %d: operation %d failed with status %d", r->id, dto->operation,
			     dto->status);
	else if (dto->operation == DAT_DTO_RECEIVE)
		link->received[dto->user_cookie.as_64] = dto->transfered_length;
	else
		link->unfinished--;
}

static bool dequeue(DAT_EVD_HANDLE evd, DAT_EVENT *event)
{
	const DAT_RETURN ret = dat_evd_dequeue(evd, event);

	if (ret == DAT_QUEUE_EMPTY)
		return false;
	OK(ret);
	return true;
}

void rank_progress(struct rank *r)
{
	DAT_EVENT event;

	while (dequeue(r->connection_evd, &event))
		on_connection_event(r, &event);
	while (dequeue(r->dto_evd, &event))
		on_completion(r, &event.event_data.dto_completion_event_data);
}

void rank_barrier(struct rank *r)
{
	const uint64_t since = now_us();

	r->barriers++;
	r->job->arrivals++;
	while (r->job->arrivals < r->barriers * r->job->size)
		keep_waiting(since, "the other ranks");
}

void rank_disconnect(struct rank *r)
{
	for_each_peer(r, peer)
		OK(dat_ep_disconnect(r->links[peer].ep, DAT_CLOSE_GRACEFUL_FLAG));
	rank_barrier(r);

	for (int left = r->job->size - 1; left; left--) {
		const DAT_EVENT event =
			expect_event(r->connection_evd, DAT_CONNECTION_EVENT_DISCONNECTED);
		struct link *link =
			&r->links[peer_of(r, event.event_data.connect_event_data.ep_handle)];

		ck_assert_int_eq(link->state, LINK_UP);
		link->state = LINK_DOWN;
		link->flushes_due += TURNS;
	}
	rank_progress(r);
	for_each_peer(r, peer)
		ck_assert_uint_eq(r->links[peer].flushes_due, 0);
}

static void rank_open(struct rank *r)
{
	DAT_CONN_QUAL qual = 1024 + getpid();
	struct side adapter;
	DAT_RETURN ret;

	OK(dat_ia_open(test_ia_name(), SIDE_QLEN, &r->async_evd, &r->ia));
	OK(dat_ia_query(r->ia, NULL, DAT_IA_FIELD_ALL, &adapter.attr, DAT_PROVIDER_FIELD_ALL,
			&adapter.provider));

	OK(dat_pz_create(r->ia, &r->pz));
	OK(dat_evd_create(r->ia, DTO_QLEN, NULL, DAT_EVD_DTO_FLAG, &r->dto_evd));
	OK(dat_evd_create(r->ia, SIDE_QLEN, NULL, DAT_EVD_CR_FLAG | DAT_EVD_CONNECTION_FLAG,
			  &r->connection_evd));
	while ((ret = dat_psp_create(r->ia, qual, r->connection_evd, DAT_PSP_CONSUMER_FLAG,
				     &r->psp)) == DAT_CONN_QUAL_IN_USE)
		qual += 1024;
	OK(ret);
	r->job->listeners[r->id].address = *adapter.attr.ia_address_ptr;
	r->job->listeners[r->id].qual = qual;
	rank_barrier(r);
}

static void rank_close(struct rank *r)
{
	expect_empty(r->async_evd);
	for_each_peer(r, peer) {
		region_free(&r->links[peer].region);
		OK(dat_ep_free(r->links[peer].ep));
	}
	OK(dat_psp_free(r->psp));
	OK(dat_evd_free(r->connection_evd));
	OK(dat_evd_free(r->dto_evd));
	OK(dat_pz_free(r->pz));
	OK(dat_ia_close(r->ia, DAT_CLOSE_GRACEFUL_FLAG));
}

/* When this fails, Check kills the ranks that are left. */
int job_run(int size, void (*body)(struct rank *r))
{
	struct job *job =
		mmap(NULL, sizeof(*job), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	int crossings;

	ck_assert_ptr_ne(job, MAP_FAILED);
	ck_assert_msg(size >= 2 && size <= MAX_RANKS, "a job has 2 to %d ranks", MAX_RANKS);
	job->size = size;
	for (int id = 0; id < size; id++) {
		const pid_t pid = fork();

		if (!pid) {
			struct rank r = { .job = job, .id = id };

			rank_open(&r);
			body(&r);
			rank_close(&r);
			exit(EXIT_SUCCESS);
		}
		ck_assert_int_gt(pid, 0);
	}
	for (int left = size; left; left--) {
		int status = 0;

		ck_assert_int_gt(wait(&status), 0);
		ck_assert_msg(!status, "a rank ended with wait status %#x", status);
	}
	crossings = job->crossings;
	munmap(job, sizeof(*job));
	return crossings;
}
