/* SPDX-License-Identifier: BSD-2-Clause */
/* Shared receive queues for tests, and messages that each carry one number. */
#ifndef TEST_SHARED_H
#define TEST_SHARED_H

#include "harness.h"

/* A pair whose server's EP receives from @srq. */
struct shared {
	struct pair p;
	DAT_SRQ_HANDLE srq;
};

#define NEED_SRQS(side)                              \
	do {                                         \
		if (!(side)->provider.srq_supported) \
			SKIP("it has no SRQs");      \
	} while (0)

/* The SRQ is empty, and there is none if the adapter has none. */
struct shared shared_open(DAT_COUNT depth, DAT_COUNT low_watermark);
DAT_EP_HANDLE srq_ep_create(const struct side *s, DAT_SRQ_HANDLE srq, DAT_EVD_HANDLE recv_evd);
DAT_SRQ_PARAM srq_param(DAT_SRQ_HANDLE srq);

/* Buffer @index is that 8-byte word of the server's memory, and has the index as its cookie. */
DAT_RETURN shared_post(struct shared q, uint64_t index);
void shared_fill(struct shared q, int count);
/* Wait until messages have left only @available buffers in the SRQ. */
void shared_await(struct shared q, DAT_COUNT available);

/* Send the numbers from @first on, and wait for their completions. */
void send_numbers(const struct side *s, uint64_t first, int count);
/* The next event says that @ep has received @number. Returns the buffer's index. */
uint64_t expect_number(const struct side *s, DAT_EP_HANDLE ep, uint64_t number);
/* The next asynchronous event is DAT_ASYNC_ERROR_EP_BROKEN, about @object. */
void expect_async(const struct side *s, DAT_HANDLE object, DAT_COUNT reason);

#endif
