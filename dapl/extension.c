// SPDX-License-Identifier: BSD-2-Clause
/* The IB extensions: RDMA write with immediate data, and atomics. */
#include <string.h>

#include "dapl/api.h"
#include "dapl/post.h"

static_assert(sizeof(DAT_IB_EXTENSION_EVENT_DATA) <=
		      sizeof(((DAT_EVENT *)NULL)->event_extension_data),
	      "the extension's data lies over event_extension_data");

void dapl_event_extend(DAT_EVENT *event)
{
	static const DAT_IB_EXT_TYPE types[] = {
		[DAPL_OP_WRITE_IMMEDIATE] = DAT_IB_RDMA_WRITE_IMMED,
		[DAPL_OP_RECEIVE_IMMEDIATE] = DAT_IB_RDMA_WRITE_IMMED_DATA,
		[DAPL_OP_FETCH_ADD] = DAT_IB_FETCH_AND_ADD,
		[DAPL_OP_COMPARE_SWAP] = DAT_IB_CMP_AND_SWAP,
	};
	DAT_DTO_COMPLETION_EVENT_DATA *dto = &event->event_data.dto_completion_event_data;
	const DAT_IB_EXTENSION_EVENT_DATA extension = {
		.type = types[dto->operation],
		.status = (DAT_IB_STATUS)dto->status,
		.val.immed.data = dto->rmr_context,
	};

	event->event_number = (DAT_EVENT_NUMBER)DAT_IB_DTO_EVENT;
	dto->rmr_context = 0;
	memcpy(event->event_extension_data, &extension, sizeof(extension));
}

static DAT_RETURN post_write_immediate(DAT_EP_HANDLE ep, va_list args)
{
	struct dapl_post post = { .request.op = DAPL_OP_WRITE_IMMEDIATE, .flags_position = 7 };

	post.segments = va_arg(args, DAT_COUNT);
	post.iov = va_arg(args, const DAT_LMR_TRIPLET *);
	post.cookie = va_arg(args, DAT_DTO_COOKIE);
	dapl_post_aim(&post, va_arg(args, const DAT_RMR_TRIPLET *));
	post.request.immediate = va_arg(args, DAT_UINT32);
	post.request.flags = va_arg(args, DAT_COMPLETION_FLAGS);
	return dapl_post(ep, &post);
}

static DAT_RETURN post_atomic(DAT_EP_HANDLE ep, enum dapl_op op, va_list args)
{
	struct dapl_post post = { .request.op = op, .segments = 1, .flags_position = 6 };

	post.request.operand = va_arg(args, DAT_UINT64);
	if (op == DAPL_OP_COMPARE_SWAP) {
		post.request.swap = va_arg(args, DAT_UINT64);
		post.flags_position++;
	}
	post.iov = va_arg(args, const DAT_LMR_TRIPLET *);
	post.cookie = va_arg(args, DAT_DTO_COOKIE);
	dapl_post_aim(&post, va_arg(args, const DAT_RMR_TRIPLET *));
	post.request.flags = va_arg(args, DAT_COMPLETION_FLAGS);
	post.remote_length = sizeof(uint64_t);
	return dapl_post(ep, &post);
}

DAT_RETURN dapl_handle_extendedop(DAT_HANDLE handle, DAT_EXTENDED_OP op, va_list args)
{
	switch (op) {
	case DAT_IB_RDMA_WRITE_IMMED_OP:
		return post_write_immediate(handle, args);
	case DAT_IB_FETCH_AND_ADD_OP:
		return post_atomic(handle, DAPL_OP_FETCH_ADD, args);
	case DAT_IB_CMP_AND_SWAP_OP:
		return post_atomic(handle, DAPL_OP_COMPARE_SWAP, args);
	default:
		return DAPL_UNSUPPORTED;
	}
}
