// SPDX-License-Identifier: BSD-2-Clause
/* Registering memory, and binding windows to it. DAT 2.0 gave both calls more arguments. */
#include <string.h>
#include <sys/param.h>

#include "v1.h"

/* If @ret blames an argument after the one that 2.0 added at @added, count it as 1.2 does. */
static DAT_RETURN without_argument(DAT_RETURN ret, DAT_RETURN_SUBTYPE added)
{
	const DAT_RETURN subtype = DAT_GET_SUBTYPE(ret);

	return subtype > added && subtype <= DAT_INVALID_ARG10 ? ret - 1 : ret;
}

DAT_RETURN dat_lmr_create(DAT_IA_HANDLE ia, DAT_MEM_TYPE mem_type, DAT_REGION_DESCRIPTION region,
			  DAT_VLEN length, DAT_PZ_HANDLE pz, DAT_MEM_PRIV_FLAGS privileges,
			  DAT_LMR_HANDLE *lmr, DAT_LMR_CONTEXT *lmr_context,
			  DAT_RMR_CONTEXT *rmr_context, DAT_VLEN *registered_length,
			  DAT_VADDR *registered_address)
{
	DAT2_REGION_DESCRIPTION where;
	DAT_RETURN ret;

	memcpy(&where, &region, sizeof(where));
	ret = V1_CALL(lmr_create, ia, (DAT2_MEM_TYPE)mem_type, where, length, pz,
		      (DAT2_MEM_PRIV_FLAGS)privileges, DAT2_VA_TYPE_VA, lmr, lmr_context,
		      rmr_context, registered_length, registered_address);
	return without_argument(ret, DAT_INVALID_ARG7);
}

/* A sync takes any number of segments, so they go in batches. */
static DAT_RETURN sync_segments(DAT2_LMR_SYNC_RDMA_READ_FUNC sync, DAT_IA_HANDLE ia,
				const DAT_LMR_TRIPLET *iov, DAT_VLEN segments)
{
	DAT2_LMR_TRIPLET batch[V1_MAX_SEGMENTS];
	DAT_RETURN ret = DAT_SUCCESS;

	if (!iov || !segments)
		return v1_return(sync(ia, NULL, segments));
	for (DAT_VLEN done = 0; done < segments && !ret; done += V1_MAX_SEGMENTS) {
		const size_t count = MIN(segments - done, V1_MAX_SEGMENTS);

		if (!v1_segments_to_v2(batch, iov + done, count))
			return V1_LENGTH_ERROR;
		ret = v1_return(sync(ia, batch, count));
	}
	return ret;
}

DAT_RETURN dat_lmr_sync_rdma_read(DAT_IA_HANDLE ia, const DAT_LMR_TRIPLET *local_iov,
				  DAT_VLEN segments)
{
	return sync_segments(datp_calls.table.lmr_sync_rdma_read_func, ia, local_iov, segments);
}

DAT_RETURN dat_lmr_sync_rdma_write(DAT_IA_HANDLE ia, const DAT_LMR_TRIPLET *local_iov,
				   DAT_VLEN segments)
{
	return sync_segments(datp_calls.table.lmr_sync_rdma_write_func, ia, local_iov, segments);
}

DAT_RETURN dat_rmr_bind(DAT_RMR_HANDLE rmr, const DAT_LMR_TRIPLET *range,
			DAT_MEM_PRIV_FLAGS privileges, DAT_EP_HANDLE ep, DAT_RMR_COOKIE cookie,
			DAT_COMPLETION_FLAGS flags, DAT_RMR_CONTEXT *rmr_context)
{
	DAT2_LMR_TRIPLET window;
	DAT_RETURN ret;

	if (range && !v1_segments_to_v2(&window, range, 1))
		return V1_LENGTH_ERROR;
	ret = V1_CALL(rmr_bind, rmr, DAT2_HANDLE_NULL, range ? &window : NULL,
		      (DAT2_MEM_PRIV_FLAGS)privileges, DAT2_VA_TYPE_FIND_LMR, ep,
		      v1_cookie_to_v2(cookie), (DAT2_COMPLETION_FLAGS)flags, rmr_context);
	return without_argument(without_argument(ret, DAT_INVALID_ARG5), DAT_INVALID_ARG2);
}
