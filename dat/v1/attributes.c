// SPDX-License-Identifier: BSD-2-Clause
/*
 * Attributes and parameters. The provider answers a query in full whatever its mask, so the
 * masks of queries, whose bits 2.0 moved, say only whether anything is wanted.
 */
#include <assert.h>
#include <string.h>

#include "v1.h"

/* Copies a member from *in to *out, where it may be wider, or an enum of the other version. */
#define COPY(member) (out->member = (__typeof__(out->member))in->member)

/* Copies the members from @first to @last, which both versions lay out alike. */
#define COPY_RANGE(first, last)                                                                  \
	do {                                                                                     \
		static_assert(SPAN(*out, first, last) == SPAN(*in, first, last),                 \
			      "the versions differ between " #first " and " #last);              \
		memcpy((char *)out + OFFSET(*out, first), (const char *)in + OFFSET(*in, first), \
		       SPAN(*in, first, last));                                                  \
	} while (0)
#define OFFSET(object, member) offsetof(__typeof__(object), member)
#define SPAN(object, first, last) \
	(OFFSET(object, last) + sizeof(__typeof__((object).last)) - OFFSET(object, first))

/* The bits of an EP's mask that moved up to make room for DAT2_EP_FIELD_COMM. */
#define EP_FIELDS_MOVED (2 * DAT_EP_FIELD_SRQ_HANDLE - DAT_EP_FIELD_LOCAL_IA_ADDRESS_PTR)

static void ia_attr_to_v1(DAT_IA_ATTR *out, const DAT2_IA_ATTR *in, DAT2_RMR_SCOPE rmr_scope)
{
	COPY_RANGE(adapter_name, max_lmrs);
	COPY(max_lmr_block_size);
	COPY(max_lmr_virtual_address);
	COPY(max_pzs);
	COPY(max_message_size);
	COPY(max_rdma_size);
	/* DAT 1.2 cannot ask for an RMR that belongs to one EP. */
	out->max_rmrs = rmr_scope == DAT2_RMR_SCOPE_EP ? 0 : in->max_rmrs;
	COPY_RANGE(max_rmr_target_address, max_rdma_read_per_ep_out_guaranteed);
	COPY(num_transport_attr);
	COPY_RANGE(transport_attr, vendor_attr);
}

static void provider_attr_to_v1(DAT_PROVIDER_ATTR *out, const DAT2_PROVIDER_ATTR *in)
{
	COPY_RANGE(provider_name, rdma_write_for_rdma_read_req);
	COPY(num_provider_specific_attr);
	COPY(provider_specific_attr);
	out->dapl_version_major = DAT_VERSION_MAJOR;
	out->dapl_version_minor = DAT_VERSION_MINOR;
	out->completion_flags_supported &= ~DAT2_COMPLETION_LMR_INVALIDATE_FENCE_FLAG;
}

DAT_RETURN dat_ia_query(DAT_IA_HANDLE ia, DAT_EVD_HANDLE *async_evd, DAT_IA_ATTR_MASK ia_mask,
			DAT_IA_ATTR *ia_attr, DAT_PROVIDER_ATTR_MASK provider_mask,
			DAT_PROVIDER_ATTR *provider_attr)
{
	DAT2_PROVIDER_ATTR provider;
	DAT2_IA_ATTR adapter;
	const DAT_RETURN ret = V1_CALL(ia_query, ia, async_evd, DAT2_IA_FIELD_ALL, &adapter,
				       DAT2_PROVIDER_FIELD_ALL, &provider);

	if (!ret && ia_mask && ia_attr)
		ia_attr_to_v1(ia_attr, &adapter, provider.rmr_scope_supported);
	if (!ret && provider_mask && provider_attr)
		provider_attr_to_v1(provider_attr, &provider);
	return ret;
}

/* False if a size that @mask selects does not fit in 32 bits. */
static bool ep_attr_to_v2(DAT2_EP_ATTR *out, const DAT_EP_ATTR *in, DAT_EP_PARAM_MASK mask)
{
	/* The next values are extensions in 2.0, and mistakes in 1.2. */
	out->service_type = in->service_type == DAT_SERVICE_TYPE_RC ? DAT2_SERVICE_TYPE_RC :
								      (DAT2_SERVICE_TYPE)-1;
	COPY(max_message_size);
	COPY(max_rdma_size);
	COPY_RANGE(qos, ep_transport_specific_count);
	COPY_RANGE(ep_transport_specific, ep_provider_specific);
	if (mask & DAT_EP_FIELD_EP_ATTR_MAX_MESSAGE_SIZE && in->max_message_size > UINT32_MAX)
		return false;
	return !(mask & DAT_EP_FIELD_EP_ATTR_MAX_RDMA_SIZE) || in->max_rdma_size <= UINT32_MAX;
}

DAT_RETURN dat_ep_create(DAT_IA_HANDLE ia, DAT_PZ_HANDLE pz, DAT_EVD_HANDLE recv_evd,
			 DAT_EVD_HANDLE request_evd, DAT_EVD_HANDLE connect_evd,
			 const DAT_EP_ATTR *attr, DAT_EP_HANDLE *ep)
{
	DAT2_EP_ATTR wanted;

	if (attr && !ep_attr_to_v2(&wanted, attr, DAT_EP_FIELD_ALL))
		return V1_LENGTH_ERROR;
	return V1_CALL(ep_create, ia, pz, recv_evd, request_evd, connect_evd, attr ? &wanted : NULL,
		       ep);
}

DAT_RETURN dat_ep_create_with_srq(DAT_IA_HANDLE ia, DAT_PZ_HANDLE pz, DAT_EVD_HANDLE recv_evd,
				  DAT_EVD_HANDLE request_evd, DAT_EVD_HANDLE connect_evd,
				  DAT_SRQ_HANDLE srq, const DAT_EP_ATTR *attr, DAT_EP_HANDLE *ep)
{
	DAT2_EP_ATTR wanted;

	if (attr && !ep_attr_to_v2(&wanted, attr, DAT_EP_FIELD_ALL))
		return V1_LENGTH_ERROR;
	return V1_CALL(ep_create_with_srq, ia, pz, recv_evd, request_evd, connect_evd, srq,
		       attr ? &wanted : NULL, ep);
}

DAT_RETURN dat_ep_modify(DAT_EP_HANDLE ep, DAT_EP_PARAM_MASK mask, const DAT_EP_PARAM *param)
{
	const DAT2_EP_PARAM_MASK fields = (mask & ~EP_FIELDS_MOVED) | (mask & EP_FIELDS_MOVED) << 1;
	DAT2_EP_PARAM changes = { 0 }, *out = &changes;
	const DAT_EP_PARAM *in = param;

	if (!param)
		return V1_CALL(ep_modify, ep, fields, NULL);
	COPY_RANGE(ia_handle, ep_state);
	COPY_RANGE(local_ia_address_ptr, srq_handle);
	if (!ep_attr_to_v2(&changes.ep_attr, &param->ep_attr, mask))
		return V1_LENGTH_ERROR;
	return V1_CALL(ep_modify, ep, fields, &changes);
}

static void ep_to_v1(DAT_EP_PARAM *out, const DAT2_EP_PARAM *in)
{
	COPY_RANGE(ia_handle, ep_state);
	COPY_RANGE(local_ia_address_ptr, srq_handle);
	COPY(ep_attr.service_type);
	COPY(ep_attr.max_message_size);
	COPY(ep_attr.max_rdma_size);
	COPY_RANGE(ep_attr.qos, ep_attr.ep_transport_specific_count);
	COPY_RANGE(ep_attr.ep_transport_specific, ep_attr.ep_provider_specific);
}

static void lmr_to_v1(DAT_LMR_PARAM *out, const DAT2_LMR_PARAM *in)
{
	COPY_RANGE(ia_handle, mem_priv);
	COPY_RANGE(lmr_context, rmr_context);
	COPY_RANGE(registered_size, registered_address);
}

static void rmr_to_v1(DAT_RMR_PARAM *out, const DAT2_RMR_PARAM *in)
{
	COPY_RANGE(ia_handle, pz_handle);
	COPY(lmr_triplet.lmr_context);
	out->lmr_triplet.pad = 0;
	COPY(lmr_triplet.virtual_address);
	COPY(lmr_triplet.segment_length);
	COPY_RANGE(mem_priv, rmr_context);
}

static void srq_to_v1(DAT_SRQ_PARAM *out, const DAT2_SRQ_PARAM *in)
{
	COPY_RANGE(ia_handle, outstanding_dto_count);
	out->srq_state = in->srq_state == DAT2_SRQ_STATE_OPERATIONAL ? DAT_SRQ_STATE_OPERATIONAL :
								       DAT_SRQ_STATE_ERROR;
}

static void cno_to_v1(DAT_CNO_PARAM *out, const DAT2_CNO_PARAM *in)
{
	COPY(ia_handle);
	out->agent = DAT_OS_WAIT_PROXY_AGENT_NULL;
	if (in->proxy_type == DAT2_PROXY_TYPE_AGENT) {
		out->agent.instance_data = in->proxy.agent.instance_data;
		out->agent.proxy_agent_func = in->proxy.agent.proxy_agent_func;
	}
}

#define DEFINE_QUERY(object, OBJECT)                                                          \
	DAT_RETURN dat_##object##_query(DAT_HANDLE object, DAT_##OBJECT##_PARAM_MASK mask,    \
					DAT_##OBJECT##_PARAM *param)                          \
	{                                                                                     \
		DAT2_##OBJECT##_PARAM answer;                                                 \
		const DAT_RETURN ret = V1_CALL(object##_query, object,                        \
					       mask || param ? DAT2_##OBJECT##_FIELD_ALL : 0, \
					       param ? &answer : NULL);                       \
                                                                                              \
		if (!ret && param)                                                            \
			object##_to_v1(param, &answer);                                       \
		return ret;                                                                   \
	}

DEFINE_QUERY(cno, CNO)
DEFINE_QUERY(ep, EP)
DEFINE_QUERY(lmr, LMR)
DEFINE_QUERY(rmr, RMR)
DEFINE_QUERY(srq, SRQ)
