// SPDX-License-Identifier: BSD-2-Clause
/* Passes each call to the provider of its first argument. */
#include <stdarg.h>

#include "internal.h"

/* One compare and a tail call. A small value is null, or an IA where none belongs. */
#define TO_OBJECT(subtype, slot, handle, ...)        \
	(__builtin_expect(dat_is_small(handle), 0) ? \
		 DAT_FAIL(INVALID_HANDLE, subtype) : \
		 DAT_HANDLE_TO_PROVIDER(handle)->slot(handle, ##__VA_ARGS__))

/* Converts the handle first. The provider stays loaded even if another thread closes the IA. */
#define TO_IA(slot, ia, ...)                                                        \
	({                                                                          \
		struct dat_entry *entry = dat_ia_resolve(&(ia));                    \
		DAT_RETURN result = DAT_FAIL(INVALID_HANDLE, INVALID_HANDLE_IA);    \
		if (entry) {                                                        \
			result = DAT_HANDLE_TO_PROVIDER(ia)->slot(ia, __VA_ARGS__); \
			dat_provider_put(entry);                                    \
		}                                                                   \
		result;                                                             \
	})

#define TO_ANY(slot, handle, ...)                                              \
	(dat_is_small(handle) && (handle) ? TO_IA(slot, handle, __VA_ARGS__) : \
					    TO_OBJECT(INVALID_HANDLE1, slot, handle, __VA_ARGS__))

DAT_RETURN dat_set_consumer_context(DAT_HANDLE handle, DAT_CONTEXT context)
{
	return TO_ANY(set_consumer_context_func, handle, context);
}

DAT_RETURN dat_get_consumer_context(DAT_HANDLE handle, DAT_CONTEXT *context)
{
	return TO_ANY(get_consumer_context_func, handle, context);
}

DAT_RETURN dat_get_handle_type(DAT_HANDLE handle, DAT_HANDLE_TYPE *type)
{
	return TO_ANY(get_handle_type_func, handle, type);
}

DAT_RETURN dat_ia_query(DAT_IA_HANDLE ia, DAT_EVD_HANDLE *async_evd, DAT_IA_ATTR_MASK ia_mask,
			DAT_IA_ATTR *ia_attr, DAT_PROVIDER_ATTR_MASK provider_mask,
			DAT_PROVIDER_ATTR *provider_attr)
{
	return TO_IA(ia_query_func, ia, async_evd, ia_mask, ia_attr, provider_mask, provider_attr);
}

DAT_RETURN dat_pz_create(DAT_IA_HANDLE ia, DAT_PZ_HANDLE *pz)
{
	return TO_IA(pz_create_func, ia, pz);
}

DAT_RETURN dat_pz_query(DAT_PZ_HANDLE pz, DAT_PZ_PARAM_MASK mask, DAT_PZ_PARAM *param)
{
	return TO_OBJECT(INVALID_HANDLE_PZ, pz_query_func, pz, mask, param);
}

DAT_RETURN dat_pz_free(DAT_PZ_HANDLE pz)
{
	return TO_OBJECT(INVALID_HANDLE_PZ, pz_free_func, pz);
}

DAT_RETURN dat_lmr_create(DAT_IA_HANDLE ia, DAT_MEM_TYPE mem_type, DAT_REGION_DESCRIPTION region,
			  DAT_VLEN length, DAT_PZ_HANDLE pz, DAT_MEM_PRIV_FLAGS privileges,
			  DAT_VA_TYPE va_type, DAT_LMR_HANDLE *lmr, DAT_LMR_CONTEXT *lmr_context,
			  DAT_RMR_CONTEXT *rmr_context, DAT_VLEN *registered_length,
			  DAT_VADDR *registered_address)
{
	return TO_IA(lmr_create_func, ia, mem_type, region, length, pz, privileges, va_type, lmr,
		     lmr_context, rmr_context, registered_length, registered_address);
}

DAT_RETURN dat_lmr_query(DAT_LMR_HANDLE lmr, DAT_LMR_PARAM_MASK mask, DAT_LMR_PARAM *param)
{
	return TO_OBJECT(INVALID_HANDLE_LMR, lmr_query_func, lmr, mask, param);
}

DAT_RETURN dat_lmr_free(DAT_LMR_HANDLE lmr)
{
	return TO_OBJECT(INVALID_HANDLE_LMR, lmr_free_func, lmr);
}

DAT_RETURN dat_lmr_sync_rdma_read(DAT_IA_HANDLE ia, const DAT_LMR_TRIPLET *local_iov,
				  DAT_VLEN segments)
{
	return TO_IA(lmr_sync_rdma_read_func, ia, local_iov, segments);
}

DAT_RETURN dat_lmr_sync_rdma_write(DAT_IA_HANDLE ia, const DAT_LMR_TRIPLET *local_iov,
				   DAT_VLEN segments)
{
	return TO_IA(lmr_sync_rdma_write_func, ia, local_iov, segments);
}

DAT_RETURN dat_rmr_create(DAT_PZ_HANDLE pz, DAT_RMR_HANDLE *rmr)
{
	return TO_OBJECT(INVALID_HANDLE_PZ, rmr_create_func, pz, rmr);
}

DAT_RETURN dat_rmr_create_for_ep(DAT_PZ_HANDLE pz, DAT_RMR_HANDLE *rmr)
{
	return TO_OBJECT(INVALID_HANDLE_PZ, rmr_create_for_ep_func, pz, rmr);
}

DAT_RETURN dat_rmr_query(DAT_RMR_HANDLE rmr, DAT_RMR_PARAM_MASK mask, DAT_RMR_PARAM *param)
{
	return TO_OBJECT(INVALID_HANDLE_RMR, rmr_query_func, rmr, mask, param);
}

DAT_RETURN dat_rmr_bind(DAT_RMR_HANDLE rmr, DAT_LMR_HANDLE lmr, const DAT_LMR_TRIPLET *range,
			DAT_MEM_PRIV_FLAGS privileges, DAT_VA_TYPE va_type, DAT_EP_HANDLE ep,
			DAT_RMR_COOKIE cookie, DAT_COMPLETION_FLAGS flags,
			DAT_RMR_CONTEXT *rmr_context)
{
	return TO_OBJECT(INVALID_HANDLE_RMR, rmr_bind_func, rmr, lmr, range, privileges, va_type,
			 ep, cookie, flags, rmr_context);
}

DAT_RETURN dat_rmr_free(DAT_RMR_HANDLE rmr)
{
	return TO_OBJECT(INVALID_HANDLE_RMR, rmr_free_func, rmr);
}

DAT_RETURN dat_cno_create(DAT_IA_HANDLE ia, DAT_OS_WAIT_PROXY_AGENT agent, DAT_CNO_HANDLE *cno)
{
	return TO_IA(cno_create_func, ia, agent, cno);
}

DAT_RETURN dat_cno_fd_create(DAT_IA_HANDLE ia, DAT_FD *fd, DAT_CNO_HANDLE *cno)
{
	return TO_IA(cno_fd_create_func, ia, fd, cno);
}

DAT_RETURN dat_cno_modify_agent(DAT_CNO_HANDLE cno, DAT_OS_WAIT_PROXY_AGENT agent)
{
	return TO_OBJECT(INVALID_HANDLE_CNO, cno_modify_agent_func, cno, agent);
}

DAT_RETURN dat_cno_query(DAT_CNO_HANDLE cno, DAT_CNO_PARAM_MASK mask, DAT_CNO_PARAM *param)
{
	return TO_OBJECT(INVALID_HANDLE_CNO, cno_query_func, cno, mask, param);
}

DAT_RETURN dat_cno_free(DAT_CNO_HANDLE cno)
{
	return TO_OBJECT(INVALID_HANDLE_CNO, cno_free_func, cno);
}

DAT_RETURN dat_cno_wait(DAT_CNO_HANDLE cno, DAT_TIMEOUT timeout, DAT_EVD_HANDLE *evd)
{
	return TO_OBJECT(INVALID_HANDLE_CNO, cno_wait_func, cno, timeout, evd);
}

DAT_RETURN dat_cno_trigger(DAT_CNO_HANDLE cno, DAT_EVD_HANDLE *evd)
{
	return TO_OBJECT(INVALID_HANDLE_CNO, cno_trigger_func, cno, evd);
}

DAT_RETURN dat_evd_create(DAT_IA_HANDLE ia, DAT_COUNT min_qlen, DAT_CNO_HANDLE cno,
			  DAT_EVD_FLAGS flags, DAT_EVD_HANDLE *evd)
{
	return TO_IA(evd_create_func, ia, min_qlen, cno, flags, evd);
}

DAT_RETURN dat_evd_resize(DAT_EVD_HANDLE evd, DAT_COUNT min_qlen)
{
	return TO_OBJECT(INVALID_HANDLE1, evd_resize_func, evd, min_qlen);
}

DAT_RETURN dat_evd_post_se(DAT_EVD_HANDLE evd, const DAT_EVENT *event)
{
	return TO_OBJECT(INVALID_HANDLE1, evd_post_se_func, evd, event);
}

DAT_RETURN dat_evd_dequeue(DAT_EVD_HANDLE evd, DAT_EVENT *event)
{
	return TO_OBJECT(INVALID_HANDLE1, evd_dequeue_func, evd, event);
}

DAT_RETURN dat_evd_wait(DAT_EVD_HANDLE evd, DAT_TIMEOUT timeout, DAT_COUNT threshold,
			DAT_EVENT *event, DAT_COUNT *nmore)
{
	return TO_OBJECT(INVALID_HANDLE1, evd_wait_func, evd, timeout, threshold, event, nmore);
}

DAT_RETURN dat_evd_query(DAT_EVD_HANDLE evd, DAT_EVD_PARAM_MASK mask, DAT_EVD_PARAM *param)
{
	return TO_OBJECT(INVALID_HANDLE1, evd_query_func, evd, mask, param);
}

DAT_RETURN dat_evd_free(DAT_EVD_HANDLE evd)
{
	return TO_OBJECT(INVALID_HANDLE1, evd_free_func, evd);
}

DAT_RETURN dat_evd_modify_cno(DAT_EVD_HANDLE evd, DAT_CNO_HANDLE cno)
{
	return TO_OBJECT(INVALID_HANDLE1, evd_modify_cno_func, evd, cno);
}

DAT_RETURN dat_evd_enable(DAT_EVD_HANDLE evd)
{
	return TO_OBJECT(INVALID_HANDLE1, evd_enable_func, evd);
}

DAT_RETURN dat_evd_disable(DAT_EVD_HANDLE evd)
{
	return TO_OBJECT(INVALID_HANDLE1, evd_disable_func, evd);
}

DAT_RETURN dat_evd_set_unwaitable(DAT_EVD_HANDLE evd)
{
	return TO_OBJECT(INVALID_HANDLE1, evd_set_unwaitable_func, evd);
}

DAT_RETURN dat_evd_clear_unwaitable(DAT_EVD_HANDLE evd)
{
	return TO_OBJECT(INVALID_HANDLE1, evd_clear_unwaitable_func, evd);
}

DAT_RETURN dat_srq_create(DAT_IA_HANDLE ia, DAT_PZ_HANDLE pz, DAT_SRQ_ATTR *attr,
			  DAT_SRQ_HANDLE *srq)
{
	return TO_IA(srq_create_func, ia, pz, attr, srq);
}

DAT_RETURN dat_srq_free(DAT_SRQ_HANDLE srq)
{
	return TO_OBJECT(INVALID_HANDLE_SRQ, srq_free_func, srq);
}

DAT_RETURN dat_srq_post_recv(DAT_SRQ_HANDLE srq, DAT_COUNT segments, DAT_LMR_TRIPLET *local_iov,
			     DAT_DTO_COOKIE cookie)
{
	return TO_OBJECT(INVALID_HANDLE_SRQ, srq_post_recv_func, srq, segments, local_iov, cookie);
}

DAT_RETURN dat_srq_query(DAT_SRQ_HANDLE srq, DAT_SRQ_PARAM_MASK mask, DAT_SRQ_PARAM *param)
{
	return TO_OBJECT(INVALID_HANDLE_SRQ, srq_query_func, srq, mask, param);
}

DAT_RETURN dat_srq_resize(DAT_SRQ_HANDLE srq, DAT_COUNT max_recv_dtos)
{
	return TO_OBJECT(INVALID_HANDLE_SRQ, srq_resize_func, srq, max_recv_dtos);
}

DAT_RETURN dat_srq_set_lw(DAT_SRQ_HANDLE srq, DAT_COUNT low_watermark)
{
	return TO_OBJECT(INVALID_HANDLE_SRQ, srq_set_lw_func, srq, low_watermark);
}

DAT_RETURN dat_ep_create(DAT_IA_HANDLE ia, DAT_PZ_HANDLE pz, DAT_EVD_HANDLE recv_evd,
			 DAT_EVD_HANDLE request_evd, DAT_EVD_HANDLE connect_evd,
			 const DAT_EP_ATTR *attr, DAT_EP_HANDLE *ep)
{
	return TO_IA(ep_create_func, ia, pz, recv_evd, request_evd, connect_evd, attr, ep);
}

DAT_RETURN dat_ep_create_with_srq(DAT_IA_HANDLE ia, DAT_PZ_HANDLE pz, DAT_EVD_HANDLE recv_evd,
				  DAT_EVD_HANDLE request_evd, DAT_EVD_HANDLE connect_evd,
				  DAT_SRQ_HANDLE srq, const DAT_EP_ATTR *attr, DAT_EP_HANDLE *ep)
{
	return TO_IA(ep_create_with_srq_func, ia, pz, recv_evd, request_evd, connect_evd, srq, attr,
		     ep);
}

DAT_RETURN dat_ep_query(DAT_EP_HANDLE ep, DAT_EP_PARAM_MASK mask, DAT_EP_PARAM *param)
{
	return TO_OBJECT(INVALID_HANDLE_EP, ep_query_func, ep, mask, param);
}

DAT_RETURN dat_ep_modify(DAT_EP_HANDLE ep, DAT_EP_PARAM_MASK mask, const DAT_EP_PARAM *param)
{
	return TO_OBJECT(INVALID_HANDLE_EP, ep_modify_func, ep, mask, param);
}

DAT_RETURN dat_ep_connect(DAT_EP_HANDLE ep, DAT_IA_ADDRESS_PTR address, DAT_CONN_QUAL conn_qual,
			  DAT_TIMEOUT timeout, DAT_COUNT size, DAT_PVOID private_data, DAT_QOS qos,
			  DAT_CONNECT_FLAGS flags)
{
	return TO_OBJECT(INVALID_HANDLE_EP, ep_connect_func, ep, address, conn_qual, timeout, size,
			 private_data, qos, flags);
}

DAT_RETURN dat_ep_dup_connect(DAT_EP_HANDLE ep, DAT_EP_HANDLE connected_ep, DAT_TIMEOUT timeout,
			      DAT_COUNT size, DAT_PVOID private_data, DAT_QOS qos)
{
	return TO_OBJECT(INVALID_HANDLE_EP, ep_dup_connect_func, ep, connected_ep, timeout, size,
			 private_data, qos);
}

DAT_RETURN dat_ep_common_connect(DAT_EP_HANDLE ep, DAT_IA_ADDRESS_PTR address, DAT_TIMEOUT timeout,
				 DAT_COUNT size, DAT_PVOID private_data)
{
	return TO_OBJECT(INVALID_HANDLE_EP, ep_common_connect_func, ep, address, timeout, size,
			 private_data);
}

DAT_RETURN dat_ep_disconnect(DAT_EP_HANDLE ep, DAT_CLOSE_FLAGS flags)
{
	return TO_OBJECT(INVALID_HANDLE_EP, ep_disconnect_func, ep, flags);
}

DAT_RETURN dat_ep_post_send(DAT_EP_HANDLE ep, DAT_COUNT segments, DAT_LMR_TRIPLET *local_iov,
			    DAT_DTO_COOKIE cookie, DAT_COMPLETION_FLAGS flags)
{
	return TO_OBJECT(INVALID_HANDLE_EP, ep_post_send_func, ep, segments, local_iov, cookie,
			 flags);
}

DAT_RETURN dat_ep_post_send_with_invalidate(DAT_EP_HANDLE ep, DAT_COUNT segments,
					    DAT_LMR_TRIPLET *local_iov, DAT_DTO_COOKIE cookie,
					    DAT_COMPLETION_FLAGS flags, DAT_BOOLEAN invalidate,
					    DAT_RMR_CONTEXT rmr_context)
{
	return TO_OBJECT(INVALID_HANDLE_EP, ep_post_send_with_invalidate_func, ep, segments,
			 local_iov, cookie, flags, invalidate, rmr_context);
}

DAT_RETURN dat_ep_post_recv(DAT_EP_HANDLE ep, DAT_COUNT segments, DAT_LMR_TRIPLET *local_iov,
			    DAT_DTO_COOKIE cookie, DAT_COMPLETION_FLAGS flags)
{
	return TO_OBJECT(INVALID_HANDLE_EP, ep_post_recv_func, ep, segments, local_iov, cookie,
			 flags);
}

DAT_RETURN dat_ep_post_rdma_read(DAT_EP_HANDLE ep, DAT_COUNT segments, DAT_LMR_TRIPLET *local_iov,
				 DAT_DTO_COOKIE cookie, const DAT_RMR_TRIPLET *remote,
				 DAT_COMPLETION_FLAGS flags)
{
	return TO_OBJECT(INVALID_HANDLE_EP, ep_post_rdma_read_func, ep, segments, local_iov, cookie,
			 remote, flags);
}

DAT_RETURN dat_ep_post_rdma_read_to_rmr(DAT_EP_HANDLE ep, const DAT_RMR_TRIPLET *local,
					DAT_DTO_COOKIE cookie, const DAT_RMR_TRIPLET *remote,
					DAT_COMPLETION_FLAGS flags)
{
	return TO_OBJECT(INVALID_HANDLE_EP, ep_post_rdma_read_to_rmr_func, ep, local, cookie,
			 remote, flags);
}

DAT_RETURN dat_ep_post_rdma_write(DAT_EP_HANDLE ep, DAT_COUNT segments, DAT_LMR_TRIPLET *local_iov,
				  DAT_DTO_COOKIE cookie, const DAT_RMR_TRIPLET *remote,
				  DAT_COMPLETION_FLAGS flags)
{
	return TO_OBJECT(INVALID_HANDLE_EP, ep_post_rdma_write_func, ep, segments, local_iov,
			 cookie, remote, flags);
}

DAT_RETURN dat_ep_get_status(DAT_EP_HANDLE ep, DAT_EP_STATE *state, DAT_BOOLEAN *recv_idle,
			     DAT_BOOLEAN *request_idle)
{
	return TO_OBJECT(INVALID_HANDLE_EP, ep_get_status_func, ep, state, recv_idle, request_idle);
}

DAT_RETURN dat_ep_free(DAT_EP_HANDLE ep)
{
	return TO_OBJECT(INVALID_HANDLE_EP, ep_free_func, ep);
}

DAT_RETURN dat_ep_reset(DAT_EP_HANDLE ep)
{
	return TO_OBJECT(INVALID_HANDLE_EP, ep_reset_func, ep);
}

DAT_RETURN dat_ep_recv_query(DAT_EP_HANDLE ep, DAT_COUNT *allocated, DAT_COUNT *span)
{
	return TO_OBJECT(INVALID_HANDLE_EP, ep_recv_query_func, ep, allocated, span);
}

DAT_RETURN dat_ep_set_watermark(DAT_EP_HANDLE ep, DAT_COUNT soft, DAT_COUNT hard)
{
	return TO_OBJECT(INVALID_HANDLE_EP, ep_set_watermark_func, ep, soft, hard);
}

DAT_RETURN dat_psp_create(DAT_IA_HANDLE ia, DAT_CONN_QUAL conn_qual, DAT_EVD_HANDLE evd,
			  DAT_PSP_FLAGS flags, DAT_PSP_HANDLE *psp)
{
	return TO_IA(psp_create_func, ia, conn_qual, evd, flags, psp);
}

DAT_RETURN dat_psp_create_any(DAT_IA_HANDLE ia, DAT_CONN_QUAL *conn_qual, DAT_EVD_HANDLE evd,
			      DAT_PSP_FLAGS flags, DAT_PSP_HANDLE *psp)
{
	return TO_IA(psp_create_any_func, ia, conn_qual, evd, flags, psp);
}

DAT_RETURN dat_psp_query(DAT_PSP_HANDLE psp, DAT_PSP_PARAM_MASK mask, DAT_PSP_PARAM *param)
{
	return TO_OBJECT(INVALID_HANDLE_PSP, psp_query_func, psp, mask, param);
}

DAT_RETURN dat_psp_free(DAT_PSP_HANDLE psp)
{
	return TO_OBJECT(INVALID_HANDLE_PSP, psp_free_func, psp);
}

DAT_RETURN dat_rsp_create(DAT_IA_HANDLE ia, DAT_CONN_QUAL conn_qual, DAT_EP_HANDLE ep,
			  DAT_EVD_HANDLE evd, DAT_RSP_HANDLE *rsp)
{
	return TO_IA(rsp_create_func, ia, conn_qual, ep, evd, rsp);
}

DAT_RETURN dat_rsp_query(DAT_RSP_HANDLE rsp, DAT_RSP_PARAM_MASK mask, DAT_RSP_PARAM *param)
{
	return TO_OBJECT(INVALID_HANDLE_RSP, rsp_query_func, rsp, mask, param);
}

DAT_RETURN dat_rsp_free(DAT_RSP_HANDLE rsp)
{
	return TO_OBJECT(INVALID_HANDLE_RSP, rsp_free_func, rsp);
}

DAT_RETURN dat_csp_create(DAT_IA_HANDLE ia, DAT_COMM *comm, DAT_IA_ADDRESS_PTR address,
			  DAT_EVD_HANDLE evd, DAT_CSP_HANDLE *csp)
{
	return TO_IA(csp_create_func, ia, comm, address, evd, csp);
}

DAT_RETURN dat_csp_query(DAT_CSP_HANDLE csp, DAT_CSP_PARAM_MASK mask, DAT_CSP_PARAM *param)
{
	return TO_OBJECT(INVALID_HANDLE_CSP, csp_query_func, csp, mask, param);
}

DAT_RETURN dat_csp_free(DAT_CSP_HANDLE csp)
{
	return TO_OBJECT(INVALID_HANDLE_CSP, csp_free_func, csp);
}

DAT_RETURN dat_cr_query(DAT_CR_HANDLE cr, DAT_CR_PARAM_MASK mask, DAT_CR_PARAM *param)
{
	return TO_OBJECT(INVALID_HANDLE_CR, cr_query_func, cr, mask, param);
}

DAT_RETURN dat_cr_accept(DAT_CR_HANDLE cr, DAT_EP_HANDLE ep, DAT_COUNT size, DAT_PVOID private_data)
{
	return TO_OBJECT(INVALID_HANDLE_CR, cr_accept_func, cr, ep, size, private_data);
}

DAT_RETURN dat_cr_reject(DAT_CR_HANDLE cr, DAT_COUNT size, DAT_PVOID private_data)
{
	return TO_OBJECT(INVALID_HANDLE_CR, cr_reject_func, cr, size, private_data);
}

DAT_RETURN dat_cr_handoff(DAT_CR_HANDLE cr, DAT_CONN_QUAL conn_qual)
{
	return TO_OBJECT(INVALID_HANDLE_CR, cr_handoff_func, cr, conn_qual);
}

DAT_RETURN dat_extension_op(DAT_HANDLE handle, DAT_EXTENDED_OP op, ...)
{
	DAT_RETURN ret;
	va_list args;

	va_start(args, op);
	if (op == DAT_OPEN_EXTENSION_BASE)
		ret = dat_ia_open_query(&args);
	else if (op == DAT_CLOSE_EXTENSION_BASE)
		ret = dat_ia_close_query(handle, &args);
	else
		ret = TO_ANY(handle_extendedop_func, handle, op, args);
	va_end(args);
	return ret;
}
