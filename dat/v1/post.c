// SPDX-License-Identifier: BSD-2-Clause
/* Posts. Their triplets are translated on the stack. */
#include "v1.h"

#define INLINE inline __attribute__((always_inline))

/* Points *out at @room, which it fills, or at nothing if there is no list. */
static INLINE DAT_RETURN local_to_v2(DAT2_LMR_TRIPLET **out, DAT2_LMR_TRIPLET *room,
				     const DAT_LMR_TRIPLET *iov, DAT_COUNT segments)
{
	*out = room;
	if (__builtin_expect(segments == 1 && iov, 1))
		return v1_segments_to_v2(room, iov, 1) ? DAT_SUCCESS : V1_LENGTH_ERROR;
	if ((unsigned int)segments > V1_MAX_SEGMENTS)
		return V1_BAD_ARG(2);
	if (!iov)
		*out = NULL;
	else if (!v1_segments_to_v2(room, iov, (unsigned int)segments))
		return V1_LENGTH_ERROR;
	return DAT_SUCCESS;
}

static INLINE DAT_RETURN post_message(DAT2_EP_POST_SEND_FUNC post, DAT_EP_HANDLE ep,
				      DAT_COUNT segments, const DAT_LMR_TRIPLET *local_iov,
				      DAT_DTO_COOKIE cookie, DAT_COMPLETION_FLAGS flags)
{
	DAT2_LMR_TRIPLET room[V1_MAX_SEGMENTS], *iov;
	const DAT_RETURN ret = local_to_v2(&iov, room, local_iov, segments);

	if (ret)
		return ret;
	return v1_return(
		post(ep, segments, iov, v1_cookie_to_v2(cookie), (DAT2_COMPLETION_FLAGS)flags));
}

static INLINE DAT_RETURN post_rdma(DAT2_EP_POST_RDMA_WRITE_FUNC post, DAT_EP_HANDLE ep,
				   DAT_COUNT segments, const DAT_LMR_TRIPLET *local_iov,
				   DAT_DTO_COOKIE cookie, const DAT_RMR_TRIPLET *remote,
				   DAT_COMPLETION_FLAGS flags)
{
	DAT2_LMR_TRIPLET room[V1_MAX_SEGMENTS], *iov;
	const DAT_RETURN ret = local_to_v2(&iov, room, local_iov, segments);
	DAT2_RMR_TRIPLET target;

	if (ret)
		return ret;
	if (remote) {
		if (__builtin_expect(remote->segment_length > UINT32_MAX, 0))
			return V1_LENGTH_ERROR;
		target.virtual_address = remote->target_address;
		target.segment_length = (DAT2_SEG_LENGTH)remote->segment_length;
		target.rmr_context = remote->rmr_context;
	}
	return v1_return(post(ep, segments, iov, v1_cookie_to_v2(cookie), remote ? &target : NULL,
			      (DAT2_COMPLETION_FLAGS)flags));
}

DAT_RETURN dat_ep_post_send(DAT_EP_HANDLE ep, DAT_COUNT segments, DAT_LMR_TRIPLET *local_iov,
			    DAT_DTO_COOKIE cookie, DAT_COMPLETION_FLAGS flags)
{
	return post_message(datp_calls.table.ep_post_send_func, ep, segments, local_iov, cookie,
			    flags);
}

DAT_RETURN dat_ep_post_recv(DAT_EP_HANDLE ep, DAT_COUNT segments, DAT_LMR_TRIPLET *local_iov,
			    DAT_DTO_COOKIE cookie, DAT_COMPLETION_FLAGS flags)
{
	return post_message(datp_calls.table.ep_post_recv_func, ep, segments, local_iov, cookie,
			    flags);
}

DAT_RETURN dat_ep_post_rdma_read(DAT_EP_HANDLE ep, DAT_COUNT segments, DAT_LMR_TRIPLET *local_iov,
				 DAT_DTO_COOKIE cookie, const DAT_RMR_TRIPLET *remote,
				 DAT_COMPLETION_FLAGS flags)
{
	return post_rdma(datp_calls.table.ep_post_rdma_read_func, ep, segments, local_iov, cookie,
			 remote, flags);
}

DAT_RETURN dat_ep_post_rdma_write(DAT_EP_HANDLE ep, DAT_COUNT segments, DAT_LMR_TRIPLET *local_iov,
				  DAT_DTO_COOKIE cookie, const DAT_RMR_TRIPLET *remote,
				  DAT_COMPLETION_FLAGS flags)
{
	return post_rdma(datp_calls.table.ep_post_rdma_write_func, ep, segments, local_iov, cookie,
			 remote, flags);
}

DAT_RETURN dat_srq_post_recv(DAT_SRQ_HANDLE srq, DAT_COUNT segments, DAT_LMR_TRIPLET *local_iov,
			     DAT_DTO_COOKIE cookie)
{
	DAT2_LMR_TRIPLET room[V1_MAX_SEGMENTS], *iov;
	const DAT_RETURN ret = local_to_v2(&iov, room, local_iov, segments);

	return ret ? ret : V1_CALL(srq_post_recv, srq, segments, iov, v1_cookie_to_v2(cookie));
}
