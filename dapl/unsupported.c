// SPDX-License-Identifier: BSD-2-Clause
/* The entry points of the optional features that this provider does not offer. */
#include "dapl/api.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters,readability-non-const-parameter)

#define UNSUPPORTED(name, ...)              \
	DAT_RETURN dapl_##name(__VA_ARGS__) \
	{                                   \
		return DAPL_UNSUPPORTED;    \
	}

UNSUPPORTED(cr_handoff, DAT_HANDLE cr, DAT_CONN_QUAL qualifier)
UNSUPPORTED(csp_create, DAT_HANDLE ia, DAT_COMM *comm, DAT_IA_ADDRESS_PTR address, DAT_HANDLE evd,
	    DAT_HANDLE *csp)
UNSUPPORTED(csp_free, DAT_HANDLE csp)
UNSUPPORTED(csp_query, DAT_HANDLE csp, DAT_CSP_PARAM_MASK mask, DAT_CSP_PARAM *param)
UNSUPPORTED(ep_common_connect, DAT_HANDLE ep, DAT_IA_ADDRESS_PTR address, DAT_TIMEOUT timeout,
	    DAT_COUNT size, DAT_PVOID data)
UNSUPPORTED(ep_create_with_srq, DAT_HANDLE ia, DAT_HANDLE pz, DAT_HANDLE recv, DAT_HANDLE request,
	    DAT_HANDLE connect, DAT_HANDLE srq, const DAT_EP_ATTR *attr, DAT_HANDLE *ep)
UNSUPPORTED(ep_post_rdma_read_to_rmr, DAT_HANDLE ep, const DAT_RMR_TRIPLET *local,
	    DAT_DTO_COOKIE cookie, const DAT_RMR_TRIPLET *remote, DAT_COMPLETION_FLAGS flags)
UNSUPPORTED(ep_post_send_with_invalidate, DAT_HANDLE ep, DAT_COUNT segments, DAT_LMR_TRIPLET *iov,
	    DAT_DTO_COOKIE cookie, DAT_COMPLETION_FLAGS flags, DAT_BOOLEAN invalidate,
	    DAT_RMR_CONTEXT context)
UNSUPPORTED(ep_recv_query, DAT_HANDLE ep, DAT_COUNT *held, DAT_COUNT *span)
UNSUPPORTED(ep_set_watermark, DAT_HANDLE ep, DAT_COUNT soft, DAT_COUNT hard)
UNSUPPORTED(ia_ha_related, DAT_HANDLE ia, DAT_NAME_PTR name, DAT_BOOLEAN *related)
UNSUPPORTED(rmr_bind, DAT_HANDLE rmr, DAT_HANDLE lmr, const DAT_LMR_TRIPLET *range,
	    DAT_MEM_PRIV_FLAGS rights, DAT_VA_TYPE type, DAT_HANDLE ep, DAT_RMR_COOKIE cookie,
	    DAT_COMPLETION_FLAGS flags, DAT_RMR_CONTEXT *context)
UNSUPPORTED(rmr_create, DAT_HANDLE pz, DAT_HANDLE *rmr)
UNSUPPORTED(rmr_create_for_ep, DAT_HANDLE pz, DAT_HANDLE *rmr)
UNSUPPORTED(rmr_free, DAT_HANDLE rmr)
UNSUPPORTED(rmr_query, DAT_HANDLE rmr, DAT_RMR_PARAM_MASK mask, DAT_RMR_PARAM *param)
UNSUPPORTED(srq_create, DAT_HANDLE ia, DAT_HANDLE pz, DAT_SRQ_ATTR *attr, DAT_HANDLE *srq)
UNSUPPORTED(srq_free, DAT_HANDLE srq)
UNSUPPORTED(srq_post_recv, DAT_HANDLE srq, DAT_COUNT segments, DAT_LMR_TRIPLET *iov,
	    DAT_DTO_COOKIE cookie)
UNSUPPORTED(srq_query, DAT_HANDLE srq, DAT_SRQ_PARAM_MASK mask, DAT_SRQ_PARAM *param)
UNSUPPORTED(srq_resize, DAT_HANDLE srq, DAT_COUNT depth)
UNSUPPORTED(srq_set_lw, DAT_HANDLE srq, DAT_COUNT mark)

// NOLINTEND(misc-unused-parameters,readability-non-const-parameter)
