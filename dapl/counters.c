// SPDX-License-Identifier: BSD-2-Clause
/* The counters of the IB extensions: reading what each object keeps under its own locks. */
#include <string.h>

#include "dapl/counters.h"
#include "dapl/ep.h"

#define NAME(counter) [DCNT_##counter] = "DCNT_" #counter

/* The others count what only a connection manager or a fabric knows, and stay 0. */
static const char *const ia_names[DCNT_IA_ALL_COUNTERS] = {
	NAME(IA_PZ_CREATE),	   NAME(IA_PZ_FREE),	    NAME(IA_LMR_CREATE),
	NAME(IA_LMR_FREE),	   NAME(IA_RMR_CREATE),	    NAME(IA_RMR_FREE),
	NAME(IA_PSP_CREATE),	   NAME(IA_PSP_CREATE_ANY), NAME(IA_PSP_FREE),
	NAME(IA_RSP_CREATE),	   NAME(IA_RSP_FREE),	    NAME(IA_EVD_CREATE),
	NAME(IA_EVD_FREE),	   NAME(IA_EP_CREATE),	    NAME(IA_EP_FREE),
	NAME(IA_SRQ_CREATE),	   NAME(IA_SRQ_FREE),	    NAME(IA_SP_CR),
	NAME(IA_SP_CR_ACCEPTED),   NAME(IA_SP_CR_REJECTED), NAME(IA_ASYNC_ERROR),
	NAME(IA_CM_LISTEN),	   NAME(IA_CM_REQ_TX),	    NAME(IA_CM_REQ_RX),
	NAME(IA_CM_USER_REJ_RX),   NAME(IA_CM_ACTIVE_EST),  NAME(IA_CM_PASSIVE_EST),
	NAME(IA_CM_ERR_REQ_FULLQ), NAME(IA_CM_ERR_TIMEOUT), NAME(IA_CM_ERR_REJ_RX),
};

static const char *const ep_names[DCNT_EP_ALL_COUNTERS] = {
	NAME(EP_CONNECT),	 NAME(EP_DISCONNECT),
	NAME(EP_POST_SEND),	 NAME(EP_POST_SEND_DATA),
	NAME(EP_POST_RECV),	 NAME(EP_POST_RECV_DATA),
	NAME(EP_POST_WRITE),	 NAME(EP_POST_WRITE_DATA),
	NAME(EP_POST_WRITE_IMM), NAME(EP_POST_WRITE_IMM_DATA),
	NAME(EP_POST_READ),	 NAME(EP_POST_READ_DATA),
	NAME(EP_POST_CMP_SWAP),	 NAME(EP_POST_FETCH_ADD),
	NAME(EP_RECV),		 NAME(EP_RECV_DATA),
	NAME(EP_POST_SEND_UD),	 NAME(EP_POST_SEND_UD_DATA),
	NAME(EP_RECV_UD),	 NAME(EP_RECV_UD_DATA),
	NAME(EP_RECV_RDMA_IMM),	 NAME(EP_RECV_RDMA_IMM_DATA),
};

static const char *const evd_names[DCNT_EVD_ALL_COUNTERS] = {
	NAME(EVD_WAIT),	   NAME(EVD_WAIT_BLOCKED),  NAME(EVD_WAIT_NOTIFY),
	NAME(EVD_DEQUEUE), NAME(EVD_DEQUEUE_FOUND), NAME(EVD_DEQUEUE_NOT_FOUND),
};

/* A copy of one object's counters. */
struct reading {
	const char *const *names;
	int count;
	int first; /* the ones that were asked for */
	int end;
	uint64_t values[DCNT_IA_ALL_COUNTERS];
};

/* The counter after the last one stands for all. */
static bool choose(struct reading *reading, const char *const *names, int count, int counter)
{
	reading->names = names;
	reading->count = count;
	reading->first = counter == count ? 0 : counter;
	reading->end = counter == count ? count : counter + 1;
	return counter >= 0 && counter <= count;
}

