// SPDX-License-Identifier: BSD-2-Clause
/* Fail every acquisition in turn: the scenarios. rig.h says how to write one. */
#include "rig.h"

SCENARIO(open_and_close_survive_each_fault)
{
	fault_start();
	rig_open(r);
	rig_close(r, DAT_CLOSE_GRACEFUL_FLAG);
}

static bool transfer(struct rig *r)
{
	/* The first receive waits in its slot for the connection. */
	rig_post_recv(r, ACTIVE, 8);
	if (!rig_connect(r) || !rig_send(r, PASSIVE, 8))
		return false;
	rig_post_recv(r, PASSIVE, RIG_BYTES);
	return rig_send(r, ACTIVE, RIG_BYTES) &&
	       rig_write_and_read(r, remote_at(&r->mem[PASSIVE], 0, 4096));
}

SCENARIO(a_connection_survives_each_fault)
{
	rig_open(r);
	fault_start();
	REQUIRE(transfer(r) || transfer(r));
	rig_post_recv(r, PASSIVE, 8);
	rig_disconnect(r, DAT_CLOSE_GRACEFUL_FLAG);
	rig_close(r, DAT_CLOSE_GRACEFUL_FLAG);
}

SCENARIO(an_abrupt_close_survives_each_fault)
{
	rig_open(r);
	REQUIRE(rig_connect(r));
	rig_post_recv(r, PASSIVE, 8);
	fault_start();
	/* So that there is something to fail, even where closing acquires nothing. */
	STEP(dat_evd_resize(r->dto_evd, 64));
	rig_close(r, DAT_CLOSE_ABRUPT_FLAG);
}

static void reject(struct rig *r, const DAT_CR_ARRIVAL_EVENT_DATA *request)
{
	STEP(dat_cr_reject(request->cr_handle, 1, &r->attempt));
}

SCENARIO(a_reject_survives_each_fault)
{
	DAT_EVENT_NUMBER number;

	rig_open(r);
	r->answer = reject;
	fault_start();
	rig_request(r);
	number = rig_outcome(r).event_number;
	if (number != DAT_CONNECTION_EVENT_PEER_REJECTED) {
		blame_fault("the reject was lost", number);
		REQUIRE(ep_state(r->ep[ACTIVE]) == DAT_EP_STATE_DISCONNECTED);
	}
	rig_close(r, DAT_CLOSE_ABRUPT_FLAG);
}

static void ignore_trigger(DAT_PVOID data, DAT_EVD_HANDLE evd)
{
	(void)data, (void)evd;
}

SCENARIO(cnos_survive_each_fault)
{
	const DAT_OS_WAIT_PROXY_AGENT agent = { NULL, ignore_trigger };
	DAT_CNO_HANDLE with_agent, with_fd;
	DAT_EVD_HANDLE evd, triggered;
	DAT_FD fd;

	rig_open_bare(r);
	fault_start();
	STEP(dat_cno_create(r->ia, agent, &with_agent));
	STEP(dat_cno_modify_agent(with_agent, agent));
	STEP(dat_cno_fd_create(r->ia, &fd, &with_fd));
	STEP(dat_evd_modify_cno(r->dto_evd, with_fd));
	STEP(dat_evd_create(r->ia, 4, with_agent, DAT_EVD_DTO_FLAG | DAT_EVD_SOFTWARE_FLAG, &evd));
	STEP(evd_post(evd, r));
	STEP(dat_evd_resize(evd, 100));
	STEP(dat_cno_wait(with_agent, PATIENCE_US, &triggered));
	REQUIRE(triggered == evd);
	REQUIRE(rig_next(evd).event_data.software_event_data.pointer == r);
	rig_close(r, DAT_CLOSE_ABRUPT_FLAG);
}

SCENARIO(modifying_an_ep_survives_each_fault)
{
	DAT_EP_PARAM param;

	rig_open(r);
	rig_post_recv(r, PASSIVE, 8);
	param = ep_param(r->ep[PASSIVE]);
	param.request_evd_handle = DAT_HANDLE_NULL;
	param.ep_attr.max_recv_dtos = 3;
	fault_start();
	STEP(dat_ep_modify(r->ep[PASSIVE],
			   DAT_EP_FIELD_REQUEST_EVD_HANDLE | DAT_EP_FIELD_EP_ATTR_MAX_RECV_DTOS,
			   &param));
	fault_stop();
	REQUIRE(rig_connect(r) && rig_send(r, ACTIVE, 8));
	rig_close(r, DAT_CLOSE_GRACEFUL_FLAG);
}
