/* SPDX-License-Identifier: BSD-2-Clause */
/* The types of the slots in a provider's table. */
#ifndef _DAT_REDIRECTION_H_
#define _DAT_REDIRECTION_H_

#include <stdarg.h>
#include <dat2/udat.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct dat_provider DAT_PROVIDER;

/* Every object of a provider begins with a pointer to its table. */
#ifndef DAT_HANDLE_TO_PROVIDER
#define DAT_HANDLE_TO_PROVIDER(handle) (*(DAT_PROVIDER **)(handle))
#endif

/* Each slot takes the arguments of the dat_ function of the same name. */
typedef DAT_RETURN (*DAT_IA_OPENV_FUNC)(DAT_NAME_PTR name, DAT_COUNT async_qlen,
					DAT_EVD_HANDLE *async_evd, DAT_IA_HANDLE *ia,
					DAT_UINT32 major, DAT_UINT32 minor,
					DAT_BOOLEAN thread_safe);
typedef DAT_RETURN (*DAT_IA_OPEN_FUNC)(DAT_NAME_PTR name, DAT_COUNT async_qlen,
				       DAT_EVD_HANDLE *async_evd, DAT_IA_HANDLE *ia);
typedef DAT_RETURN (*DAT_IA_QUERY_FUNC)(DAT_IA_HANDLE ia, DAT_EVD_HANDLE *async_evd,
					DAT_IA_ATTR_MASK ia_mask, DAT_IA_ATTR *ia_attr,
					DAT_PROVIDER_ATTR_MASK provider_mask,
					DAT_PROVIDER_ATTR *provider_attr);
typedef DAT_RETURN (*DAT_IA_CLOSE_FUNC)(DAT_IA_HANDLE ia, DAT_CLOSE_FLAGS flags);
typedef DAT_RETURN (*DAT_IA_HA_RELATED_FUNC)(DAT_IA_HANDLE ia, DAT_NAME_PTR name,
					     DAT_BOOLEAN *related);

typedef DAT_RETURN (*DAT_HANDLE_EXTENDEDOP_FUNC)(DAT_HANDLE handle, DAT_EXTENDED_OP op,
						 va_list args);
typedef DAT_RETURN (*DAT_SET_CONSUMER_CONTEXT_FUNC)(DAT_HANDLE handle, DAT_CONTEXT context);
typedef DAT_RETURN (*DAT_GET_CONSUMER_CONTEXT_FUNC)(DAT_HANDLE handle, DAT_CONTEXT *context);
typedef DAT_RETURN (*DAT_GET_HANDLE_TYPE_FUNC)(DAT_HANDLE handle, DAT_HANDLE_TYPE *type);

typedef DAT_RETURN (*DAT_PZ_CREATE_FUNC)(DAT_IA_HANDLE ia, DAT_PZ_HANDLE *pz);
typedef DAT_RETURN (*DAT_PZ_QUERY_FUNC)(DAT_PZ_HANDLE pz, DAT_PZ_PARAM_MASK mask,
					DAT_PZ_PARAM *param);
typedef DAT_RETURN (*DAT_PZ_FREE_FUNC)(DAT_PZ_HANDLE pz);

typedef DAT_RETURN (*DAT_LMR_CREATE_FUNC)(DAT_IA_HANDLE ia, DAT_MEM_TYPE mem_type,
					  DAT_REGION_DESCRIPTION region, DAT_VLEN length,
					  DAT_PZ_HANDLE pz, DAT_MEM_PRIV_FLAGS privileges,
					  DAT_VA_TYPE va_type, DAT_LMR_HANDLE *lmr,
					  DAT_LMR_CONTEXT *lmr_context,
					  DAT_RMR_CONTEXT *rmr_context, DAT_VLEN *registered_length,
					  DAT_VADDR *registered_address);
typedef DAT_RETURN (*DAT_LMR_QUERY_FUNC)(DAT_LMR_HANDLE lmr, DAT_LMR_PARAM_MASK mask,
					 DAT_LMR_PARAM *param);
typedef DAT_RETURN (*DAT_LMR_FREE_FUNC)(DAT_LMR_HANDLE lmr);
typedef DAT_RETURN (*DAT_LMR_SYNC_RDMA_READ_FUNC)(DAT_IA_HANDLE ia,
						  const DAT_LMR_TRIPLET *local_iov,
						  DAT_VLEN segments);
typedef DAT_RETURN (*DAT_LMR_SYNC_RDMA_WRITE_FUNC)(DAT_IA_HANDLE ia,
						   const DAT_LMR_TRIPLET *local_iov,
						   DAT_VLEN segments);

