// SPDX-License-Identifier: BSD-2-Clause
/* Explains a completion that ends the run. */
#include "tools/datperf/channel.h"

void channel_fail(const struct channel *channel, const DAT_EVENT *event)
{
	const DAT_DTO_COMPLETION_EVENT_DATA *dto = &event->event_data.dto_completion_event_data;

	/* dapl 2.1 can give a flushed receive the number of an extension event. */
	if (dto->status == DAT_DTO_ERR_FLUSHED)
		lost_peer("the connection ended");
	if (dto->status != DAT_DTO_SUCCESS)
		fatal("a transfer failed: %s", describe_status(dto->status));
	if (event->event_number != channel->completion)
		fatal("event %#x came in place of a completion", event->event_number);
	fatal("wrong payload: a message of %u bytes came in place of one of %u",
	      dto->transfered_length - channel->header.segment_length, channel->receive_length);
}
