// SPDX-License-Identifier: BSD-2-Clause
/* Shared receive queues for tests, and messages that each carry one number. */
#include "shared.h"

#define WORD sizeof(uint64_t)
#define SEND_WINDOW 16 /* an EP's default depth */

DAT_EP_HANDLE srq_ep_create(const struct side *s, DAT_SRQ_HANDLE srq, DAT_EVD_HANDLE recv_evd)
{
	const DAT_EP_ATTR attr = { .srq_soft_hw = DAT_HW_DEFAULT };
	DAT_EP_HANDLE ep;

	OK(dat_ep_create_with_srq(s->ia, s->pz, recv_evd, s->request_evd, s->conn_evd, srq, &attr,
				  &ep));
	return ep;
}

struct shared shared_open(DAT_COUNT depth, DAT_COUNT low_watermark)
{
	DAT_SRQ_ATTR attr = { depth, 2, low_watermark };
	struct shared q = { .p = pair_open() };
	struct side *s = q.p.server;

	if (s->provider.srq_supported) {
		OK(dat_srq_create(s->ia, s->pz, &attr, &q.srq));
		OK(dat_ep_free(s->ep));
		s->ep = srq_ep_create(s, q.srq, s->recv_evd);
	}
	return q;
}

DAT_SRQ_PARAM srq_param(DAT_SRQ_HANDLE srq)
{
	DAT_SRQ_PARAM param;

	OK(dat_srq_query(srq, DAT_SRQ_FIELD_ALL, &param));
	return param;
}

DAT_RETURN shared_post(struct shared q, uint64_t index)
{
	DAT_LMR_TRIPLET local = local_at(&q.p.server->mem, index * WORD, WORD);

	return dat_srq_post_recv(q.srq, 1, &local, cookie(index));
}

void shared_fill(struct shared q, int count)
{
	for (int i = 0; i < count; i++)
		OK(shared_post(q, i));
}

void shared_await(struct shared q, DAT_COUNT available)
{
	const uint64_t since = now_us();

	while (srq_param(q.srq).available_dto_count != available)
		keep_waiting(since, "messages to take their buffers");
}

void send_numbers(const struct side *s, uint64_t first, int count)
{
	const uint64_t end = first + count;
	uint64_t next = first;

	for (uint64_t done = first; done < end; done++) {
		for (; next < end && next < done + SEND_WINDOW; next++) {
			const size_t offset = next % SEND_WINDOW * WORD;

			memcpy(s->mem.bytes + offset, &next, WORD);
			OK(post_send(s, offset, WORD, next));
		}
		expect_done(s->request_evd, done);
	}
}

uint64_t expect_number(const struct side *s, DAT_EP_HANDLE ep, uint64_t number)
{
	const DAT_EVENT event = expect_event(s->recv_evd, DAT_DTO_COMPLETION_EVENT);
	const DAT_DTO_COMPLETION_EVENT_DATA dto = event.event_data.dto_completion_event_data;
	const uint64_t index = dto.user_cookie.as_64;

	if (dto.status || dto.ep_handle != ep || dto.operation != DAT_DTO_RECEIVE ||
	    dto.transfered_length != WORD || index >= s->mem.size / WORD)
		ck_abort_msg("not the receive that was due: status %d, EP %p, operation %d",
			     dto.status, dto.ep_handle, dto.operation);
	if (memcmp(s->mem.bytes + index * WORD, &number, WORD) != 0)
		ck_abort_msg("the buffer does not hold %llu", (unsigned long long)number);
	return index;
}

void expect_async(const struct side *s, DAT_HANDLE object, DAT_COUNT reason)
{
	const DAT_EVENT event = expect_event(s->async_evd, DAT_ASYNC_ERROR_EP_BROKEN);

	ck_assert_ptr_eq(event.event_data.asynch_error_event_data.dat_handle, object);
	ck_assert_int_eq(event.event_data.asynch_error_event_data.reason, reason);
}
