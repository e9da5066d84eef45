// SPDX-License-Identifier: BSD-2-Clause
/* Linked into datinfo, makes each RDMA write leave out its last byte. */
#include <dat2/udat.h>

__typeof__(dat_ep_post_rdma_write) __real_dat_ep_post_rdma_write, __wrap_dat_ep_post_rdma_write;

DAT_RETURN __wrap_dat_ep_post_rdma_write(DAT_EP_HANDLE ep, DAT_COUNT count, DAT_LMR_TRIPLET *local,
					 DAT_DTO_COOKIE cookie, const DAT_RMR_TRIPLET *remote,
					 DAT_COMPLETION_FLAGS flags)
{
	DAT_LMR_TRIPLET shorter = *local;

	shorter.segment_length--;
	return __real_dat_ep_post_rdma_write(ep, count, &shorter, cookie, remote, flags);
}