typedef DAT_RETURN (*DAT_RMR_CREATE_FUNC)(DAT_PZ_HANDLE pz, DAT_RMR_HANDLE *rmr);
typedef DAT_RETURN (*DAT_RMR_CREATE_FOR_EP_FUNC)(DAT_PZ_HANDLE pz, DAT_RMR_HANDLE *rmr);
typedef DAT_RETURN (*DAT_RMR_QUERY_FUNC)(DAT_RMR_HANDLE rmr, DAT_RMR_PARAM_MASK mask,
					 DAT_RMR_PARAM *param);
typedef DAT_RETURN (*DAT_RMR_BIND_FUNC)(DAT_RMR_HANDLE rmr, DAT_LMR_HANDLE lmr,
					const DAT_LMR_TRIPLET *range, DAT_MEM_PRIV_FLAGS privileges,
					DAT_VA_TYPE va_type, DAT_EP_HANDLE ep,
					DAT_RMR_COOKIE cookie, DAT_COMPLETION_FLAGS flags,
					DAT_RMR_CONTEXT *rmr_context);
typedef DAT_RETURN (*DAT_RMR_FREE_FUNC)(DAT_RMR_HANDLE rmr);

typedef DAT_RETURN (*DAT_CNO_CREATE_FUNC)(DAT_IA_HANDLE ia, DAT_OS_WAIT_PROXY_AGENT agent,
					  DAT_CNO_HANDLE *cno);
typedef DAT_RETURN (*DAT_CNO_FD_CREATE_FUNC)(DAT_IA_HANDLE ia, DAT_FD *fd, DAT_CNO_HANDLE *cno);
typedef DAT_RETURN (*DAT_CNO_MODIFY_AGENT_FUNC)(DAT_CNO_HANDLE cno, DAT_OS_WAIT_PROXY_AGENT agent);
typedef DAT_RETURN (*DAT_CNO_QUERY_FUNC)(DAT_CNO_HANDLE cno, DAT_CNO_PARAM_MASK mask,
					 DAT_CNO_PARAM *param);
typedef DAT_RETURN (*DAT_CNO_FREE_FUNC)(DAT_CNO_HANDLE cno);
typedef DAT_RETURN (*DAT_CNO_WAIT_FUNC)(DAT_CNO_HANDLE cno, DAT_TIMEOUT timeout,
					DAT_EVD_HANDLE *evd);
typedef DAT_RETURN (*DAT_CNO_TRIGGER_FUNC)(DAT_CNO_HANDLE cno, DAT_EVD_HANDLE *evd);

typedef DAT_RETURN (*DAT_EVD_CREATE_FUNC)(DAT_IA_HANDLE ia, DAT_COUNT min_qlen, DAT_CNO_HANDLE cno,
					  DAT_EVD_FLAGS flags, DAT_EVD_HANDLE *evd);
typedef DAT_RETURN (*DAT_EVD_RESIZE_FUNC)(DAT_EVD_HANDLE evd, DAT_COUNT min_qlen);
typedef DAT_RETURN (*DAT_EVD_POST_SE_FUNC)(DAT_EVD_HANDLE evd, const DAT_EVENT *event);
typedef DAT_RETURN (*DAT_EVD_DEQUEUE_FUNC)(DAT_EVD_HANDLE evd, DAT_EVENT *event);
typedef DAT_RETURN (*DAT_EVD_WAIT_FUNC)(DAT_EVD_HANDLE evd, DAT_TIMEOUT timeout,
					DAT_COUNT threshold, DAT_EVENT *event, DAT_COUNT *nmore);
typedef DAT_RETURN (*DAT_EVD_QUERY_FUNC)(DAT_EVD_HANDLE evd, DAT_EVD_PARAM_MASK mask,
					 DAT_EVD_PARAM *param);
typedef DAT_RETURN (*DAT_EVD_FREE_FUNC)(DAT_EVD_HANDLE evd);
typedef DAT_RETURN (*DAT_EVD_MODIFY_CNO_FUNC)(DAT_EVD_HANDLE evd, DAT_CNO_HANDLE cno);
typedef DAT_RETURN (*DAT_EVD_ENABLE_FUNC)(DAT_EVD_HANDLE evd);
typedef DAT_RETURN (*DAT_EVD_DISABLE_FUNC)(DAT_EVD_HANDLE evd);
typedef DAT_RETURN (*DAT_EVD_SET_UNWAITABLE_FUNC)(DAT_EVD_HANDLE evd);
typedef DAT_RETURN (*DAT_EVD_CLEAR_UNWAITABLE_FUNC)(DAT_EVD_HANDLE evd);

typedef DAT_RETURN (*DAT_SRQ_CREATE_FUNC)(DAT_IA_HANDLE ia, DAT_PZ_HANDLE pz, DAT_SRQ_ATTR *attr,
					  DAT_SRQ_HANDLE *srq);
