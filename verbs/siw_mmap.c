// SPDX-License-Identifier: BSD-2-Clause
/* Keeps siw's queues off the one mmap offset that libsiw refuses. */
#include "verbs/quirks.h"

enum {
	SIW_BAD_OFFSET = 0x90000,
	SIW_CQE_SIZE = 32
};

/*
 * libsiw takes the offset 0x90000 for "none", and fails a queue that the kernel puts there. The
 * kernel gives out the lowest free offset, so each later try would fail too. A CQ that is the
 * context's first queue reaches past that offset.
 */
struct ibv_cq *verbs_cover_bad_mmap_offset(struct ibv_context *context)
{
	return ibv_create_cq(context, SIW_BAD_OFFSET / SIW_CQE_SIZE + 1, NULL, NULL, 0);
}
