// SPDX-License-Identifier: BSD-2-Clause
/* The same-host device's adapters: open, describe and close. */
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "shm/qp.h"

/* Nothing here has these limits, but programs size their arrays and buffers by them. */
enum {
	MAX_OBJECTS = 65536,
	MAX_READS = 128,
	MTU = 4096
};

static void describe(struct dapl_hca *hca)
{
	hca->attr = (DAT_IA_ATTR){
		.vendor_name = "dapl-ng",
		.max_eps = MAX_OBJECTS,
		.max_dto_per_ep = DAPL_MAX_DEPTH,
		.max_rdma_read_per_ep_in = MAX_READS,
		.max_rdma_read_per_ep_out = MAX_READS,
		.max_rdma_read_in = MAX_READS * MAX_OBJECTS,
		.max_rdma_read_out = MAX_READS * MAX_OBJECTS,
		.max_rdma_read_per_ep_in_guaranteed = DAT_TRUE,
		.max_rdma_read_per_ep_out_guaranteed = DAT_TRUE,
		.max_evds = SHM_DOORBELLS - 1,
		.max_iov_segments_per_dto = DAPL_MAX_SEGMENTS,
		.max_iov_segments_per_rdma_read = DAPL_MAX_SEGMENTS,
		.max_lmrs = SHM_KEYS / 2,
		.max_lmr_block_size = UINT32_MAX,
		.max_pzs = MAX_OBJECTS,
		.max_rmrs = SHM_KEYS / 4,
		.max_srqs = MAX_OBJECTS,
		.max_recv_per_srq = DAPL_MAX_DEPTH,
		.max_message_size = INT32_MAX,
	};
	hca->link = DAPL_LINK_SHM;
	hca->port_active = true;
	hca->mtu = MTU;
	hca->gid = in6addr_loopback;
	hca->immediate_data = true;
	hca->atomics = true;
	hca->pz_windows = true;
	hca->ep_windows = true;
	hca->revokes_before_bind = true;
}

/* This is all that the child of a fork() needs, since it inherits none of the shared mappings. */
static void close_files(struct dapl_hca *base)
{
	const struct shm_hca *hca = shm_hca_of(base);

	for (size_t i = 0; i < ARRAY_SIZE(hca->files); i++)
		if (hca->files[i] >= 0)
			close(hca->files[i]);
}

static void hca_close(struct dapl_hca *base)
{
	struct shm_hca *hca = shm_hca_of(base);

	close_files(base);
	shm_file_unmap(SHM_FILE_DOORBELLS, hca->doorbells);
	shm_file_unmap(SHM_FILE_KEYS, hca->published_keys);
	if (hca->table != MAP_FAILED)
		munmap(hca->table, sizeof(*hca->table));
	free(hca);
}

static bool map_tables(struct shm_hca *hca)
{
	hca->table = mmap(NULL, sizeof(*hca->table), PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (hca->table == MAP_FAILED)
		return false;
	madvise(hca->table, sizeof(*hca->table), MADV_NOHUGEPAGE);
	hca->published_keys = shm_file_create(SHM_FILE_KEYS, &hca->files[SHM_FILE_KEYS]);
	if (!hca->published_keys)
		return false;
	hca->doorbells = shm_file_create(SHM_FILE_DOORBELLS, &hca->files[SHM_FILE_DOORBELLS]);
	return hca->doorbells;
}

static DAT_RETURN open_failed(void)
{
	if (errno != ENOSYS)
		return dapl_exhausted(DAT_RESOURCE_DEVICE, "make shared memory");
	dapl_error("cannot open shm: the kernel lacks memfd_create (use Linux 3.17 or later)");
	return DAPL_ABSENT;
}

static DAT_RETURN hca_open(const struct dapl_hca *model, struct dapl_hca **out)
{
	struct shm_hca *hca = calloc(1, sizeof(*hca));
	DAT_RETURN ret;

	if (!hca)
		return dapl_no_memory("open an adapter");
	hca->hca = *model;
	hca->files[SHM_FILE_KEYS] = hca->files[SHM_FILE_DOORBELLS] = -1;
	if (!map_tables(hca)) {
		ret = open_failed();
		hca_close(&hca->hca);
		return ret;
	}
	/* It need only differ from other adapters': it is no secret. */
	hca->probe = (dapl_now() + (uint64_t)getpid()) * UINT64_C(0x9e3779b97f4a7c15);
	/* Without Yama this fails, and is not needed. */
	if (model->settings.shm_ptracer)
		prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
	dapl_list_init(&hca->qps);
	describe(&hca->hca);
	*out = &hca->hca;
	return DAT_SUCCESS;
}

const struct dapl_device_ops shm_device_ops = {
	.open = hca_open,
	.close = hca_close,
	.abandon = close_files,
	.pd_create = shm_pd_create,
	.pd_destroy = shm_pd_destroy,
	.mr_create = shm_mr_create,
	.mr_destroy = shm_mr_destroy,
	.window_create = shm_window_create,
	.window_revoke = shm_window_revoke,
	.window_destroy = shm_window_destroy,
	.srq_create = shm_srq_create,
	.srq_destroy = shm_srq_destroy,
	.cq_create = shm_cq_create,
	.cq_destroy = shm_cq_destroy,
	.cq_watch = shm_cq_watch,
	.cq_arm = shm_cq_arm,
	.cq_sleep = shm_cq_sleep,
	.cq_disarm = shm_cq_disarm,
	.cq_wake = shm_cq_wake,
	.qp_create = shm_qp_create,
	.qp_stop = shm_qp_stop,
	.qp_is_quiet = shm_qp_is_quiet,
	.qp_destroy = shm_qp_destroy,
	.qp_inspect = shm_qp_inspect,
};
