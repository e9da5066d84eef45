// SPDX-License-Identifier: BSD-2-Clause
/*
 * Linked into a copy of datperf, damages its transfers of 100 bytes as FAULT says:
 *   head    the start of each, which only the check of the whole buffer sees
 *   tail    the last byte of the fifth, which in a ping-pong only the timed loop sees
 *   length  the length of the fifth
 *   noise   none, but a line goes to stdout, as it may from a provider
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <dat2/udat.h>

enum {
	VICTIM_SIZE = 100,
	VICTIM_NUMBER = 5,
	HEAD_BYTES = 4,
};

enum fault {
	NONE,
	HEAD,
	TAIL,
	LENGTH,
};

__typeof__(dat_ep_post_send) __real_dat_ep_post_send, __wrap_dat_ep_post_send;
__typeof__(dat_ep_post_rdma_write) __real_dat_ep_post_rdma_write, __wrap_dat_ep_post_rdma_write;
__typeof__(dat_ep_post_rdma_read) __real_dat_ep_post_rdma_read, __wrap_dat_ep_post_rdma_read;

static enum fault fault_for(const DAT_LMR_TRIPLET *local)
{
	const char *name = getenv("FAULT");
	static uint64_t seen;

	if (!name || local->segment_length != VICTIM_SIZE)
		return NONE;
	if (!strcmp(name, "head"))
		return HEAD;
	if (++seen != VICTIM_NUMBER)
		return NONE;
	if (!strcmp(name, "noise"))
		puts(name);
	if (!strcmp(name, "tail"))
		return TAIL;
	return strcmp(name, "length") ? NONE : LENGTH;
}

static DAT_LMR_TRIPLET damage_source(DAT_LMR_TRIPLET local)
{
	uint8_t *bytes = (uint8_t *)(uintptr_t)local.virtual_address;
	const enum fault fault = fault_for(&local);

	if (fault == HEAD)
		memset(bytes, 0, HEAD_BYTES);
	else if (fault == TAIL)
		bytes[VICTIM_SIZE - 1] ^= 0x80;
	else if (fault == LENGTH)
		local.segment_length--;
	return local;
}

DAT_RETURN __wrap_dat_ep_post_send(DAT_EP_HANDLE ep, DAT_COUNT segments, DAT_LMR_TRIPLET *local_iov,
				   DAT_DTO_COOKIE cookie, DAT_COMPLETION_FLAGS flags)
{
	DAT_LMR_TRIPLET local = damage_source(*local_iov);

	return __real_dat_ep_post_send(ep, segments, &local, cookie, flags);
}

DAT_RETURN __wrap_dat_ep_post_rdma_write(DAT_EP_HANDLE ep, DAT_COUNT segments,
					 DAT_LMR_TRIPLET *local_iov, DAT_DTO_COOKIE cookie,
					 const DAT_RMR_TRIPLET *remote, DAT_COMPLETION_FLAGS flags)
{
	DAT_LMR_TRIPLET local = damage_source(*local_iov);

	return __real_dat_ep_post_rdma_write(ep, segments, &local, cookie, remote, flags);
}

/* The source is out of reach, so the read leaves out a byte. */
DAT_RETURN __wrap_dat_ep_post_rdma_read(DAT_EP_HANDLE ep, DAT_COUNT segments,
					DAT_LMR_TRIPLET *local_iov, DAT_DTO_COOKIE cookie,
					const DAT_RMR_TRIPLET *remote, DAT_COMPLETION_FLAGS flags)
{
	const enum fault fault = fault_for(local_iov);
	DAT_LMR_TRIPLET local = *local_iov;
	DAT_RMR_TRIPLET source = *remote;

	if (fault != NONE) {
		local.segment_length--;
		source.segment_length--;
	}
	if (fault == HEAD) {
		local.virtual_address++;
		source.virtual_address++;
	}
	return __real_dat_ep_post_rdma_read(ep, segments, &local, cookie, &source, flags);
}
