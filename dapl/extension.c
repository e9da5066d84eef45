// SPDX-License-Identifier: BSD-2-Clause
/* The IB extensions: from an operation and its arguments to the code that serves it. */
#include <stdlib.h>
#include <string.h>

#include "dapl/api.h"
#include "dapl/counters.h"
#include "dapl/post.h"
#include "dapl/ud.h"

static_assert(sizeof(DAT_IB_EXTENSION_EVENT_DATA) <=
		      sizeof(((DAT_EVENT *)NULL)->event_extension_data),
	      "the extension's data lies over event_extension_data");

void dapl_dto_event_extend(DAT_EVENT *event)
{
	static const DAT_IB_EXT_TYPE types[] = {
		[DAPL_OP_WRITE_IMMEDIATE] = DAT_IB_RDMA_WRITE_IMMED,
		[DAPL_OP_RECEIVE_IMMEDIATE] = DAT_IB_RDMA_WRITE_IMMED_DATA,
		[DAPL_OP_FETCH_ADD] = DAT_IB_FETCH_AND_ADD,
		[DAPL_OP_COMPARE_SWAP] = DAT_IB_CMP_AND_SWAP,
		[DAPL_OP_SEND_DATAGRAM] = DAT_IB_UD_SEND,
		[DAPL_OP_RECEIVE_DATAGRAM] = DAT_IB_UD_RECV,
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

static void extend_resolution(DAT_EVENT *event)
{
	DAT_IB_EXTENSION_EVENT_DATA *owned =
		dapl_event_extension(event->event_number, &event->event_data);
	DAT_IB_EXTENSION_EVENT_DATA extension = { .type = DAT_IB_UD_CONNECT_ERROR };

	if (owned)
		extension = *owned;
	else if ((int)event->event_number == DAT_IB_UD_CONNECTION_REQUEST_EVENT)
		extension.type = DAT_IB_UD_CONNECT_REQUEST;
	else if ((int)event->event_number == DAT_IB_UD_CONNECTION_REJECT_EVENT)
		extension.type = DAT_IB_UD_CONNECT_REJECT;
	free(owned);
	memcpy(event->event_extension_data, &extension, sizeof(extension));
}

void dapl_event_extend(DAT_EVENT *event)
{
	if (event->event_number == DAT_DTO_COMPLETION_EVENT)
		dapl_dto_event_extend(event);
	else
		extend_resolution(event);
}

static DAT_RETURN post_datagram(DAT_EP_HANDLE ep, va_list args)
{
	const DAT_COUNT segments = va_arg(args, DAT_COUNT);
	const DAT_LMR_TRIPLET *iov = va_arg(args, const DAT_LMR_TRIPLET *);
	const DAT_IB_ADDR_HANDLE *destination = va_arg(args, const DAT_IB_ADDR_HANDLE *);
	const DAT_DTO_COOKIE cookie = va_arg(args, DAT_DTO_COOKIE);

	return dapl_ep_post_datagram(ep, segments, iov, destination, cookie,
				     va_arg(args, DAT_COMPLETION_FLAGS));
}

static DAT_RETURN free_resolution(DAT_EP_HANDLE handle, bool address, va_list args)
{
	DAPL_GUARD(guard);
	struct dapl_ep *ep = dapl_enter(&guard, handle, DAT_HANDLE_TYPE_EP);

	if (ep && !dapl_ia_cm(ep->obj.ia)->datagrams)
		return DAPL_UNSUPPORTED;
	if (!ep || !ep->ud)
		return DAPL_BAD_HANDLE(EP);
	return address ? dapl_ud_ah_put(ep, va_arg(args, const DAT_IB_ADDR_HANDLE *)) :
			 dapl_ud_exchange_free(ep, va_arg(args, DAT_CONTEXT));
}

static DAT_RETURN post_write_immediate(DAT_EP_HANDLE ep, va_list args)
{
	struct dapl_post post = { .request.op = DAPL_OP_WRITE_IMMEDIATE,
				  .iov_position = 3,
				  .remote_position = 5,
				  .flags_position = 7 };

	post.segments = va_arg(args, DAT_COUNT);
	post.iov = va_arg(args, const DAT_LMR_TRIPLET *);
	post.cookie = va_arg(args, DAT_DTO_COOKIE);
	dapl_post_set_remote(&post, va_arg(args, const DAT_RMR_TRIPLET *));
	post.request.immediate = va_arg(args, DAT_UINT32);
	post.request.flags = va_arg(args, DAT_COMPLETION_FLAGS);
	return dapl_post(ep, &post);
}

static DAT_RETURN post_atomic(DAT_EP_HANDLE ep, enum dapl_op op, va_list args)
{
	const int iov_position = op == DAPL_OP_COMPARE_SWAP ? 4 : 3;
	struct dapl_post post = { .request.op = op,
				  .segments = 1,
				  .iov_position = iov_position,
				  .remote_position = iov_position + 2,
				  .flags_position = iov_position + 3 };

	post.request.operand = va_arg(args, DAT_UINT64);
	if (op == DAPL_OP_COMPARE_SWAP)
		post.request.swap = va_arg(args, DAT_UINT64);
	post.iov = va_arg(args, const DAT_LMR_TRIPLET *);
	post.cookie = va_arg(args, DAT_DTO_COOKIE);
	dapl_post_set_remote(&post, va_arg(args, const DAT_RMR_TRIPLET *));
	post.request.flags = va_arg(args, DAT_COMPLETION_FLAGS);
	post.remote_length = sizeof(uint64_t);
	return dapl_post(ep, &post);
}

static DAT_RETURN read_counters(DAT_HANDLE handle, bool print, va_list args)
{
	const int counter = va_arg(args, int);
	DAT_UINT64 *values = print ? NULL : va_arg(args, DAT_UINT64 *);
	const bool reset = va_arg(args, int);

	return print ? dapl_counters_print(handle, counter, reset) :
		       dapl_counters_query(handle, counter, values, reset);
}

/* Ours always run. Those of the link and the adapter are in sysfs, and not offered here. */
static DAT_RETURN switch_counters(DAT_HANDLE handle, va_list args)
{
	DAPL_GUARD(guard);

	if (!dapl_enter(&guard, handle, DAT_HANDLE_TYPE_IA))
		return DAPL_BAD_HANDLE(IA);
	return va_arg(args, DAT_IA_COUNTER_TYPE) == DCNT_IA_CM ? DAT_SUCCESS : DAPL_UNSUPPORTED;
}

/* The attributes point into an IA, so this opens one: it holds no port, queue or pinned page. */
static DAT_RETURN open_query(DAT_NAME_PTR name, va_list args)
{
	DAT_IA_HANDLE *handle = va_arg(args, DAT_IA_HANDLE *);
	const DAT_IA_ATTR_MASK ia_mask = va_arg(args, DAT_IA_ATTR_MASK);
	DAT_IA_ATTR *ia_attr = va_arg(args, DAT_IA_ATTR *);
	const DAT_PROVIDER_ATTR_MASK provider_mask = va_arg(args, DAT_PROVIDER_ATTR_MASK);
	DAT_PROVIDER_ATTR *provider_attr = va_arg(args, DAT_PROVIDER_ATTR *);
	DAT_EVD_HANDLE async_evd = DAT_EVD_ASYNC_EXISTS;
	const DAT_RETURN ret = handle ? dapl_ia_open(name, 0, &async_evd, handle) : DAPL_BAD_ARG(2);

	return ret ? ret :
		     dapl_ia_query(*handle, NULL, ia_mask, ia_attr, provider_mask, provider_attr);
}

static DAPL_NOINLINE DAT_RETURN serve(DAT_HANDLE handle, DAT_EXTENDED_OP op, va_list args)
{
	switch (op) {
	case DAT_IB_RDMA_WRITE_IMMED_OP:
		return post_write_immediate(handle, args);
	case DAT_IB_FETCH_AND_ADD_OP:
		return post_atomic(handle, DAPL_OP_FETCH_ADD, args);
	case DAT_IB_CMP_AND_SWAP_OP:
		return post_atomic(handle, DAPL_OP_COMPARE_SWAP, args);
	case DAT_IB_UD_CM_FREE_OP:
	case DAT_IB_UD_AH_FREE_OP:
		return free_resolution(handle, op == DAT_IB_UD_AH_FREE_OP, args);
	case DAT_IB_QUERY_COUNTERS_OP:
	case DAT_IB_PRINT_COUNTERS_OP:
		return read_counters(handle, op == DAT_IB_PRINT_COUNTERS_OP, args);
	case DAT_IB_START_COUNTERS_OP:
	case DAT_IB_STOP_COUNTERS_OP:
		return switch_counters(handle, args);
	case DAT_IB_OPEN_QUERY_OP:
		return open_query(handle, args);
	case DAT_IB_CLOSE_QUERY_OP:
		return dapl_ia_close(handle, DAT_CLOSE_ABRUPT_FLAG);
	default:
		/* The others that have a name are collectives. */
		return op >= 0 && op <= DAT_IB_UD_AH_FREE_OP ?
			       DAPL_UNSUPPORTED :
			       DAPL_ERROR(DAT_NOT_IMPLEMENTED, DAT_NO_SUBTYPE);
	}
}

/* A datagram is spared the stack frame that the other operations need. */
DAT_RETURN dapl_handle_extendedop(DAT_HANDLE handle, DAT_EXTENDED_OP op, va_list args)
{
	return op == DAT_IB_UD_SEND_OP ? post_datagram(handle, args) : serve(handle, op, args);
}