static void copy(struct reading *reading, uint64_t *counters, bool reset)
{
	memcpy(reading->values, counters, (size_t)reading->count * sizeof(*counters));
	for (int i = reading->first; reset && i < reading->end; i++)
		counters[i] = 0;
}

static void read_ep(struct dapl_ep *ep, struct reading *reading, bool reset)
{
	struct dapl_wq *receives = &ep->wq[DAPL_RECEIVES];

	dapl_evd_lock(receives->evd);
	dapl_lock(&ep->obj.lock);
	ep->counters[DCNT_EP_RECV] += receives->successes;
	ep->counters[DCNT_EP_RECV_DATA] += receives->bytes;
	receives->successes = 0;
	receives->bytes = 0;
	copy(reading, ep->counters, reset);
	dapl_unlock(&ep->obj.lock);
	dapl_unlock(&receives->evd->obj.lock);
}

void dapl_counters_of_ep(struct dapl_ep *ep, uint64_t values[DCNT_EP_ALL_COUNTERS])
{
	struct reading reading = { .count = DCNT_EP_ALL_COUNTERS };

	read_ep(ep, &reading, false);
	memcpy(values, reading.values, DCNT_EP_ALL_COUNTERS * sizeof(*values));
}

/* A dequeue counts its outcome alone, so the total is kept as what resets have made it differ by.
 */
static void read_evd(struct dapl_evd *evd, struct reading *reading, bool reset)
{
	uint64_t *counters = evd->counters;

	dapl_evd_lock(evd);
	counters[DCNT_EVD_DEQUEUE] +=
		counters[DCNT_EVD_DEQUEUE_FOUND] + counters[DCNT_EVD_DEQUEUE_NOT_FOUND];
	copy(reading, counters, reset);
	counters[DCNT_EVD_DEQUEUE] -=
		counters[DCNT_EVD_DEQUEUE_FOUND] + counters[DCNT_EVD_DEQUEUE_NOT_FOUND];
	dapl_unlock(&evd->obj.lock);
}

static DAT_RETURN take_reading(DAT_HANDLE handle, int counter, bool reset, struct reading *reading)
{
	DAPL_GUARD(guard);
	struct dapl_evd *evd = dapl_enter(&guard, handle, DAT_HANDLE_TYPE_EVD);
	struct dapl_ep *ep = dapl_enter(&guard, handle, DAT_HANDLE_TYPE_EP);
	struct dapl_ia *ia = dapl_enter(&guard, handle, DAT_HANDLE_TYPE_IA);

	if (ia && choose(reading, ia_names, DCNT_IA_ALL_COUNTERS, counter))
		copy(reading, ia->counters, reset);
	else if (ep && choose(reading, ep_names, DCNT_EP_ALL_COUNTERS, counter))
		read_ep(ep, reading, reset);
	else if (evd && choose(reading, evd_names, DCNT_EVD_ALL_COUNTERS, counter))
		read_evd(evd, reading, reset);
	else
		return ia || ep || evd ? DAPL_BAD_ARG(2) :
					 DAPL_ERROR(DAT_INVALID_HANDLE, DAT_INVALID_HANDLE1);
	return DAT_SUCCESS;
}

DAT_RETURN dapl_counters_query(DAT_HANDLE handle, int counter, DAT_UINT64 *values, bool reset)
{
	struct reading reading = { 0 };
	DAT_RETURN ret;

	if (!values)
		return DAPL_BAD_ARG(3);
	ret = take_reading(handle, counter, reset, &reading);
	for (int i = reading.first; !ret && i < reading.end; i++)
		*values++ = reading.values[i];
	return ret;
}

DAT_RETURN dapl_counters_print(DAT_HANDLE handle, int counter, bool reset)
{
	struct reading reading = { 0 };
	const DAT_RETURN ret = take_reading(handle, counter, reset, &reading);

	for (int i = reading.first; !ret && i < reading.end; i++)
		if (reading.names[i])
			dapl_print("%p %s = %llu", handle, reading.names[i],
				   (unsigned long long)reading.values[i]);
	return ret;
}
