// SPDX-License-Identifier: BSD-2-Clause
/* ucm against a peer that is a plain datagram QP, and has the habits of dapl 2.1 or worse. */
#include "support.h"

enum {
	QKEY = 0x78654321,
	GRH = 40,
	SLOTS = 64,
	PORT = 77 /* the peer's, and its id */
};

static struct {
	struct ibv_qp *qp;
	struct ibv_ah *ah;
	struct ibv_mr *mr;
	struct {
		struct message out;
		unsigned char in[SLOTS][GRH + HEADER + MAX_DATA];
	} memory;
} raw;

static void raw_move(enum ibv_qp_state state, int mask)
{
	struct ibv_qp_attr attr = { .qp_state = state, .port_num = 1, .qkey = QKEY };

	ck_assert_int_eq(ibv_modify_qp(raw.qp, &attr, IBV_QP_STATE | mask), 0);
}

static struct ibv_pd *first_port_pd(void)
{
	struct ibv_device **list = ibv_get_device_list(NULL), **device = list;
	struct ibv_context *verbs;

	while (strcmp(ibv_get_device_name(*device), "rxe0") != 0)
		device++;
	verbs = ibv_open_device(*device);
	ibv_free_device_list(list);
	ck_assert_ptr_nonnull(verbs);
	return ibv_alloc_pd(verbs);
}

/* It lasts until the test's process ends, and takes SLOTS datagrams in all. */
static void raw_open(void)
{
	struct ibv_pd *pd = first_port_pd();
	struct ibv_qp_init_attr attr = { .qp_context = &raw,
					 .send_cq = ibv_create_cq(pd->context, 1, NULL, NULL, 0),
					 .recv_cq =
						 ibv_create_cq(pd->context, SLOTS, NULL, NULL, 0),
					 .cap = { 1, SLOTS, 1, 1, 0 },
					 .qp_type = IBV_QPT_UD,
					 .sq_sig_all = 1 };

	raw.qp = ibv_create_qp(pd, &attr);
	raw.ah = ibv_create_ah(pd, &(struct ibv_ah_attr){ .dlid = 1, .port_num = 1 });
	raw.mr = ibv_reg_mr(pd, &raw.memory, sizeof(raw.memory), IBV_ACCESS_LOCAL_WRITE);
	ck_assert(raw.qp && raw.ah && raw.mr);
	raw_move(IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY);
	for (int i = 0; i < SLOTS; i++) {
		struct ibv_sge sge = { (uintptr_t)raw.memory.in[i], sizeof(raw.memory.in[i]),
				       raw.mr->lkey };
		struct ibv_recv_wr wr = { .wr_id = i, .sg_list = &sge, .num_sge = 1 }, *bad;

		ck_assert_int_eq(ibv_post_recv(raw.qp, &wr, &bad), 0);
	}
	raw_move(IBV_QPS_RTR, 0);
	raw_move(IBV_QPS_RTS, IBV_QP_SQ_PSN);
}

static struct ibv_wc raw_await(struct ibv_cq *cq)
{
	struct ibv_wc wc;

	for (uint64_t since = now_us(); !ibv_poll_cq(cq, 1, &wc);)
		keep_waiting(since, "a datagram");
	ck_assert_int_eq(wc.status, IBV_WC_SUCCESS);
	return wc;
}

static uint32_t qp_of(const struct side *s)
{
	return ntohl(((const struct sockaddr_in6 *)s->attr.ia_address_ptr)->sin6_flowinfo);
}

static void say(const struct side *to, const struct message *m)
{
	struct ibv_sge sge = { (uintptr_t)raw.memory.out.bytes, m->size, raw.mr->lkey };
	struct ibv_send_wr wr = { .sg_list = &sge,
				  .num_sge = 1,
				  .opcode = IBV_WR_SEND,
				  .wr.ud = { raw.ah, qp_of(to), QKEY } };
	struct ibv_send_wr *bad;

	raw.memory.out = *m;
	ck_assert_int_eq(ibv_post_send(raw.qp, &wr, &bad), 0);
	raw_await(raw.qp->send_cq);
}

static struct message hear(enum op op)
{
	const struct ibv_wc wc = raw_await(raw.qp->recv_cq);
	struct message m = { .size = wc.byte_len - GRH };

	memcpy(m.bytes, raw.memory.in[wc.wr_id] + GRH, m.size);
	ck_assert_int_eq(get(&m, AT_OP, 2), op);
	ck_assert_int_eq(get(&m, AT_TO_QP, 4), raw.qp->qp_num);
	return m;
}

static struct message request_for(const struct side *s)
{
	struct message m = message_new(REQ, 8);

	put(&m, AT_FROM_PORT, 2, PORT);
	put(&m, AT_FROM_ID, 4, PORT);
	put(&m, AT_FROM_QP, 4, raw.qp->qp_num);
	put(&m, AT_TO_PORT, 2, s->qual);
	put(&m, AT_TO_QP, 4, qp_of(s));
	return m;
}

