/* SPDX-License-Identifier: BSD-2-Clause */
/* A provider's table, and the upper-case forms of the calls. */
#ifndef _UDAT_REDIRECTION_H_
#define _UDAT_REDIRECTION_H_

#include <dat/dat_redirection.h>

struct dat_provider {
	const char *device_name;
	DAT_PVOID extension;
	DAT_IA_OPEN_FUNC ia_open_func;
	DAT_IA_QUERY_FUNC ia_query_func;
	DAT_IA_CLOSE_FUNC ia_close_func;
	DAT_SET_CONSUMER_CONTEXT_FUNC set_consumer_context_func;
	DAT_GET_CONSUMER_CONTEXT_FUNC get_consumer_context_func;
	DAT_GET_HANDLE_TYPE_FUNC get_handle_type_func;
	DAT_CNO_CREATE_FUNC cno_create_func;
	DAT_CNO_MODIFY_AGENT_FUNC cno_modify_agent_func;
	DAT_CNO_QUERY_FUNC cno_query_func;
	DAT_CNO_FREE_FUNC cno_free_func;
	DAT_CNO_WAIT_FUNC cno_wait_func;
	DAT_CR_QUERY_FUNC cr_query_func;
	DAT_CR_ACCEPT_FUNC cr_accept_func;
	DAT_CR_REJECT_FUNC cr_reject_func;
	DAT_CR_HANDOFF_FUNC cr_handoff_func;
	DAT_EVD_CREATE_FUNC evd_create_func;
	DAT_EVD_QUERY_FUNC evd_query_func;
	DAT_EVD_MODIFY_CNO_FUNC evd_modify_cno_func;
	DAT_EVD_ENABLE_FUNC evd_enable_func;
	DAT_EVD_DISABLE_FUNC evd_disable_func;
	DAT_EVD_WAIT_FUNC evd_wait_func;
	DAT_EVD_RESIZE_FUNC evd_resize_func;
	DAT_EVD_POST_SE_FUNC evd_post_se_func;
	DAT_EVD_DEQUEUE_FUNC evd_dequeue_func;
	DAT_EVD_FREE_FUNC evd_free_func;
	DAT_EP_CREATE_FUNC ep_create_func;
	DAT_EP_QUERY_FUNC ep_query_func;
	DAT_EP_MODIFY_FUNC ep_modify_func;
	DAT_EP_CONNECT_FUNC ep_connect_func;
	DAT_EP_DUP_CONNECT_FUNC ep_dup_connect_func;
	DAT_EP_DISCONNECT_FUNC ep_disconnect_func;
	DAT_EP_POST_SEND_FUNC ep_post_send_func;
	DAT_EP_POST_RECV_FUNC ep_post_recv_func;
	DAT_EP_POST_RDMA_READ_FUNC ep_post_rdma_read_func;
	DAT_EP_POST_RDMA_WRITE_FUNC ep_post_rdma_write_func;
	DAT_EP_GET_STATUS_FUNC ep_get_status_func;
	DAT_EP_FREE_FUNC ep_free_func;
	DAT_LMR_CREATE_FUNC lmr_create_func;
	DAT_LMR_QUERY_FUNC lmr_query_func;
	DAT_LMR_FREE_FUNC lmr_free_func;
	DAT_RMR_CREATE_FUNC rmr_create_func;
	DAT_RMR_QUERY_FUNC rmr_query_func;
	DAT_RMR_BIND_FUNC rmr_bind_func;
	DAT_RMR_FREE_FUNC rmr_free_func;
	DAT_PSP_CREATE_FUNC psp_create_func;
	DAT_PSP_QUERY_FUNC psp_query_func;
	DAT_PSP_FREE_FUNC psp_free_func;
	DAT_RSP_CREATE_FUNC rsp_create_func;
	DAT_RSP_QUERY_FUNC rsp_query_func;
	DAT_RSP_FREE_FUNC rsp_free_func;
	DAT_PZ_CREATE_FUNC pz_create_func;
	DAT_PZ_QUERY_FUNC pz_query_func;
	DAT_PZ_FREE_FUNC pz_free_func;
	DAT_PSP_CREATE_ANY_FUNC psp_create_any_func;
	DAT_EP_RESET_FUNC ep_reset_func;
	DAT_EVD_SET_UNWAITABLE_FUNC evd_set_unwaitable_func;
	DAT_EVD_CLEAR_UNWAITABLE_FUNC evd_clear_unwaitable_func;
	DAT_LMR_SYNC_RDMA_READ_FUNC lmr_sync_rdma_read_func;
	DAT_LMR_SYNC_RDMA_WRITE_FUNC lmr_sync_rdma_write_func;
	DAT_EP_CREATE_WITH_SRQ_FUNC ep_create_with_srq_func;
	DAT_EP_RECV_QUERY_FUNC ep_recv_query_func;
	DAT_EP_SET_WATERMARK_FUNC ep_set_watermark_func;
	DAT_SRQ_CREATE_FUNC srq_create_func;
	DAT_SRQ_FREE_FUNC srq_free_func;
	DAT_SRQ_POST_RECV_FUNC srq_post_recv_func;
	DAT_SRQ_QUERY_FUNC srq_query_func;
	DAT_SRQ_RESIZE_FUNC srq_resize_func;
	DAT_SRQ_SET_LW_FUNC srq_set_lw_func;
};