typedef DAT_RETURN (*DAT_SRQ_FREE_FUNC)(DAT_SRQ_HANDLE srq);
typedef DAT_RETURN (*DAT_SRQ_POST_RECV_FUNC)(DAT_SRQ_HANDLE srq, DAT_COUNT segments,
					     DAT_LMR_TRIPLET *local_iov, DAT_DTO_COOKIE cookie);
typedef DAT_RETURN (*DAT_SRQ_QUERY_FUNC)(DAT_SRQ_HANDLE srq, DAT_SRQ_PARAM_MASK mask,
					 DAT_SRQ_PARAM *param);
typedef DAT_RETURN (*DAT_SRQ_RESIZE_FUNC)(DAT_SRQ_HANDLE srq, DAT_COUNT max_recv_dtos);
typedef DAT_RETURN (*DAT_SRQ_SET_LW_FUNC)(DAT_SRQ_HANDLE srq, DAT_COUNT low_watermark);

typedef DAT_RETURN (*DAT_EP_CREATE_FUNC)(DAT_IA_HANDLE ia, DAT_PZ_HANDLE pz,
					 DAT_EVD_HANDLE recv_evd, DAT_EVD_HANDLE request_evd,
					 DAT_EVD_HANDLE connect_evd, const DAT_EP_ATTR *attr,
					 DAT_EP_HANDLE *ep);
typedef DAT_RETURN (*DAT_EP_CREATE_WITH_SRQ_FUNC)(DAT_IA_HANDLE ia, DAT_PZ_HANDLE pz,
						  DAT_EVD_HANDLE recv_evd,
						  DAT_EVD_HANDLE request_evd,
						  DAT_EVD_HANDLE connect_evd, DAT_SRQ_HANDLE srq,
						  const DAT_EP_ATTR *attr, DAT_EP_HANDLE *ep);
typedef DAT_RETURN (*DAT_EP_QUERY_FUNC)(DAT_EP_HANDLE ep, DAT_EP_PARAM_MASK mask,
					DAT_EP_PARAM *param);
typedef DAT_RETURN (*DAT_EP_MODIFY_FUNC)(DAT_EP_HANDLE ep, DAT_EP_PARAM_MASK mask,
					 const DAT_EP_PARAM *param);
typedef DAT_RETURN (*DAT_EP_CONNECT_FUNC)(DAT_EP_HANDLE ep, DAT_IA_ADDRESS_PTR address,
					  DAT_CONN_QUAL conn_qual, DAT_TIMEOUT timeout,
					  DAT_COUNT size, DAT_PVOID private_data, DAT_QOS qos,
					  DAT_CONNECT_FLAGS flags);
typedef DAT_RETURN (*DAT_EP_DUP_CONNECT_FUNC)(DAT_EP_HANDLE ep, DAT_EP_HANDLE connected_ep,
					      DAT_TIMEOUT timeout, DAT_COUNT size,
					      DAT_PVOID private_data, DAT_QOS qos);
typedef DAT_RETURN (*DAT_EP_COMMON_CONNECT_FUNC)(DAT_EP_HANDLE ep, DAT_IA_ADDRESS_PTR address,
						 DAT_TIMEOUT timeout, DAT_COUNT size,
						 DAT_PVOID private_data);
typedef DAT_RETURN (*DAT_EP_DISCONNECT_FUNC)(DAT_EP_HANDLE ep, DAT_CLOSE_FLAGS flags);
typedef DAT_RETURN (*DAT_EP_POST_SEND_FUNC)(DAT_EP_HANDLE ep, DAT_COUNT segments,
					    DAT_LMR_TRIPLET *local_iov, DAT_DTO_COOKIE cookie,
					    DAT_COMPLETION_FLAGS flags);
typedef DAT_RETURN (*DAT_EP_POST_SEND_WITH_INVALIDATE_FUNC)(
	DAT_EP_HANDLE ep, DAT_COUNT segments, DAT_LMR_TRIPLET *local_iov, DAT_DTO_COOKIE cookie,
	DAT_COMPLETION_FLAGS flags, DAT_BOOLEAN invalidate, DAT_RMR_CONTEXT rmr_context);
typedef DAT_RETURN (*DAT_EP_POST_RECV_FUNC)(DAT_EP_HANDLE ep, DAT_COUNT segments,
					    DAT_LMR_TRIPLET *local_iov, DAT_DTO_COOKIE cookie,
					    DAT_COMPLETION_FLAGS flags);
typedef DAT_RETURN (*DAT_EP_POST_RDMA_READ_FUNC)(DAT_EP_HANDLE ep, DAT_COUNT segments,
						 DAT_LMR_TRIPLET *local_iov, DAT_DTO_COOKIE cookie,
						 const DAT_RMR_TRIPLET *remote,
						 DAT_COMPLETION_FLAGS flags);
