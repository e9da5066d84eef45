// SPDX-License-Identifier: BSD-2-Clause
/* Endpoint attributes: their defaults, their limits, and changing some of them. */
#include <string.h>
#include <sys/param.h>

#include "dapl/ep.h"

enum {
	DEFAULT_DEPTH = 16,
	DEFAULT_SEGMENTS = 4,
	DEFAULT_READS = 4
};

/* Programs leave a count at zero when they do not care. */
static bool complete(DAT_COUNT *count, DAT_COUNT preset, DAT_COUNT max)
{
	if (!*count)
		*count = MIN(preset, max);
	return *count >= 0 && *count <= max;
}

static bool complete_size(DAT_SEG_LENGTH *size, DAT_SEG_LENGTH max)
{
	if (!*size)
		*size = max;
	return *size <= max;
}

/*
 * A program that leaves requests unsignalled expects each to keep its slot until a later one is
 * signalled, and NetPIPE asks for 50,000 slots on any adapter. Ours come free as requests finish,
 * so the deepest queues that there are will do.
 */
static void trim_unsignalled(DAT_EP_ATTR *attr, DAT_COUNT max_depth)
{
	if (!(attr->request_completion_flags & DAT_COMPLETION_UNSIGNALLED_FLAG))
		return;
	attr->max_recv_dtos = MIN(attr->max_recv_dtos, max_depth);
	attr->max_request_dtos = MIN(attr->max_request_dtos, max_depth);
}

static bool complete_counts(DAT_EP_ATTR *attr, const DAT_IA_ATTR *max)
{
	const DAT_COUNT segments = max->max_iov_segments_per_dto;

	return complete_size(&attr->max_message_size, max->max_message_size) &&
	       complete_size(&attr->max_rdma_size, max->max_rdma_size) &&
	       complete(&attr->max_recv_dtos, DEFAULT_DEPTH, max->max_dto_per_ep) &&
	       complete(&attr->max_request_dtos, DEFAULT_DEPTH, max->max_dto_per_ep) &&
	       complete(&attr->max_recv_iov, DEFAULT_SEGMENTS, segments) &&
	       complete(&attr->max_request_iov, DEFAULT_SEGMENTS, segments) &&
	       complete(&attr->max_rdma_read_iov, attr->max_request_iov, segments) &&
	       complete(&attr->max_rdma_write_iov, attr->max_request_iov, segments) &&
	       complete(&attr->max_rdma_read_in, DEFAULT_READS, max->max_rdma_read_per_ep_in) &&
	       complete(&attr->max_rdma_read_out, DEFAULT_READS, max->max_rdma_read_per_ep_out);
}

DAT_RETURN dapl_ep_attr_complete(const struct dapl_ia *ia, const DAT_EP_ATTR *attr, int position,
				 DAT_EP_ATTR *out)
{
	const DAT_IA_ATTR *max = &ia->hca->attr;

	*out = attr ? *attr : (DAT_EP_ATTR){ .srq_soft_hw = DAT_HW_DEFAULT };
	if (dapl_attr_is_datagram(out) && !dapl_ia_cm(ia)->datagrams)
		return DAPL_UNSUPPORTED;
	if (out->qos & ~DAPL_QOS_FLAGS)
		return DAPL_UNSUPPORTED;
	trim_unsignalled(out, max->max_dto_per_ep);
	if (dapl_attr_is_datagram(out) ? !complete_size(&out->max_message_size, dapl_ia_mtu(ia)) :
					 out->service_type != DAT_SERVICE_TYPE_RC)
		return DAPL_BAD_ARG(position);
	if (!complete_counts(out, max) ||
	    ((out->recv_completion_flags | out->request_completion_flags) & ~DAPL_COMPLETION_FLAGS))
		return DAPL_BAD_ARG(position);

	/* Programs give reads the segment count of their other requests, whatever the device says.
	 */
	out->max_rdma_read_iov = MIN(out->max_rdma_read_iov, max->max_iov_segments_per_rdma_read);
	/* We know no named attribute, and must not keep the consumer's pointers. */
	out->ep_transport_specific_count = 0;
	out->ep_transport_specific = NULL;
	out->ep_provider_specific_count = 0;
	out->ep_provider_specific = NULL;
	return DAT_SUCCESS;
}

uint32_t dapl_ep_request_segments(const DAT_EP_ATTR *attr)
{
	return (uint32_t)MAX(attr->max_request_iov,
			     MAX(attr->max_rdma_read_iov, attr->max_rdma_write_iov));
}

void dapl_ep_attr_merge(DAT_EP_ATTR *attr, DAT_EP_PARAM_MASK mask, const DAT_EP_ATTR *changes)
{
#define FIELD(bit, name)                                                                    \
	{                                                                                   \
		DAT_EP_FIELD_EP_ATTR_##bit, offsetof(DAT_EP_ATTR, name), sizeof(attr->name) \
	}
	static const struct {
		DAT_EP_PARAM_MASK bit;
		size_t offset;
		size_t size;
	} fields[] = {
		FIELD(SERVICE_TYPE, service_type),
		FIELD(MAX_MESSAGE_SIZE, max_message_size),
		FIELD(MAX_RDMA_SIZE, max_rdma_size),
		FIELD(QOS, qos),
		FIELD(RECV_COMPLETION_FLAGS, recv_completion_flags),
		FIELD(REQUEST_COMPLETION_FLAGS, request_completion_flags),
		FIELD(MAX_RECV_DTOS, max_recv_dtos),
		FIELD(MAX_REQUEST_DTOS, max_request_dtos),
		FIELD(MAX_RECV_IOV, max_recv_iov),
		FIELD(MAX_REQUEST_IOV, max_request_iov),
		FIELD(MAX_RDMA_READ_IN, max_rdma_read_in),
		FIELD(MAX_RDMA_READ_OUT, max_rdma_read_out),
		FIELD(SRQ_SOFT_HW, srq_soft_hw),
		FIELD(MAX_RDMA_READ_IOV, max_rdma_read_iov),
		FIELD(MAX_RDMA_WRITE_IOV, max_rdma_write_iov),
	};
#undef FIELD

	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		if (mask & fields[i].bit)
			memcpy((char *)attr + fields[i].offset,
			       (const char *)changes + fields[i].offset, fields[i].size);
}
