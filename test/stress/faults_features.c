// SPDX-License-Identifier: BSD-2-Clause
/* Fail every acquisition in turn: SRQs, RMRs, and the other ways to listen and to accept. */
#include "rig.h"

static bool connect_and_send(struct rig *r)
{
	if (!rig_connect(r))
		return false;
	rig_post_recv(r, PASSIVE, 8);
	return rig_send(r, ACTIVE, 8);
}

static bool send_to_srq(struct rig *r, DAT_EVD_HANDLE recv_evd)
{
	unsigned int seed;

	if (!rig_connect(r))
		return false;
	seed = rig_post_send(r, ACTIVE, 8);
	if (!rig_complete(r))
		return false;
	REQUIRE(rig_next(recv_evd).event_data.dto_completion_event_data.status == DAT_DTO_SUCCESS);
	REQUIRE(is_filled(r->mem[PASSIVE].bytes, 8, seed));
	return true;
}

SCENARIO(an_srq_survives_each_fault)
{
	DAT_SRQ_ATTR attr = { .max_recv_dtos = 2, .max_recv_iov = 1 };
	DAT_EVD_HANDLE recv_evd;
	DAT_EP_ATTR ep_attr;
	DAT_LMR_TRIPLET local;
	DAT_SRQ_HANDLE srq;

	rig_open(r);
	r->unsupported = !r->attr.max_srqs;
	if (!r->unsupported) {
		local = local_at(&r->mem[PASSIVE], 0, 8);
		memset(r->mem[PASSIVE].bytes, 0, 8);
		OK(dat_evd_create(r->ia, 4, DAT_HANDLE_NULL, DAT_EVD_DTO_FLAG, &recv_evd));
		ep_attr = ep_param(r->ep[PASSIVE]).ep_attr;
		OK(dat_ep_free(r->ep[PASSIVE]));
		fault_start();
		STEP(dat_srq_create(r->ia, r->pz, &attr, &srq));
		STEP(dat_srq_post_recv(srq, 1, &local, cookie(0)));
		STEP(dat_srq_resize(srq, 100));
		STEP(dat_srq_post_recv(srq, 1, &local, cookie(1)));
		STEP(dat_ep_create_with_srq(r->ia, r->pz, recv_evd, r->dto_evd, r->cm_evd, srq,
					    &ep_attr, &r->ep[PASSIVE]));
		REQUIRE(send_to_srq(r, recv_evd) || send_to_srq(r, recv_evd));
	}
	rig_close(r, DAT_CLOSE_ABRUPT_FLAG);
}

static bool bind_and_use(struct rig *r, DAT_RMR_HANDLE rmr)
{
	const DAT_LMR_TRIPLET range = local_at(&r->mem[PASSIVE], 0, 64);
	DAT_RMR_TRIPLET remote = remote_at(&r->mem[PASSIVE], 0, 64);
	const DAT_RMR_COOKIE id = rig_cookie(r);

	STEP(dat_rmr_bind(rmr, r->mem[PASSIVE].lmr, &range,
			  DAT_MEM_PRIV_REMOTE_READ_FLAG | DAT_MEM_PRIV_REMOTE_WRITE_FLAG,
			  DAT_VA_TYPE_VA, r->ep[PASSIVE], id, DAT_COMPLETION_DEFAULT_FLAG,
			  &remote.rmr_context));
	return rig_complete(r) && rig_write_and_read(r, remote);
}

static void try_rmr(struct rig *r, DAT_RETURN (*create)(DAT_PZ_HANDLE pz, DAT_RMR_HANDLE *rmr))
{
	DAT_RMR_HANDLE rmr;

	rig_open(r);
	r->unsupported = DAT_GET_TYPE(create(r->pz, &rmr)) == DAT_MODEL_NOT_SUPPORTED;
	if (!r->unsupported) {
		REQUIRE(connect_and_send(r));
		fault_start();
		/* The second bind replaces the first. */
		for (int bind = 0; bind < 2; bind++)
			REQUIRE(bind_and_use(r, rmr) ||
				(connect_and_send(r) && bind_and_use(r, rmr)));
		REQUIRE(!dat_rmr_free(rmr));
	}
	rig_close(r, DAT_CLOSE_GRACEFUL_FLAG);
}

SCENARIO(an_rmr_of_a_pz_survives_each_fault)
{
	try_rmr(r, dat_rmr_create);
}