/* It has no data, and the stale length that dapl 2.1 leaves there. */
static struct message answer_to(const struct message *to, enum op op)
{
	struct message m = message_new(op, 0);

	put(&m, AT_LENGTH, 2, 8);
	put(&m, AT_FROM_PORT, 2, get(to, AT_TO_PORT, 2));
	put(&m, AT_FROM_ID, 4, PORT);
	put(&m, AT_FROM_QP, 4, raw.qp->qp_num);
	put(&m, AT_TO_PORT, 2, get(to, AT_FROM_PORT, 2));
	put(&m, AT_TO_ID, 4, get(to, AT_FROM_ID, 4));
	put(&m, AT_TO_QP, 4, get(to, AT_FROM_QP, 4));
	return m;
}

/* All that was sent before this has been dealt with, and has had no answer. */
static void expect_no_answer(const struct side *s)
{
	struct message m = request_for(s);

	put(&m, AT_TO_PORT, 2, s->qual + 1);
	say(s, &m);
	m = hear(PROVIDER_REJECT);
	ck_assert_int_eq(get(&m, AT_FROM_PORT, 2), s->qual + 1);
	ck_assert_int_eq(get(&m, AT_FROM_ID, 4), 0);
	ck_assert_int_eq(get(&m, AT_TYPE, 1), IBV_QPT_RC);
}

/* No timer of this adapter's resends anything while a test runs. */
static struct side *patient_side(void)
{
	struct side *s;

	setenv("DAPL_UCM_REP_TIME", "600000", 1);
	setenv("DAPL_UCM_RTU_TIME", "600000", 1);
	setenv("DAPL_UCM_DREP_TIME", "600000", 1);
	s = side_on("ucm");
	side_listen(s);
	raw_open();
	return s;
}

static struct sockaddr_in6 raw_address(void)
{
	return (struct sockaddr_in6){ .sin6_family = AF_INET6,
				      .sin6_port = htons(1),
				      .sin6_flowinfo = htonl(raw.qp->qp_num) };
}

TEST(ucm_drops_malformed_datagrams_and_says_so_once)
{
	static const struct flaw flaws[] = {
		{ AT_VERSION, 2, 5, 0 },   { AT_VERSION, 2, 10, 0 },
		{ AT_OP, 2, 0, 0 },	   { AT_OP, 2, DREP + 1, 0 },
		{ AT_OP, 2, DREQ, 0 },	   { AT_LENGTH, 2, 0xffff, 0 },
		{ AT_LENGTH, 2, 9, 0 },	   { AT_LENGTH, 2, 7, 0 },
		{ AT_LID, 2, 0, 0 },	   { AT_LID, 2, 0xffff, 0 },
		{ AT_FROM_QP, 4, ~0U, 0 }, { AT_TO_QP, 4, 1, 0 },
		{ AT_DATA_QP, 4, 0, 0 },   { .size = 1 },
		{ .size = HEADER - 1 },	   { AT_LENGTH, 2, MAX_DATA, HEADER + MAX_DATA + 1 },
		{ .size = 4096 },
	};
	struct side *s = patient_side();
	struct message m;
	struct output out;

	output_capture(&out);
	for (int i = 0; i < ARRAY_SIZE(flaws); i++) {
		m = request_for(s);
		spoil(&m, &flaws[i]);
		say(s, &m);
		expect_no_answer(s);
		expect_empty(s->cr_evd);
	}
	output_release(&out);
	ck_assert_int_eq(output_count(&out, "malformed"), 1);
	m = request_for(s);
	say(s, &m);
	expect_request_data(s, 8);
	side_close(s);
}

TEST(ucm_server_answers_each_repeat_and_reports_it_once)
{
	struct side *s = patient_side();
	struct message request = request_for(s), reply, m;
	DAT_CR_HANDLE cr;

	say(s, &request);
	say(s, &request);
	expect_no_answer(s);
	cr = expect_request_data(s, 8);
	expect_empty(s->cr_evd);
	OK(dat_cr_reject(cr, 2, "no"));
	put(&request, AT_RESENDS, 1, 1);
	say(s, &request);
	for (int i = 0; i < 2; i++)
		ck_assert_mem_eq(hear(CONSUMER_REJECT).bytes + HEADER, "no", 2);

	/* dapl 2.1 may ask anew with the very same id and QP. */
	put(&request, AT_RESENDS, 1, 0);
	say(s, &request);
	OK(dat_cr_accept(expect_request_data(s, 8), s->ep, 0, NULL));
	reply = hear(REP);
	put(&request, AT_RESENDS, 1, 1);
	say(s, &request);
	hear(REP);

	/* The RTU is lost, and the DREQ comes twice. */
	m = answer_to(&reply, DREQ);
	say(s, &m);
	expect_event(s->conn_evd, DAT_CONNECTION_EVENT_ESTABLISHED);
	expect_event(s->conn_evd, DAT_CONNECTION_EVENT_DISCONNECTED);
	hear(DREP);
	OK(dat_ep_free(s->ep));
	say(s, &m);
	hear(DREP);
	say(s, &request);
	expect_no_answer(s);
	expect_empty(s->cr_evd);
	expect_empty(s->conn_evd);
	side_close(s);
}

