// SPDX-License-Identifier: BSD-2-Clause
/* Null, stale and wrong-type handles: every call refuses them, and nothing changes. */
#include "harness.h"

#include <dat2/dat_ib_extensions.h>

#define REFUSED(call) FAILS(call, DAT_INVALID_HANDLE)

static DAT_SRQ_ATTR srq_attr = { 1, 1, 0 };

/* Each of these passes @h wherever its type is wanted, with every other argument valid. */

static void misuse_ia(const struct side *s, DAT_HANDLE h)
{
	DAT_REGION_DESCRIPTION where = { .for_va = s->mem.bytes };
	DAT_CONN_QUAL qual;
	DAT_HANDLE out;

	REFUSED(dat_ia_query(h, &out, 0, NULL, 0, NULL));
	REFUSED(dat_pz_create(h, &out));
	REFUSED(dat_cno_create(h, DAT_OS_WAIT_PROXY_AGENT_NULL, &out));
	REFUSED(dat_evd_create(h, 8, DAT_HANDLE_NULL, DAT_EVD_DTO_FLAG, &out));
	REFUSED(dat_ep_create(h, s->pz, s->recv_evd, s->request_evd, s->conn_evd, NULL, &out));
	REFUSED(dat_lmr_create(h, DAT_MEM_TYPE_VIRTUAL, where, 8, s->pz, DAT_MEM_PRIV_ALL_FLAG,
			       DAT_VA_TYPE_VA, &out, NULL, NULL, NULL, NULL));
	REFUSED(dat_psp_create(h, s->qual, s->cr_evd, DAT_PSP_CONSUMER_FLAG, &out));
	REFUSED(dat_psp_create_any(h, &qual, s->cr_evd, DAT_PSP_CONSUMER_FLAG, &out));
	REFUSED(dat_rsp_create(h, s->qual, s->ep, s->cr_evd, &out));
	REFUSED(dat_csp_create(h, &(DAT_COMM){ 0 }, s->attr.ia_address_ptr, s->cr_evd, &out));
	REFUSED(dat_cno_fd_create(h, &(DAT_FD){ 0 }, &out));
	REFUSED(dat_srq_create(h, s->pz, &srq_attr, &out));
	REFUSED(dat_lmr_sync_rdma_read(h, NULL, 0));
	REFUSED(dat_lmr_sync_rdma_write(h, NULL, 0));
	REFUSED(dat_ib_start_counter(h, DCNT_IA_CM));
	REFUSED(dat_ia_close(h, DAT_CLOSE_ABRUPT_FLAG));
}

static void misuse_pz(const struct side *s, DAT_HANDLE h)
{
	DAT_REGION_DESCRIPTION where = { .for_va = s->mem.bytes };
	DAT_PZ_PARAM param;
	DAT_HANDLE out;

	REFUSED(dat_pz_query(h, DAT_PZ_FIELD_ALL, &param));
	REFUSED(dat_lmr_create(s->ia, DAT_MEM_TYPE_VIRTUAL, where, 8, h, DAT_MEM_PRIV_ALL_FLAG,
			       DAT_VA_TYPE_VA, &out, NULL, NULL, NULL, NULL));
	REFUSED(dat_srq_create(s->ia, h, &srq_attr, &out));
	REFUSED(dat_rmr_create(h, &out));
	REFUSED(dat_rmr_create_for_ep(h, &out));
	REFUSED(dat_pz_free(h));
	if (h)
		REFUSED(dat_ep_create(s->ia, h, s->recv_evd, s->request_evd, s->conn_evd, NULL,
				      &out));
}

static DAT_RETURN bind_rmr(const struct side *s, DAT_HANDLE rmr, DAT_HANDLE lmr, DAT_HANDLE ep)
{
	const DAT_LMR_TRIPLET range = local_at(&s->mem, 0, 8);

	return dat_rmr_bind(rmr, lmr, &range, DAT_MEM_PRIV_REMOTE_READ_FLAG, DAT_VA_TYPE_VA, ep,
			    cookie(0), 0, &(DAT_RMR_CONTEXT){ 0 });
}

