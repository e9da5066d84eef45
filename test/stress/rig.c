// SPDX-License-Identifier: BSD-2-Clause
/* The steps of a scenario, each of which copes with the fault. */
#include "rig.h"

#define QLEN 32

static void register_memory(struct rig *r, enum end end)
{
	static unsigned char bytes[ENDS][RIG_BYTES];
	const DAT_REGION_DESCRIPTION where = { .for_va = bytes[end] };
	struct region *mem = &r->mem[end];

	*mem = (struct region){ .bytes = bytes[end], .size = RIG_BYTES };
	STEP(dat_lmr_create(r->ia, DAT_MEM_TYPE_VIRTUAL, where, mem->size, r->pz,
			    DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA, &mem->lmr, &mem->lmr_context,
			    &mem->rmr_context, NULL, NULL));
}

/* dat_provider_init() returns nothing, so a provider that cannot start can only be missing. */
static DAT_RETURN open_ia(struct rig *r)
{
	const DAT_RETURN ret = dat_ia_open(test_ia_name(), QLEN, &r->async_evd, &r->ia);

	if (DAT_GET_TYPE(ret) == DAT_PROVIDER_NOT_FOUND && fault_fired() &&
	    !strcmp(fault_fired(), "mmap"))
		return DAT_INSUFFICIENT_RESOURCES;
	return ret;
}

void rig_open_bare(struct rig *r)
{
	STEP(open_ia(r));
	STEP(dat_ia_query(r->ia, NULL, DAT_IA_FIELD_ALL, &r->attr, 0, NULL));
	STEP(dat_pz_create(r->ia, &r->pz));
	STEP(dat_evd_create(r->ia, QLEN, DAT_HANDLE_NULL, DAT_EVD_CR_FLAG | DAT_EVD_CONNECTION_FLAG,
			    &r->cm_evd));
	STEP(dat_evd_create(r->ia, QLEN, DAT_HANDLE_NULL, DAT_EVD_DTO_FLAG | DAT_EVD_RMR_BIND_FLAG,
			    &r->dto_evd));
}

void rig_open(struct rig *r)
{
	rig_open_bare(r);
	for (enum end end = ACTIVE; end < ENDS; end++) {
		register_memory(r, end);
		STEP(dat_ep_create(r->ia, r->pz, r->dto_evd, r->dto_evd, r->cm_evd, NULL,
				   &r->ep[end]));
	}
	STEP(dat_psp_create_any(r->ia, &r->qual, r->cm_evd, DAT_PSP_CONSUMER_FLAG, &r->psp));
}

/* Letting go must not need anything new, so no step here has a second try. */
void rig_close(struct rig *r, DAT_CLOSE_FLAGS flags)
{
	if (flags == DAT_CLOSE_GRACEFUL_FLAG) {
		REQUIRE(!r->psp || !dat_psp_free(r->psp));
		for (enum end end = ACTIVE; end < ENDS; end++) {
			REQUIRE(!r->ep[end] || !dat_ep_free(r->ep[end]));
			REQUIRE(!r->mem[end].lmr || !dat_lmr_free(r->mem[end].lmr));
		}
		REQUIRE(!dat_evd_free(r->dto_evd));
		REQUIRE(!dat_evd_free(r->cm_evd));
		REQUIRE(!dat_pz_free(r->pz));
	}
	REQUIRE(!dat_ia_close(r->ia, flags));
}

DAT_EVENT rig_next(DAT_EVD_HANDLE evd)
{
	DAT_EVENT event;
	DAT_COUNT nmore;

	REQUIRE(!dat_evd_wait(evd, PATIENCE_US, 1, &event, &nmore));
	return event;
}

DAT_DTO_COOKIE rig_cookie(struct rig *r)
{
	REQUIRE(r->posted < 64);
	r->outstanding |= UINT64_C(1) << r->posted;
	return cookie(r->posted++);
}

/* True if the work succeeded. */
static bool tick_off(struct rig *r, const DAT_EVENT *event)
{
	const DAT_RMR_BIND_COMPLETION_EVENT_DATA *bind =
		&event->event_data.rmr_completion_event_data;
	const DAT_DTO_COMPLETION_EVENT_DATA *dto = &event->event_data.dto_completion_event_data;
	const bool is_bind = event->event_number == DAT_RMR_BIND_COMPLETION_EVENT;
	const uint64_t id = is_bind ? bind->user_cookie.as_64 : dto->user_cookie.as_64;

	REQUIRE(id < r->posted && (r->outstanding >> id & 1));
	r->outstanding &= ~(UINT64_C(1) << id);
	return (is_bind ? bind->status : dto->status) == DAT_DTO_SUCCESS;
}

void rig_reset(struct rig *r)
{
	DAT_EVENT event;

	for (enum end end = ACTIVE; end < ENDS; end++)
		REQUIRE(!r->ep[end] || !dat_ep_reset(r->ep[end]));
	while (!dat_evd_dequeue(r->cm_evd, &event))
		if (event.event_number == DAT_CONNECTION_REQUEST_EVENT)
			STEP(dat_cr_reject(event.event_data.cr_arrival_event_data.cr_handle, 0,
					   NULL));
	while (!dat_evd_dequeue(r->dto_evd, &event))
		tick_off(r, &event);
	REQUIRE(!r->outstanding);
}

