// SPDX-License-Identifier: BSD-2-Clause
/* The measuring loop of connections: create an endpoint, connect, disconnect and free it. */
#include "tools/datperf/batch.h"

static void cycle(struct link *link, const struct batch *batch)
{
	for (uint64_t n = 1; n <= batch->count; n++) {
		const uint64_t began = now_ns();

		link_disconnect(link, link_connect_idle(link, n));
		if (batch->samples)
			histogram_add(batch->samples, now_ns() - began);
	}
}

const struct loop connect_cycles = {
	.client = { .run = cycle },
	.server = { .run = cycle },
};