/* NULL if the adapter has none. */
static DAT_RMR_HANDLE any_rmr(const struct side *s)
{
	DAT_RMR_HANDLE rmr = DAT_HANDLE_NULL;

	if (s->attr.max_rmrs && s->provider.rmr_scope_supported == DAT_RMR_SCOPE_PZ)
		OK(dat_rmr_create(s->pz, &rmr));
	else if (s->attr.max_rmrs)
		OK(dat_rmr_create_for_ep(s->pz, &rmr));
	return rmr;
}

static void expect_bind_refused(const struct side *s, DAT_HANDLE lmr, DAT_HANDLE ep)
{
	const DAT_RMR_HANDLE rmr = any_rmr(s);

	REFUSED(bind_rmr(s, rmr, lmr, ep));
	if (rmr)
		OK(dat_rmr_free(rmr));
}

static void misuse_rmr(const struct side *s, DAT_HANDLE h)
{
	DAT_RMR_PARAM param;

	REFUSED(dat_rmr_query(h, DAT_RMR_FIELD_ALL, &param));
	REFUSED(bind_rmr(s, h, s->mem.lmr, s->ep));
	REFUSED(dat_rmr_free(h));
}

static void misuse_srq(const struct side *s, DAT_HANDLE h)
{
	DAT_SRQ_PARAM param;
	DAT_HANDLE out;

	REFUSED(dat_srq_query(h, DAT_SRQ_FIELD_ALL, &param));
	REFUSED(dat_srq_post_recv(h, 0, NULL, cookie(0)));
	REFUSED(dat_srq_resize(h, 1));
	REFUSED(dat_srq_set_lw(h, 0));
	REFUSED(dat_ep_create_with_srq(s->ia, s->pz, NULL, NULL, NULL, h, &(DAT_EP_ATTR){ 0 },
				       &out));
	REFUSED(dat_srq_free(h));
}

static void misuse_lmr(const struct side *s, DAT_HANDLE h)
{
	const DAT_REGION_DESCRIPTION where = { .for_lmr_handle = h };
	DAT_LMR_PARAM param;
	DAT_HANDLE out;

	REFUSED(dat_lmr_create(s->ia, DAT_MEM_TYPE_LMR, where, 0, s->pz, DAT_MEM_PRIV_ALL_FLAG,
			       DAT_VA_TYPE_VA, &out, NULL, NULL, NULL, NULL));
	expect_bind_refused(s, h, s->ep);
	REFUSED(dat_lmr_query(h, DAT_LMR_FIELD_ALL, &param));
	REFUSED(dat_lmr_free(h));
}

static void misuse_evd(const struct side *s, DAT_HANDLE h)
{
	DAT_EVD_PARAM param;
	DAT_CONN_QUAL qual;
	DAT_EVENT event;
	DAT_COUNT nmore;
	DAT_HANDLE out;

	REFUSED(dat_evd_query(h, DAT_EVD_FIELD_ALL, &param));
	REFUSED(dat_evd_wait(h, 0, 1, &event, &nmore));
	REFUSED(dat_evd_dequeue(h, &event));
	REFUSED(evd_post(h, NULL));
	REFUSED(dat_evd_resize(h, 8));
	REFUSED(dat_evd_enable(h));
	REFUSED(dat_evd_disable(h));
	REFUSED(dat_evd_set_unwaitable(h));
	REFUSED(dat_evd_clear_unwaitable(h));
	REFUSED(dat_evd_modify_cno(h, DAT_HANDLE_NULL));
	REFUSED(dat_psp_create_any(s->ia, &qual, h, DAT_PSP_CONSUMER_FLAG, &out));
	REFUSED(dat_csp_create(s->ia, &(DAT_COMM){ 0 }, s->attr.ia_address_ptr, h, &out));
	REFUSED(dat_evd_free(h));
	if (!h)
		return;
	REFUSED(dat_ep_create(s->ia, s->pz, h, s->request_evd, s->conn_evd, NULL, &out));
	REFUSED(dat_ep_create(s->ia, s->pz, s->recv_evd, h, s->conn_evd, NULL, &out));
	REFUSED(dat_ep_create(s->ia, s->pz, s->recv_evd, s->request_evd, h, NULL, &out));
}