/* The table behind a handle takes the layouts of DAT 2.0, so these go through the library. */
#define DAT_CNO_CREATE(...) dat_cno_create(__VA_ARGS__)
#define DAT_CNO_FREE(...) dat_cno_free(__VA_ARGS__)
#define DAT_CNO_MODIFY_AGENT(...) dat_cno_modify_agent(__VA_ARGS__)
#define DAT_CNO_QUERY(...) dat_cno_query(__VA_ARGS__)
#define DAT_CNO_WAIT(...) dat_cno_wait(__VA_ARGS__)
#define DAT_CR_ACCEPT(...) dat_cr_accept(__VA_ARGS__)
#define DAT_CR_HANDOFF(...) dat_cr_handoff(__VA_ARGS__)
#define DAT_CR_QUERY(...) dat_cr_query(__VA_ARGS__)
#define DAT_CR_REJECT(...) dat_cr_reject(__VA_ARGS__)
#define DAT_EP_CONNECT(...) dat_ep_connect(__VA_ARGS__)
#define DAT_EP_CREATE(...) dat_ep_create(__VA_ARGS__)
#define DAT_EP_CREATE_WITH_SRQ(...) dat_ep_create_with_srq(__VA_ARGS__)
#define DAT_EP_DISCONNECT(...) dat_ep_disconnect(__VA_ARGS__)
#define DAT_EP_DUP_CONNECT(...) dat_ep_dup_connect(__VA_ARGS__)
#define DAT_EP_FREE(...) dat_ep_free(__VA_ARGS__)
#define DAT_EP_GET_STATUS(...) dat_ep_get_status(__VA_ARGS__)
#define DAT_EP_MODIFY(...) dat_ep_modify(__VA_ARGS__)
#define DAT_EP_POST_RDMA_READ(...) dat_ep_post_rdma_read(__VA_ARGS__)
#define DAT_EP_POST_RDMA_WRITE(...) dat_ep_post_rdma_write(__VA_ARGS__)
#define DAT_EP_POST_RECV(...) dat_ep_post_recv(__VA_ARGS__)
#define DAT_EP_POST_SEND(...) dat_ep_post_send(__VA_ARGS__)
#define DAT_EP_QUERY(...) dat_ep_query(__VA_ARGS__)
#define DAT_EP_RECV_QUERY(...) dat_ep_recv_query(__VA_ARGS__)
#define DAT_EP_RESET(...) dat_ep_reset(__VA_ARGS__)
#define DAT_EP_SET_WATERMARK(...) dat_ep_set_watermark(__VA_ARGS__)
#define DAT_EVD_CLEAR_UNWAITABLE(...) dat_evd_clear_unwaitable(__VA_ARGS__)
#define DAT_EVD_CREATE(...) dat_evd_create(__VA_ARGS__)
#define DAT_EVD_DEQUEUE(...) dat_evd_dequeue(__VA_ARGS__)
#define DAT_EVD_DISABLE(...) dat_evd_disable(__VA_ARGS__)
#define DAT_EVD_ENABLE(...) dat_evd_enable(__VA_ARGS__)
#define DAT_EVD_FREE(...) dat_evd_free(__VA_ARGS__)
#define DAT_EVD_MODIFY_CNO(...) dat_evd_modify_cno(__VA_ARGS__)
#define DAT_EVD_POST_SE(...) dat_evd_post_se(__VA_ARGS__)
#define DAT_EVD_QUERY(...) dat_evd_query(__VA_ARGS__)
#define DAT_EVD_RESIZE(...) dat_evd_resize(__VA_ARGS__)
#define DAT_EVD_SET_UNWAITABLE(...) dat_evd_set_unwaitable(__VA_ARGS__)
#define DAT_EVD_WAIT(...) dat_evd_wait(__VA_ARGS__)
#define DAT_GET_CONSUMER_CONTEXT(...) dat_get_consumer_context(__VA_ARGS__)
#define DAT_GET_HANDLE_TYPE(...) dat_get_handle_type(__VA_ARGS__)
#define DAT_IA_QUERY(...) dat_ia_query(__VA_ARGS__)
#define DAT_LMR_CREATE(...) dat_lmr_create(__VA_ARGS__)
#define DAT_LMR_FREE(...) dat_lmr_free(__VA_ARGS__)
#define DAT_LMR_QUERY(...) dat_lmr_query(__VA_ARGS__)
#define DAT_LMR_SYNC_RDMA_READ(...) dat_lmr_sync_rdma_read(__VA_ARGS__)
#define DAT_LMR_SYNC_RDMA_WRITE(...) dat_lmr_sync_rdma_write(__VA_ARGS__)
#define DAT_PSP_CREATE(...) dat_psp_create(__VA_ARGS__)
#define DAT_PSP_CREATE_ANY(...) dat_psp_create_any(__VA_ARGS__)
#define DAT_PSP_FREE(...) dat_psp_free(__VA_ARGS__)
#define DAT_PSP_QUERY(...) dat_psp_query(__VA_ARGS__)
#define DAT_PZ_CREATE(...) dat_pz_create(__VA_ARGS__)
#define DAT_PZ_FREE(...) dat_pz_free(__VA_ARGS__)
#define DAT_PZ_QUERY(...) dat_pz_query(__VA_ARGS__)
#define DAT_RMR_BIND(...) dat_rmr_bind(__VA_ARGS__)
#define DAT_RMR_CREATE(...) dat_rmr_create(__VA_ARGS__)
#define DAT_RMR_FREE(...) dat_rmr_free(__VA_ARGS__)
#define DAT_RMR_QUERY(...) dat_rmr_query(__VA_ARGS__)
#define DAT_RSP_CREATE(...) dat_rsp_create(__VA_ARGS__)
#define DAT_RSP_FREE(...) dat_rsp_free(__VA_ARGS__)
#define DAT_RSP_QUERY(...) dat_rsp_query(__VA_ARGS__)
#define DAT_SET_CONSUMER_CONTEXT(...) dat_set_consumer_context(__VA_ARGS__)
#define DAT_SRQ_CREATE(...) dat_srq_create(__VA_ARGS__)
#define DAT_SRQ_FREE(...) dat_srq_free(__VA_ARGS__)
#define DAT_SRQ_POST_RECV(...) dat_srq_post_recv(__VA_ARGS__)
#define DAT_SRQ_QUERY(...) dat_srq_query(__VA_ARGS__)
#define DAT_SRQ_RESIZE(...) dat_srq_resize(__VA_ARGS__)
#define DAT_SRQ_SET_LW(...) dat_srq_set_lw(__VA_ARGS__)

#endif
