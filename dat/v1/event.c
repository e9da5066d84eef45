// SPDX-License-Identifier: BSD-2-Clause
/* Events. One of 2.0 is larger, so it is received on the stack and never in the caller's. */
#include <assert.h>
#include <string.h>

#include "v1.h"

static_assert(sizeof(DAT_EVENT_DATA) <= sizeof(DAT2_EVENT_DATA), "2.0 only adds to the data");

static inline void event_to_v1(DAT_EVENT *out, const DAT2_EVENT *in)
{
	const DAT2_DTO_COMPLETION_EVENT_DATA *dto = &in->event_data.dto_completion_event_data;
	DAT_DTO_COMPLETION_EVENT_DATA *dto_out = &out->event_data.dto_completion_event_data;

	out->event_number = (DAT_EVENT_NUMBER)in->event_number;
	out->evd_handle = in->evd_handle;
	memcpy(&out->event_data, &in->event_data, sizeof(out->event_data));
	/* A 2.0 peer's write with immediate data takes a receive, which must be seen to end. */
	if (in->event_number != DAT2_DTO_COMPLETION_EVENT &&
	    in->event_number != DAT2_IB_EXTENSION_RANGE_BASE)
		return;
	out->event_number = DAT_DTO_COMPLETION_EVENT;
	dto_out->transfered_length = dto->transfered_length;
	if (dto->status == DAT2_DTO_ERR_LOCAL_MM_ERROR)
		dto_out->status = DAT_DTO_ERR_LOCAL_PROTECTION;
}

DAT_RETURN dat_evd_dequeue(DAT_EVD_HANDLE evd, DAT_EVENT *event)
{
	DAT2_EVENT next;
	const DAT_RETURN ret = V1_CALL(evd_dequeue, evd, event ? &next : NULL);

	if (!ret && event)
		event_to_v1(event, &next);
	return ret;
}

DAT_RETURN dat_evd_wait(DAT_EVD_HANDLE evd, DAT_TIMEOUT timeout, DAT_COUNT threshold,
			DAT_EVENT *event, DAT_COUNT *nmore)
{
	DAT2_EVENT next;
	const DAT_RETURN ret =
		V1_CALL(evd_wait, evd, timeout, threshold, event ? &next : NULL, nmore);

	if (!ret && event)
		event_to_v1(event, &next);
	return ret;
}

DAT_RETURN dat_evd_post_se(DAT_EVD_HANDLE evd, const DAT_EVENT *event)
{
	DAT2_EVENT wide = { 0 };

	if (event) {
		wide.event_number = (DAT2_EVENT_NUMBER)event->event_number;
		wide.evd_handle = event->evd_handle;
		memcpy(&wide.event_data, &event->event_data, sizeof(event->event_data));
	}
	return V1_CALL(evd_post_se, evd, event ? &wide : NULL);
}

DAT_RETURN dat_cr_reject(DAT_CR_HANDLE cr)
{
	return V1_CALL(cr_reject, cr, 0, NULL);
}