static void misuse_cno(const struct side *s, DAT_HANDLE h)
{
	DAT_CNO_PARAM param;
	DAT_HANDLE out;

	REFUSED(dat_cno_query(h, DAT_CNO_FIELD_ALL, &param));
	REFUSED(dat_cno_wait(h, 0, &out));
	REFUSED(dat_cno_trigger(h, &out));
	REFUSED(dat_cno_modify_agent(h, DAT_OS_WAIT_PROXY_AGENT_NULL));
	REFUSED(dat_cno_free(h));
	if (!h)
		return;
	REFUSED(dat_evd_create(s->ia, 8, h, DAT_EVD_DTO_FLAG, &out));
	REFUSED(dat_evd_modify_cno(s->recv_evd, h));
}

static void misuse_ep(const struct side *s, DAT_HANDLE h)
{
	DAT_RMR_TRIPLET remote = remote_at(&s->mem, 0, 0);
	DAT_LMR_TRIPLET local = local_at(&s->mem, 0, 8);
	DAT_BOOLEAN recv_idle, request_idle;
	DAT_EP_PARAM param = ep_param(s->ep);

	REFUSED(dat_ep_modify(h, DAT_EP_FIELD_EP_ATTR_MAX_RECV_DTOS, &param));
	REFUSED(dat_ep_query(h, DAT_EP_FIELD_ALL, &param));
	REFUSED(dat_ep_get_status(h, &param.ep_state, &recv_idle, &request_idle));
	REFUSED(ep_connect(h, s, s->qual));
	REFUSED(dat_ep_dup_connect(s->ep, h, PATIENCE_US, 0, NULL, DAT_QOS_BEST_EFFORT));
	REFUSED(dat_ep_dup_connect(h, s->ep, PATIENCE_US, 0, NULL, DAT_QOS_BEST_EFFORT));
	REFUSED(dat_ep_common_connect(h, s->attr.ia_address_ptr, PATIENCE_US, 0, NULL));
	REFUSED(dat_ep_post_recv(h, 0, NULL, cookie(0), 0));
	REFUSED(dat_ep_post_send(h, 0, NULL, cookie(0), 0));
	REFUSED(dat_ep_post_rdma_write(h, 0, NULL, cookie(0), &remote, 0));
	REFUSED(dat_ep_post_rdma_read(h, 0, NULL, cookie(0), &remote, 0));
	REFUSED(dat_ep_post_rdma_read_to_rmr(h, &remote, cookie(0), &remote, 0));
	REFUSED(dat_ep_post_send_with_invalidate(h, 0, NULL, cookie(0), 0, DAT_TRUE, 1));
	REFUSED(dat_ib_post_rdma_write_immed(h, 0, NULL, cookie(0), &remote, 0, 0));
	REFUSED(dat_ib_post_fetch_and_add(h, 1, &local, cookie(0), &remote, 0));
	REFUSED(dat_ep_recv_query(h, &(DAT_COUNT){ 0 }, &(DAT_COUNT){ 0 }));
	REFUSED(dat_ep_set_watermark(h, 1, 1));
	expect_bind_refused(s, s->mem.lmr, h);
	REFUSED(dat_ep_disconnect(h, DAT_CLOSE_ABRUPT_FLAG));
	REFUSED(dat_ep_reset(h));
	REFUSED(dat_ep_free(h));
}

static void misuse_psp(const struct side *s, DAT_HANDLE h)
{
	DAT_PSP_PARAM param;

	(void)s;
	REFUSED(dat_psp_query(h, DAT_PSP_FIELD_ALL, &param));
	REFUSED(dat_psp_free(h));
}