SCENARIO(an_rmr_of_an_ep_survives_each_fault)
{
	try_rmr(r, dat_rmr_create_for_ep);
}

/* An EP that the provider makes has no PZ and no EVD. */
static void accept_on_its_own_ep(struct rig *r, const DAT_CR_ARRIVAL_EVENT_DATA *request)
{
	const DAT_EP_PARAM param = { .pz_handle = r->pz,
				     .recv_evd_handle = r->dto_evd,
				     .request_evd_handle = r->dto_evd,
				     .connect_evd_handle = r->cm_evd };
	DAT_CR_PARAM cr;

	STEP(dat_cr_query(request->cr_handle, DAT_CR_FIELD_ALL, &cr));
	REQUIRE(!dat_ep_free(r->ep[PASSIVE]));
	r->ep[PASSIVE] = cr.local_ep_handle;
	STEP(dat_ep_modify(cr.local_ep_handle,
			   DAT_EP_FIELD_PZ_HANDLE | DAT_EP_FIELD_RECV_EVD_HANDLE |
				   DAT_EP_FIELD_REQUEST_EVD_HANDLE |
				   DAT_EP_FIELD_CONNECT_EVD_HANDLE,
			   &param));
	STEP(dat_cr_accept(request->cr_handle, DAT_HANDLE_NULL, 0, NULL));
}

static DAT_CONN_QUAL second_qual;

static void hand_off(struct rig *r, const DAT_CR_ARRIVAL_EVENT_DATA *request)
{
	if (request->conn_qual == second_qual)
		accept_on_its_own_ep(r, request);
	else
		STEP(dat_cr_handoff(request->cr_handle, second_qual));
}

/* Both service points make EPs: the first on the event thread, and the second in the handoff. */
SCENARIO(a_handoff_between_provider_made_eps_survives_each_fault)
{
	DAT_PSP_HANDLE second;

	rig_open(r);
	OK(dat_psp_free(r->psp));
	OK(dat_psp_create_any(r->ia, &r->qual, r->cm_evd, DAT_PSP_PROVIDER_FLAG, &r->psp));
	OK(dat_psp_create_any(r->ia, &second_qual, r->cm_evd, DAT_PSP_PROVIDER_FLAG, &second));
	r->answer = hand_off;
	fault_start();
	REQUIRE(rig_connect(r) || rig_connect(r));
	fault_stop();
	rig_post_recv(r, PASSIVE, 8);
	REQUIRE(rig_send(r, ACTIVE, 8));
	REQUIRE(!dat_psp_free(second));
	rig_close(r, DAT_CLOSE_GRACEFUL_FLAG);
}

/* Only a PSP can pick a qualifier, and another process may take it once that is freed. */
static DAT_RETURN listen_anew(struct rig *r, DAT_HANDLE_TYPE type, DAT_HANDLE *sp)
{
	DAT_COMM comm = { AF_INET, SOCK_STREAM, IPPROTO_TCP };
	struct sockaddr_in address = { .sin_family = AF_INET };
	DAT_RETURN ret;

	do {
		if (!r->psp)
			STEP(dat_psp_create_any(r->ia, &r->qual, r->cm_evd, DAT_PSP_CONSUMER_FLAG,
						&r->psp));
		REQUIRE(!dat_psp_free(r->psp));
		r->psp = DAT_HANDLE_NULL;
		address.sin_port = htons((uint16_t)r->qual);
		if (type == DAT_HANDLE_TYPE_RSP)
			ret = dat_rsp_create(r->ia, r->qual, r->ep[PASSIVE], r->cm_evd, sp);
		else
			ret = dat_csp_create(r->ia, &comm, (struct sockaddr *)&address, r->cm_evd,
					     sp);
	} while (DAT_GET_TYPE(ret) == DAT_CONN_QUAL_IN_USE);
	return ret;
}

SCENARIO(a_csp_and_an_rsp_survive_each_fault)
{
	DAT_HANDLE csp, rsp;

	rig_open(r);
	fault_start();
	STEP(listen_anew(r, DAT_HANDLE_TYPE_CSP, &csp));
	REQUIRE(!dat_csp_free(csp));
	STEP(listen_anew(r, DAT_HANDLE_TYPE_RSP, &rsp));
	fault_stop();
	REQUIRE(connect_and_send(r));
	REQUIRE(!dat_rsp_free(rsp));
	rig_close(r, DAT_CLOSE_GRACEFUL_FLAG);
}
