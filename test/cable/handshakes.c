// SPDX-License-Identifier: BSD-2-Clause
/* ucm between two machines, whose handshake datagrams are lost, repeated and reordered. */
#include <dlfcn.h>

#include "cable.h"
#include "test/managers/lid.h"

enum {
	EPS = 48,
	REJECTED = EPS / 3 /* the first so many */
};

static int number_in(const void *data, DAT_COUNT size)
{
	ck_assert_int_eq(size, 1);
	ck_assert_int_lt(*(const uint8_t *)data, EPS);
	return *(const uint8_t *)data;
}

static void ask(struct peer other, struct side *s, DAT_EP_HANDLE *eps)
{
	struct invitation server = peer_invitation(other);

	for (uint8_t i = 0; i < (uint8_t)EPS; i++)
		OK(dat_ep_connect(eps[i], (struct sockaddr *)&server.address, server.qual,
				  DAT_TIMEOUT_INFINITE, 1, &i, DAT_QOS_BEST_EFFORT,
				  DAT_CONNECT_DEFAULT_FLAG));
	for (int i = 0; i < EPS; i++) {
		const DAT_CONNECTION_EVENT_DATA *data;
		DAT_EVENT event;
		int number;

		OK(dat_evd_wait(s->conn_evd, PATIENCE_US, 1, &event, &(DAT_COUNT){ 0 }));
		data = &event.event_data.connect_event_data;
		number = number_in(data->private_data, data->private_data_size);
		ck_assert_ptr_eq(data->ep_handle, eps[number]);
		ck_assert_int_eq(event.event_number, number < REJECTED ?
							     DAT_CONNECTION_EVENT_PEER_REJECTED :
							     DAT_CONNECTION_EVENT_ESTABLISHED);
	}
}

static void answer(struct peer other, struct side *s, DAT_EP_HANDLE *eps)
{
	bool seen[EPS] = { false };

	peer_invite(other, s);
	for (int i = 0; i < EPS; i++) {
		const DAT_CR_HANDLE cr = side_next_request(s);
		DAT_CR_PARAM param;
		int number;

		OK(dat_cr_query(cr, DAT_CR_FIELD_ALL, &param));
		number = number_in(param.private_data, param.private_data_size);
		ck_assert(!seen[number]);
		seen[number] = true;
		if (number < REJECTED)
			OK(dat_cr_reject(cr, 1, param.private_data));
		else
			OK(dat_cr_accept(cr, eps[number], 1, param.private_data));
	}
	for (int i = REJECTED; i < EPS; i++)
		expect_event(s->conn_evd, DAT_CONNECTION_EVENT_ESTABLISHED);
}

/* Each end disconnects two thirds, so half of its own cross the other's. */
static void send_and_leave(struct peer other, struct side *s, DAT_EP_HANDLE *eps)
{
	s->mem.bytes[0] = 1;
	for (int i = REJECTED; i < EPS; i++) {
		s->ep = eps[i];
		OK(post_recv(s, i, 1, i));
		OK(post_send(s, 0, 1, i));
	}
	for (int i = REJECTED; i < EPS; i++)
		ck_assert_int_eq(next_status(s->recv_evd), DAT_DTO_SUCCESS);
	for (int i = REJECTED; i < EPS; i++)
		ck_assert_int_eq(next_status(s->request_evd), DAT_DTO_SUCCESS);
	keep_step(other);
	for (int i = REJECTED; i < EPS; i++)
		if (i % 3 != is_near())
			OK(dat_ep_disconnect(eps[i], i % 2 ? DAT_CLOSE_ABRUPT_FLAG :
							     DAT_CLOSE_GRACEFUL_FLAG));
	for (int i = REJECTED; i < EPS; i++)
		expect_event(s->conn_evd, DAT_CONNECTION_EVENT_DISCONNECTED);
}

TEST(ucm_connects_rejects_and_disconnects_though_a_fifth_is_lost_repeated_and_late)
{
	const struct lid_log *log = dlsym(RTLD_DEFAULT, "lid_log");
	const struct peer other = meet();
	DAT_EP_HANDLE eps[EPS];
	struct side *s;

	setenv("DAPL_TEST_LOSS", "20", 1);
	setenv("DAPL_UCM_REP_TIME", "20", 1);
	setenv("DAPL_UCM_RTU_TIME", "20", 1);
	setenv("DAPL_UCM_DREP_TIME", "20", 1);
	setenv("DAPL_UCM_RETRY", "20", 1);
	setenv("DAPL_UCM_DREQ_RETRY", "20", 1);
	s = side_open_named("ofa-v2-ucm");
	ck_assert_str_eq(side_attr(s, "DAT_IB_PROVIDER_NAME"), "UCM");
	for (int i = 0; i < EPS; i++)
		eps[i] = ep_create(s, NULL);
	if (is_near())
		ask(other, s, eps);
	else
		answer(other, s, eps);
	send_and_leave(other, s, eps);
	keep_step(other);
	expect_empty(s->cr_evd);
	expect_empty(s->conn_evd);
	for (int fate = 0; fate < LID_FATES; fate++)
		ck_assert_uint_gt(log->fates[fate], 0);
	side_close(s);
}