static void misuse_rsp(const struct side *s, DAT_HANDLE h)
{
	DAT_RSP_PARAM param;

	(void)s;
	REFUSED(dat_rsp_query(h, DAT_RSP_FIELD_ALL, &param));
	REFUSED(dat_rsp_free(h));
}

static void misuse_csp(const struct side *s, DAT_HANDLE h)
{
	DAT_CSP_PARAM param;

	(void)s;
	REFUSED(dat_csp_query(h, DAT_CSP_FIELD_ALL, &param));
	REFUSED(dat_csp_free(h));
}

static void misuse_cr(const struct side *s, DAT_HANDLE h)
{
	DAT_CR_PARAM param;

	REFUSED(dat_cr_query(h, DAT_CR_FIELD_ALL, &param));
	REFUSED(dat_cr_accept(h, s->ep, 0, NULL));
	REFUSED(dat_cr_handoff(h, s->qual));
	REFUSED(dat_cr_reject(h, 0, NULL));
}

static void misuse_any(DAT_HANDLE h)
{
	DAT_HANDLE_TYPE type;
	DAT_CONTEXT context;

	REFUSED(dat_get_handle_type(h, &type));
	REFUSED(dat_get_consumer_context(h, &context));
	REFUSED(dat_set_consumer_context(h, cookie(1)));
	REFUSED(dat_ib_query_counters(h, 0, &(DAT_UINT64){ 0 }, 0));
}

enum kind {
	IA,
	PZ,
	LMR,
	EVD,
	CNO,
	EP,
	PSP,
	RSP,
	CSP,
	CR,
	SRQ,
	RMR,
	KINDS
};

static void (*const misuse[KINDS])(const struct side *s, DAT_HANDLE h) = {
	[IA] = misuse_ia,   [PZ] = misuse_pz, [LMR] = misuse_lmr, [EVD] = misuse_evd,
	[CNO] = misuse_cno, [EP] = misuse_ep, [PSP] = misuse_psp, [RSP] = misuse_rsp,
	[CSP] = misuse_csp, [CR] = misuse_cr, [SRQ] = misuse_srq, [RMR] = misuse_rmr,
};

/* Open a side with an object of every kind that it has. Its request comes from its own EP. */
static struct side *open_every_kind(DAT_HANDLE handles[KINDS])
{
	struct sockaddr_in wildcard = { .sin_family = AF_INET };
	struct side *s = side_open();

	OK(dat_csp_create(s->ia, &(DAT_COMM){ 0 }, (struct sockaddr *)&wildcard, s->cr_evd,
			  &handles[CSP]));
	handles[SRQ] = DAT_HANDLE_NULL;
	if (s->provider.srq_supported)
		OK(dat_srq_create(s->ia, s->pz, &srq_attr, &handles[SRQ]));
	handles[RMR] = any_rmr(s);
	handles[RSP] = side_reserve(s);
	side_listen(s);
	OK(ep_connect(ep_create(s, NULL), s, s->qual));
	handles[CR] = side_next_request(s);
	OK(dat_cno_create(s->ia, DAT_OS_WAIT_PROXY_AGENT_NULL, &handles[CNO]));
	OK(dat_pz_create(s->ia, &handles[PZ]));
	handles[IA] = s->ia;
	handles[LMR] = s->mem.lmr;
	handles[EVD] = evd_create(s, 8, DAT_EVD_SOFTWARE_FLAG);
	handles[EP] = s->ep;
	handles[PSP] = s->psp;
	return s;
}

static void expect_refused_everywhere(struct pair p, const DAT_HANDLE handles[KINDS])
{
	for (int kind = 0; kind < KINDS; kind++) {
		misuse[kind](p.server, handles[kind]);
		misuse_any(handles[kind]);
	}
	pair_establish(p);
	pair_ping(p);
	side_dismantle(p.client);
	side_dismantle(p.server);
}

TEST(null_handles_are_refused)
{
	const DAT_HANDLE handles[KINDS] = { 0 };

	expect_refused_everywhere(pair_open(), handles);
}

