// SPDX-License-Identifier: BSD-2-Clause
/* The calls whose arguments are laid out alike in both versions. Only the result is translated. */
#include "v1.h"

/* Calls the function of 2.0 with the prototype of 1.2, whose types differ in name alone. */
#define FORWARD(name, ...)                                                                  \
	v1_return(((__typeof__(dat_##name) *)(void (*)(void))datp_calls.table.name##_func)( \
		__VA_ARGS__))

DAT_RETURN dat_cno_create(DAT_IA_HANDLE ia, DAT_OS_WAIT_PROXY_AGENT agent, DAT_CNO_HANDLE *cno)
{
	return FORWARD(cno_create, ia, agent, cno);
}

DAT_RETURN dat_cno_free(DAT_CNO_HANDLE cno)
{
	return FORWARD(cno_free, cno);
}

DAT_RETURN dat_cno_modify_agent(DAT_CNO_HANDLE cno, DAT_OS_WAIT_PROXY_AGENT agent)
{
	return FORWARD(cno_modify_agent, cno, agent);
}

DAT_RETURN dat_cno_wait(DAT_CNO_HANDLE cno, DAT_TIMEOUT timeout, DAT_EVD_HANDLE *evd)
{
	return FORWARD(cno_wait, cno, timeout, evd);
}

DAT_RETURN dat_cr_accept(DAT_CR_HANDLE cr, DAT_EP_HANDLE ep, DAT_COUNT size, DAT_PVOID private_data)
{
	return FORWARD(cr_accept, cr, ep, size, private_data);
}

DAT_RETURN dat_cr_handoff(DAT_CR_HANDLE cr, DAT_CONN_QUAL conn_qual)
{
	return FORWARD(cr_handoff, cr, conn_qual);
}

DAT_RETURN dat_cr_query(DAT_CR_HANDLE cr, DAT_CR_PARAM_MASK mask, DAT_CR_PARAM *param)
{
	return FORWARD(cr_query, cr, mask, param);
}

DAT_RETURN dat_ep_connect(DAT_EP_HANDLE ep, DAT_IA_ADDRESS_PTR address, DAT_CONN_QUAL conn_qual,
			  DAT_TIMEOUT timeout, DAT_COUNT size, DAT_PVOID private_data, DAT_QOS qos,
			  DAT_CONNECT_FLAGS flags)
{
	return FORWARD(ep_connect, ep, address, conn_qual, timeout, size, private_data, qos, flags);
}

DAT_RETURN dat_ep_disconnect(DAT_EP_HANDLE ep, DAT_CLOSE_FLAGS flags)
{
	return FORWARD(ep_disconnect, ep, flags);
}

DAT_RETURN dat_ep_dup_connect(DAT_EP_HANDLE ep, DAT_EP_HANDLE connected_ep, DAT_TIMEOUT timeout,
			      DAT_COUNT size, DAT_PVOID private_data, DAT_QOS qos)
{
	return FORWARD(ep_dup_connect, ep, connected_ep, timeout, size, private_data, qos);
}

DAT_RETURN dat_ep_free(DAT_EP_HANDLE ep)
{
	return FORWARD(ep_free, ep);
}

DAT_RETURN dat_ep_get_status(DAT_EP_HANDLE ep, DAT_EP_STATE *state, DAT_BOOLEAN *recv_idle,
			     DAT_BOOLEAN *request_idle)
{
	return FORWARD(ep_get_status, ep, state, recv_idle, request_idle);
}

DAT_RETURN dat_ep_recv_query(DAT_EP_HANDLE ep, DAT_COUNT *allocated, DAT_COUNT *span)
{
	return FORWARD(ep_recv_query, ep, allocated, span);
}

DAT_RETURN dat_ep_reset(DAT_EP_HANDLE ep)
{
	return FORWARD(ep_reset, ep);
}

DAT_RETURN dat_ep_set_watermark(DAT_EP_HANDLE ep, DAT_COUNT soft, DAT_COUNT hard)
{
	return FORWARD(ep_set_watermark, ep, soft, hard);
}

DAT_RETURN dat_evd_clear_unwaitable(DAT_EVD_HANDLE evd)
{
	return FORWARD(evd_clear_unwaitable, evd);
}

DAT_RETURN dat_evd_create(DAT_IA_HANDLE ia, DAT_COUNT min_qlen, DAT_CNO_HANDLE cno,
			  DAT_EVD_FLAGS flags, DAT_EVD_HANDLE *evd)
{
	return FORWARD(evd_create, ia, min_qlen, cno, flags, evd);
}

DAT_RETURN dat_evd_disable(DAT_EVD_HANDLE evd)
{
	return FORWARD(evd_disable, evd);
}

DAT_RETURN dat_evd_enable(DAT_EVD_HANDLE evd)
{
	return FORWARD(evd_enable, evd);
}

DAT_RETURN dat_evd_free(DAT_EVD_HANDLE evd)
{
	return FORWARD(evd_free, evd);
}

DAT_RETURN dat_evd_modify_cno(DAT_EVD_HANDLE evd, DAT_CNO_HANDLE cno)
{
	return FORWARD(evd_modify_cno, evd, cno);
}

DAT_RETURN dat_evd_query(DAT_EVD_HANDLE evd, DAT_EVD_PARAM_MASK mask, DAT_EVD_PARAM *param)
{
	return FORWARD(evd_query, evd, mask, param);
}

DAT_RETURN dat_evd_resize(DAT_EVD_HANDLE evd, DAT_COUNT min_qlen)
{
	return FORWARD(evd_resize, evd, min_qlen);
}

DAT_RETURN dat_evd_set_unwaitable(DAT_EVD_HANDLE evd)
{
	return FORWARD(evd_set_unwaitable, evd);
}

DAT_RETURN dat_get_consumer_context(DAT_HANDLE handle, DAT_CONTEXT *context)
{
	return FORWARD(get_consumer_context, handle, context);
}

DAT_RETURN dat_get_handle_type(DAT_HANDLE handle, DAT_HANDLE_TYPE *type)
{
	return FORWARD(get_handle_type, handle, type);
}

DAT_RETURN dat_ia_close(DAT_IA_HANDLE ia, DAT_CLOSE_FLAGS flags)
{
	return FORWARD(ia_close, ia, flags);
}

DAT_RETURN dat_lmr_free(DAT_LMR_HANDLE lmr)
{
	return FORWARD(lmr_free, lmr);
}

DAT_RETURN dat_psp_create(DAT_IA_HANDLE ia, DAT_CONN_QUAL conn_qual, DAT_EVD_HANDLE evd,
			  DAT_PSP_FLAGS flags, DAT_PSP_HANDLE *psp)
{
	return FORWARD(psp_create, ia, conn_qual, evd, flags, psp);
}

DAT_RETURN dat_psp_create_any(DAT_IA_HANDLE ia, DAT_CONN_QUAL *conn_qual, DAT_EVD_HANDLE evd,
			      DAT_PSP_FLAGS flags, DAT_PSP_HANDLE *psp)
{
	return FORWARD(psp_create_any, ia, conn_qual, evd, flags, psp);
}

DAT_RETURN dat_psp_free(DAT_PSP_HANDLE psp)
{
	return FORWARD(psp_free, psp);
}

DAT_RETURN dat_psp_query(DAT_PSP_HANDLE psp, DAT_PSP_PARAM_MASK mask, DAT_PSP_PARAM *param)
{
	return FORWARD(psp_query, psp, mask, param);
}

DAT_RETURN dat_pz_create(DAT_IA_HANDLE ia, DAT_PZ_HANDLE *pz)
{
	return FORWARD(pz_create, ia, pz);
}

DAT_RETURN dat_pz_free(DAT_PZ_HANDLE pz)
{
	return FORWARD(pz_free, pz);
}

DAT_RETURN dat_pz_query(DAT_PZ_HANDLE pz, DAT_PZ_PARAM_MASK mask, DAT_PZ_PARAM *param)
{
	return FORWARD(pz_query, pz, mask, param);
}

DAT_RETURN dat_rmr_create(DAT_PZ_HANDLE pz, DAT_RMR_HANDLE *rmr)
{
	return FORWARD(rmr_create, pz, rmr);
}

DAT_RETURN dat_rmr_free(DAT_RMR_HANDLE rmr)
{
	return FORWARD(rmr_free, rmr);
}

DAT_RETURN dat_rsp_create(DAT_IA_HANDLE ia, DAT_CONN_QUAL conn_qual, DAT_EP_HANDLE ep,
			  DAT_EVD_HANDLE evd, DAT_RSP_HANDLE *rsp)
{
	return FORWARD(rsp_create, ia, conn_qual, ep, evd, rsp);
}

DAT_RETURN dat_rsp_free(DAT_RSP_HANDLE rsp)
{
	return FORWARD(rsp_free, rsp);
}

DAT_RETURN dat_rsp_query(DAT_RSP_HANDLE rsp, DAT_RSP_PARAM_MASK mask, DAT_RSP_PARAM *param)
{
	return FORWARD(rsp_query, rsp, mask, param);
}

DAT_RETURN dat_set_consumer_context(DAT_HANDLE handle, DAT_CONTEXT context)
{
	return FORWARD(set_consumer_context, handle, context);
}

DAT_RETURN dat_srq_create(DAT_IA_HANDLE ia, DAT_PZ_HANDLE pz, DAT_SRQ_ATTR *attr,
			  DAT_SRQ_HANDLE *srq)
{
	return FORWARD(srq_create, ia, pz, attr, srq);
}

DAT_RETURN dat_srq_free(DAT_SRQ_HANDLE srq)
{
	return FORWARD(srq_free, srq);
}

DAT_RETURN dat_srq_resize(DAT_SRQ_HANDLE srq, DAT_COUNT max_recv_dtos)
{
	return FORWARD(srq_resize, srq, max_recv_dtos);
}

DAT_RETURN dat_srq_set_lw(DAT_SRQ_HANDLE srq, DAT_COUNT low_watermark)
{
	return FORWARD(srq_set_lw, srq, low_watermark);
}
