// SPDX-License-Identifier: BSD-2-Clause
/* Assertions on return codes, events and memory. */
#include <inttypes.h>
#include <sched.h>
#include <time.h>

#include "harness.h"

static const char *type_name(DAT_RETURN code)
{
	const char *type, *subtype;

	return dat_strerror(code, &type, &subtype) == DAT_SUCCESS ? type : "an unknown code";
}

void expect_code_at(const char *file, int line, const char *call, DAT_RETURN got, DAT_RETURN want,
		    DAT_RETURN mask)
{
	if ((got & mask) != want)
		ck_abort_msg("%s:%d: %s gave %s (%#x), not %s (%#x)", basename(file), line, call,
			     type_name(got), got, type_name(want), want);
}

static DAT_EVENT next_event(const char *file, int line, DAT_EVD_HANDLE evd)
{
	DAT_EVENT event;
	DAT_COUNT nmore;

	expect_code_at(file, line, "dat_evd_wait",
		       dat_evd_wait(evd, PATIENCE_US, 1, &event, &nmore), DAT_SUCCESS, ~0U);
	if (event.evd_handle != evd)
		ck_abort_msg("%s:%d: the event names another EVD", basename(file), line);
	return event;
}

DAT_EVENT expect_event_at(const char *file, int line, DAT_EVD_HANDLE evd, DAT_EVENT_NUMBER number)
{
	DAT_EVENT event = next_event(file, line, evd);

	if (event.event_number != number)
		ck_abort_msg("%s:%d: event %#x, not %#x", basename(file), line, event.event_number,
			     number);
	return event;
}

DAT_DTO_COMPLETION_EVENT_DATA expect_dto_at(const char *file, int line, DAT_EVD_HANDLE evd,
					    uint64_t id, DAT_DTO_COMPLETION_STATUS status)
{
	DAT_EVENT event = expect_event_at(file, line, evd, DAT_DTO_COMPLETION_EVENT);
	DAT_DTO_COMPLETION_EVENT_DATA dto = event.event_data.dto_completion_event_data;

	if (dto.user_cookie.as_64 != id || dto.status != status)
		ck_abort_msg("%s:%d: cookie %" PRIu64 " with status %d, not %" PRIu64 " with %d",
			     basename(file), line, dto.user_cookie.as_64, dto.status, id, status);
	return dto;
}

void expect_ended_at(const char *file, int line, DAT_EVD_HANDLE evd)
{
	DAT_EVENT_NUMBER number = next_event(file, line, evd).event_number;

	if (number != DAT_CONNECTION_EVENT_DISCONNECTED && number != DAT_CONNECTION_EVENT_BROKEN)
		ck_abort_msg("%s:%d: event %#x, not the end of a connection", basename(file), line,
			     number);
}

uint64_t now_us(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000;
}

void keep_waiting(uint64_t since_us, const char *what)
{
	if (now_us() - since_us > PATIENCE_US)
		ck_abort_msg("gave up waiting for %s", what);
	sched_yield();
}

/* The period is prime, so that a page or a packet in the wrong place shows. */
static unsigned char pattern(size_t position, unsigned int seed)
{
	return 1 + (position + seed) % 251;
}

void fill(void *bytes, size_t size, unsigned int seed)
{
	for (size_t i = 0; i < size; i++)
		((unsigned char *)bytes)[i] = pattern(i, seed);
}

bool is_filled(const void *bytes, size_t size, unsigned int seed)
{
	for (size_t i = 0; i < size; i++)
		if (((const unsigned char *)bytes)[i] != pattern(i, seed))
			return false;
	return true;
}

bool is_zero(const void *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		if (((const unsigned char *)bytes)[i])
			return false;
	return true;
}

__attribute__((no_sanitize_thread)) unsigned char peek(const void *byte)
{
	return *(const volatile unsigned char *)byte;
}
