// SPDX-License-Identifier: BSD-2-Clause
/* Post batches of work, and check what is left of them, and of the process, at the end. */
#include <inttypes.h>

#include "teardown.h"

struct census census_at_rest(void)
{
	side_close(side_open());
	return census_take();
}

void await_threads(long count)
{
	const uint64_t since = now_us();

	while (census_take().threads != count)
		keep_waiting(since, "the number of threads to settle");
}

void expect_census_at(const char *file, int line, struct census want, bool wait)
{
	const uint64_t since = now_us();
	struct census got = census_take();

	while (wait && !census_equal(got, want) && now_us() - since < PATIENCE_US) {
		sched_yield();
		got = census_take();
	}
	if (!census_equal(got, want))
		ck_abort_msg("%s:%d: %s, not %s", basename(file), line, census_format(got).text,
			     census_format(want).text);
}

int expect_settled_at(const char *file, int line, DAT_EVD_HANDLE evd, int count)
{
	DAT_EVENT event;
	const DAT_DTO_COMPLETION_EVENT_DATA *dto = &event.event_data.dto_completion_event_data;
	int succeeded = 0;

	for (int i = 0; i < count; i++) {
		expect_code_at(file, line, "dat_evd_dequeue", dat_evd_dequeue(evd, &event),
			       DAT_SUCCESS, ~0U);
		if (event.event_number != DAT_DTO_COMPLETION_EVENT ||
		    dto->user_cookie.as_64 != (uint64_t)i || (!dto->status && succeeded != i))
			ck_abort_msg("%s:%d: event %d is %#x, with cookie %" PRIu64
				     " and status %d",
				     basename(file), line, i, event.event_number,
				     dto->user_cookie.as_64, dto->status);
		succeeded += dto->status == DAT_DTO_SUCCESS;
	}
	expect_code_at(file, line, "one more dat_evd_dequeue", dat_evd_dequeue(evd, &event),
		       DAT_QUEUE_EMPTY, ~0U);
	return succeeded;
}

void expect_silence(DAT_EVD_HANDLE evd, DAT_TIMEOUT timeout)
{
	DAT_EVENT event;
	DAT_COUNT nmore;

	RETURNS(dat_evd_wait(evd, timeout, 1, &event, &nmore), DAT_TIMEOUT_EXPIRED);
}

void post_receives_of(const struct side *s, int count, size_t size)
{
	for (int i = 0; i < count; i++)
		OK(post_recv(s, 0, size, i));
}

void post_sends_of(const struct side *s, int count, size_t size)
{
	for (int i = 0; i < count; i++)
		OK(post_send(s, SIDE_BYTES - size, size, i));
}

void post_writes_to(const struct side *s, int count, DAT_RMR_TRIPLET remote)
{
	for (int i = 0; i < count; i++)
		OK(post_write(s, 0, remote, i));
}

void expect_failed_accept(const struct side *s)
{
	DAT_EVENT event;
	DAT_COUNT nmore;

	OK(dat_evd_wait(s->conn_evd, ACCEPT_PATIENCE_US, 1, &event, &nmore));
	if (event.event_number == DAT_CONNECTION_EVENT_ESTABLISHED && transport_is(s, "iWARP"))
		expect_ended(s->conn_evd);
	else
		ck_assert_int_eq(event.event_number, DAT_CONNECTION_EVENT_ACCEPT_COMPLETION_ERROR);
	expect_state(s->ep, DAT_EP_STATE_DISCONNECTED);
}