TEST(freed_handles_are_refused)
{
	struct pair p = pair_open();
	DAT_HANDLE handles[KINDS];
	struct side *s = open_every_kind(handles);

	OK(dat_cr_reject(handles[CR], 0, NULL));
	if (handles[SRQ])
		OK(dat_srq_free(handles[SRQ]));
	if (handles[RMR])
		OK(dat_rmr_free(handles[RMR]));
	OK(dat_csp_free(handles[CSP]));
	OK(dat_rsp_free(handles[RSP]));
	OK(dat_psp_free(handles[PSP]));
	OK(dat_ep_free(handles[EP]));
	OK(dat_evd_free(handles[EVD]));
	OK(dat_cno_free(handles[CNO]));
	OK(dat_lmr_free(handles[LMR]));
	OK(dat_pz_free(handles[PZ]));
	for (int kind = PZ; kind < KINDS; kind++)
		misuse[kind](p.server, handles[kind]);
	side_close(s);
	expect_refused_everywhere(p, handles);
}

TEST(handles_of_a_closed_ia_are_refused)
{
	struct pair p = pair_open();
	DAT_HANDLE handles[KINDS];

	side_close(open_every_kind(handles));
	expect_refused_everywhere(p, handles);
}

TEST(handles_of_another_type_are_refused)
{
	DAT_HANDLE handles[KINDS];
	struct side *s = open_every_kind(handles);
	DAT_HANDLE_TYPE type;

	s->ep = ep_create(s, NULL);
	for (int wanted = 0; wanted < KINDS; wanted++)
		for (int given = 0; given < KINDS; given++)
			if (given != wanted)
				misuse[wanted](s, handles[given]);
	for (int kind = 0; kind < KINDS; kind++)
		if (handles[kind])
			OK(dat_get_handle_type(handles[kind], &type));
	expect_state(s->ep, DAT_EP_STATE_UNCONNECTED);
	side_close(s);
}

TEST(evds_for_another_stream_and_objects_of_another_ia_are_refused)
{
	const DAT_RETURN invalid = DAT_CLASS_ERROR | DAT_INVALID_HANDLE;
	struct pair p = pair_open();
	const struct side *s = p.server, *other = p.client;
	DAT_CONN_QUAL qual;
	DAT_CR_HANDLE cr;
	DAT_HANDLE out;

	RETURNS(dat_ep_create(s->ia, s->pz, s->cr_evd, NULL, NULL, NULL, &out),
		invalid | DAT_INVALID_HANDLE_EVD_RECV);
	RETURNS(dat_ep_create(s->ia, s->pz, NULL, s->cr_evd, NULL, NULL, &out),
		invalid | DAT_INVALID_HANDLE_EVD_REQUEST);
	RETURNS(dat_ep_create(s->ia, s->pz, NULL, NULL, s->cr_evd, NULL, &out),
		invalid | DAT_INVALID_HANDLE_EVD_CONN);
	RETURNS(dat_psp_create_any(s->ia, &qual, s->conn_evd, DAT_PSP_CONSUMER_FLAG, &out),
		invalid | DAT_INVALID_HANDLE_EVD_CR);
	REFUSED(dat_ep_create(s->ia, other->pz, NULL, NULL, NULL, NULL, &out));
	REFUSED(dat_ep_create(s->ia, s->pz, other->recv_evd, NULL, NULL, NULL, &out));
	REFUSED(dat_psp_create_any(s->ia, &qual, other->cr_evd, DAT_PSP_CONSUMER_FLAG, &out));

	cr = pair_request(p);
	REFUSED(dat_cr_accept(cr, DAT_HANDLE_NULL, 0, NULL));
	REFUSED(dat_cr_accept(cr, s->pz, 0, NULL));
	REFUSED(dat_cr_accept(cr, ep_create(other, NULL), 0, NULL));
	pair_accept(p, cr);
	side_close(p.client);
	side_dismantle(p.server);
}