void rig_post_recv(struct rig *r, enum end end, size_t size)
{
	DAT_LMR_TRIPLET local = local_at(&r->mem[end], 0, size);
	const DAT_DTO_COOKIE id = rig_cookie(r);

	memset(r->mem[end].bytes, 0, size);
	STEP(dat_ep_post_recv(r->ep[end], 1, &local, id, DAT_COMPLETION_DEFAULT_FLAG));
}

/* With no timeout, so that a failure which the provider keeps to itself shows as a hang. */
void rig_request(struct rig *r)
{
	r->attempt++;
	STEP(dat_ep_connect(r->ep[ACTIVE], r->attr.ia_address_ptr, r->qual, DAT_TIMEOUT_INFINITE, 1,
			    &r->attempt, DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG));
}

static void answer(struct rig *r, const DAT_CR_ARRIVAL_EVENT_DATA *request)
{
	DAT_CR_PARAM param;

	STEP(dat_cr_query(request->cr_handle, DAT_CR_FIELD_ALL, &param));
	REQUIRE(param.private_data_size > 0);
	if (*(const uint8_t *)param.private_data != r->attempt)
		STEP(dat_cr_reject(request->cr_handle, 0, NULL));
	else if (r->answer)
		r->answer(r, request);
	else
		STEP(dat_cr_accept(request->cr_handle, r->ep[PASSIVE], 0, NULL));
}

DAT_EVENT rig_outcome(struct rig *r)
{
	for (;;) {
		const DAT_EVENT event = rig_next(r->cm_evd);

		if (event.event_number != DAT_CONNECTION_REQUEST_EVENT)
			return event;
		answer(r, &event.event_data.cr_arrival_event_data);
	}
}

static bool is_idle(DAT_EP_HANDLE ep)
{
	const DAT_EP_STATE state = ep ? ep_state(ep) : DAT_EP_STATE_UNCONNECTED;

	return state == DAT_EP_STATE_UNCONNECTED || state == DAT_EP_STATE_DISCONNECTED;
}

/* One end has failed. The other must come to hear of it, with no help. */
static void recover(struct rig *r)
{
	r->attempt++;
	while (!is_idle(r->ep[ACTIVE]) || !is_idle(r->ep[PASSIVE]))
		rig_outcome(r);
	rig_reset(r);
}

bool rig_establish(struct rig *r)
{
	for (int ends = 0; ends < ENDS; ends++) {
		const DAT_EVENT_NUMBER number = rig_outcome(r).event_number;

		if (number != DAT_CONNECTION_EVENT_ESTABLISHED) {
			blame_fault("the connection failed", number);
			recover(r);
			return false;
		}
	}
	return true;
}

bool rig_connect(struct rig *r)
{
	rig_request(r);
	return rig_establish(r);
}

bool rig_complete(struct rig *r)
{
	while (r->outstanding) {
		const DAT_EVENT event = rig_next(r->dto_evd);

		if (!tick_off(r, &event)) {
			blame_fault("work failed", event.event_number);
			recover(r);
			return false;
		}
	}
	return true;
}

unsigned int rig_post_send(struct rig *r, enum end from, size_t size)
{
	DAT_LMR_TRIPLET local = local_at(&r->mem[from], 0, size);
	const DAT_DTO_COOKIE id = rig_cookie(r);

	fill(r->mem[from].bytes, size, id.as_64);
	STEP(dat_ep_post_send(r->ep[from], 1, &local, id, DAT_COMPLETION_DEFAULT_FLAG));
	return id.as_64;
}

bool rig_send(struct rig *r, enum end from, size_t size)
{
	const unsigned int seed = rig_post_send(r, from, size);

	if (!rig_complete(r))
		return false;
	REQUIRE(is_filled(r->mem[!from].bytes, size, seed));
	return true;
}

bool rig_write_and_read(struct rig *r, DAT_RMR_TRIPLET remote)
{
	const size_t size = remote.segment_length;
	DAT_LMR_TRIPLET local = local_at(&r->mem[ACTIVE], 0, size);
	DAT_DTO_COOKIE id = rig_cookie(r);
	const unsigned int seed = id.as_64;

	fill(r->mem[ACTIVE].bytes, size, seed);
	STEP(dat_ep_post_rdma_write(r->ep[ACTIVE], 1, &local, id, &remote,
				    DAT_COMPLETION_DEFAULT_FLAG));
	if (!rig_complete(r))
		return false;
	memset(r->mem[ACTIVE].bytes, 0, size);
	id = rig_cookie(r);
	STEP(dat_ep_post_rdma_read(r->ep[ACTIVE], 1, &local, id, &remote,
				   DAT_COMPLETION_DEFAULT_FLAG));
	if (!rig_complete(r))
		return false;
	REQUIRE(is_filled(r->mem[ACTIVE].bytes, size, seed));
	return true;
}

void rig_disconnect(struct rig *r, DAT_CLOSE_FLAGS flags)
{
	REQUIRE(!dat_ep_disconnect(r->ep[ACTIVE], flags));
	for (int ends = 0; ends < ENDS; ends++) {
		const DAT_EVENT_NUMBER number = rig_outcome(r).event_number;

		if (number == DAT_CONNECTION_EVENT_BROKEN)
			blame_fault("the connection broke", number);
		else
			REQUIRE(number == DAT_CONNECTION_EVENT_DISCONNECTED);
	}
	rig_reset(r);
}