typedef DAT_RETURN (*DAT_EP_POST_RDMA_READ_TO_RMR_FUNC)(DAT_EP_HANDLE ep,
							const DAT_RMR_TRIPLET *local,
							DAT_DTO_COOKIE cookie,
							const DAT_RMR_TRIPLET *remote,
							DAT_COMPLETION_FLAGS flags);
typedef DAT_RETURN (*DAT_EP_POST_RDMA_WRITE_FUNC)(DAT_EP_HANDLE ep, DAT_COUNT segments,
						  DAT_LMR_TRIPLET *local_iov, DAT_DTO_COOKIE cookie,
						  const DAT_RMR_TRIPLET *remote,
						  DAT_COMPLETION_FLAGS flags);
typedef DAT_RETURN (*DAT_EP_GET_STATUS_FUNC)(DAT_EP_HANDLE ep, DAT_EP_STATE *state,
					     DAT_BOOLEAN *recv_idle, DAT_BOOLEAN *request_idle);
typedef DAT_RETURN (*DAT_EP_FREE_FUNC)(DAT_EP_HANDLE ep);
typedef DAT_RETURN (*DAT_EP_RESET_FUNC)(DAT_EP_HANDLE ep);
typedef DAT_RETURN (*DAT_EP_RECV_QUERY_FUNC)(DAT_EP_HANDLE ep, DAT_COUNT *allocated,
					     DAT_COUNT *span);
typedef DAT_RETURN (*DAT_EP_SET_WATERMARK_FUNC)(DAT_EP_HANDLE ep, DAT_COUNT soft, DAT_COUNT hard);

typedef DAT_RETURN (*DAT_PSP_CREATE_FUNC)(DAT_IA_HANDLE ia, DAT_CONN_QUAL conn_qual,
					  DAT_EVD_HANDLE evd, DAT_PSP_FLAGS flags,
					  DAT_PSP_HANDLE *psp);
typedef DAT_RETURN (*DAT_PSP_CREATE_ANY_FUNC)(DAT_IA_HANDLE ia, DAT_CONN_QUAL *conn_qual,
					      DAT_EVD_HANDLE evd, DAT_PSP_FLAGS flags,
					      DAT_PSP_HANDLE *psp);
typedef DAT_RETURN (*DAT_PSP_QUERY_FUNC)(DAT_PSP_HANDLE psp, DAT_PSP_PARAM_MASK mask,
					 DAT_PSP_PARAM *param);
typedef DAT_RETURN (*DAT_PSP_FREE_FUNC)(DAT_PSP_HANDLE psp);
typedef DAT_RETURN (*DAT_RSP_CREATE_FUNC)(DAT_IA_HANDLE ia, DAT_CONN_QUAL conn_qual,
					  DAT_EP_HANDLE ep, DAT_EVD_HANDLE evd,
					  DAT_RSP_HANDLE *rsp);
typedef DAT_RETURN (*DAT_RSP_QUERY_FUNC)(DAT_RSP_HANDLE rsp, DAT_RSP_PARAM_MASK mask,
					 DAT_RSP_PARAM *param);
typedef DAT_RETURN (*DAT_RSP_FREE_FUNC)(DAT_RSP_HANDLE rsp);
typedef DAT_RETURN (*DAT_CSP_CREATE_FUNC)(DAT_IA_HANDLE ia, DAT_COMM *comm,
					  DAT_IA_ADDRESS_PTR address, DAT_EVD_HANDLE evd,
					  DAT_CSP_HANDLE *csp);
typedef DAT_RETURN (*DAT_CSP_QUERY_FUNC)(DAT_CSP_HANDLE csp, DAT_CSP_PARAM_MASK mask,
					 DAT_CSP_PARAM *param);
typedef DAT_RETURN (*DAT_CSP_FREE_FUNC)(DAT_CSP_HANDLE csp);

typedef DAT_RETURN (*DAT_CR_QUERY_FUNC)(DAT_CR_HANDLE cr, DAT_CR_PARAM_MASK mask,
					DAT_CR_PARAM *param);
typedef DAT_RETURN (*DAT_CR_ACCEPT_FUNC)(DAT_CR_HANDLE cr, DAT_EP_HANDLE ep, DAT_COUNT size,
					 DAT_PVOID private_data);
typedef DAT_RETURN (*DAT_CR_REJECT_FUNC)(DAT_CR_HANDLE cr, DAT_COUNT size, DAT_PVOID private_data);
typedef DAT_RETURN (*DAT_CR_HANDOFF_FUNC)(DAT_CR_HANDLE cr, DAT_CONN_QUAL conn_qual);

#ifdef __cplusplus
}
#endif

#endif