/* dapl 2.1 would take the first request's answer for the second's. */
TEST(ucm_request_that_reuses_an_id_for_another_qp_silences_the_first)
{
	struct side *s = patient_side();
	struct message request = request_for(s), m;
	DAT_CR_HANDLE first;

	say(s, &request);
	first = expect_request_data(s, 8);
	put(&request, AT_DATA_QP, 4, get(&request, AT_DATA_QP, 4) + 1);
	say(s, &request);
	expect_no_answer(s);
	OK(dat_cr_accept(first, s->ep, 0, NULL));
	expect_event(s->conn_evd, DAT_CONNECTION_EVENT_ACCEPT_COMPLETION_ERROR);
	expect_no_answer(s);

	OK(dat_ep_reset(s->ep));
	OK(dat_cr_accept(expect_request_data(s, 8), s->ep, 0, NULL));
	m = hear(REP);
	m = answer_to(&m, RTU);
	say(s, &m);
	expect_event(s->conn_evd, DAT_CONNECTION_EVENT_ESTABLISHED);
	side_close(s);
}

TEST(ucm_client_repeats_its_rtu_and_believes_no_stale_length)
{
	struct side *s = patient_side();
	const struct sockaddr_in6 address = raw_address();
	struct message m, reply;
	DAT_EVENT event;

	OK(connect_to(s, &address, 65536 + PORT, 8));
	m = hear(REQ);
	ck_assert_int_eq(get(&m, AT_TO_PORT, 2), PORT);
	reply = answer_to(&m, REP);
	m = reply;
	put(&m, AT_TO_ID, 4, ~0U);
	say(s, &m);
	expect_no_answer(s);
	for (int i = 0; i < 2; i++) {
		say(s, &reply);
		m = hear(RTU);
	}
	event = expect_event(s->conn_evd, DAT_CONNECTION_EVENT_ESTABLISHED);
	ck_assert_int_eq(event.event_data.connect_event_data.private_data_size, 0);
	ck_assert_int_eq(lid_log.rts.max_rd_atomic, get(&reply, AT_READS, 1));

	/* The two DREQs cross. */
	OK(dat_ep_disconnect(s->ep, DAT_CLOSE_GRACEFUL_FLAG));
	hear(DREQ);
	m = answer_to(&m, DREQ);
	say(s, &m);
	hear(DREP);
	expect_event(s->conn_evd, DAT_CONNECTION_EVENT_DISCONNECTED);
	expect_no_answer(s);
	expect_empty(s->conn_evd);
	side_close(s);
}

TEST(ucm_counts_its_resends_and_then_gives_up)
{
	struct sockaddr_in6 address;
	struct output out;
	struct side *s;

	setenv("DAPL_UCM_REP_TIME", "5", 1);
	setenv("DAPL_UCM_RETRY", "4", 1);
	s = side_on("ucm");
	raw_open();
	address = raw_address();
	output_capture(&out);
	OK(connect_to(s, &address, PORT, 0));
	expect_event(s->conn_evd, DAT_CONNECTION_EVENT_UNREACHABLE);
	output_release(&out);
	ck_assert_int_eq(output_count(&out, "cannot reach LID 1 QP"), 1);
	for (int i = 0; i < 4; i++)
		ck_assert_int_eq(hear(REQ).bytes[AT_RESENDS], i);
	hear(PROVIDER_REJECT);
	side_close(s);
}

static void connect_after_handshake_qp_failed(unsigned int failed_restarts)
{
	struct ibv_qp_attr failed = { .qp_state = IBV_QPS_ERR };
	struct pair p = pair_on("ucm", "ucm");

	ck_assert_int_eq(lid_log.handshake_qp->qp_num, qp_of(p.server));
	lid_log.resets_to_refuse = failed_restarts;
	ck_assert_int_eq(ibv_modify_qp(lid_log.handshake_qp, &failed, IBV_QP_STATE), 0);
	connect_through(p, p.server->attr.ia_address_ptr, 0);
	ck_assert_uint_eq(lid_log.resets_to_refuse, 0);
	pair_close(p);
}

TEST(ucm_restarts_a_handshake_qp_that_has_failed)
{
	connect_after_handshake_qp_failed(0);
}

TEST(ucm_tries_again_to_restart_its_handshake_qp)
{
	connect_after_handshake_qp_failed(2);
}
