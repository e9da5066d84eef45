// SPDX-License-Identifier: BSD-2-Clause
/* The same-host transport's adapters: open, describe and close. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <unistd.h>

#include "shm/shm.h"

#define KEYS_SIZE (SHM_KEYS * sizeof(struct shm_key))

/* Nothing here has these limits, but programs size their arrays and buffers by them. */
enum {
	MAX_OBJECTS = 65536,
	MAX_READS = 128,
	MTU = 4096
};

static struct dapl_list hcas = { &hcas, &hcas };

static void describe(struct dapl_hca *hca)
{
	hca->address.v4 = (struct sockaddr_in){ .sin_family = AF_INET,
						.sin_addr = { htonl(INADDR_LOOPBACK) } };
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
		.max_evds = SHM_BELLS - 1,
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
	hca->kind = "shm";
	hca->connection_manager = "SHM";
	snprintf(hca->device, sizeof(hca->device), "shm");
	hca->port = 1;
	hca->port_active = true;
	hca->mtu = MTU;
	hca->gid = in6addr_loopback;
	hca->max_private_data = DAPL_MAX_PRIVATE_DATA;
	hca->immediate_data = true;
	hca->atomics = true;
	hca->pz_windows = true;
	hca->ep_windows = true;
}

static void close_descriptors(const struct shm_hca *hca)
{
	if (hca->spare_fd >= 0)
		close(hca->spare_fd);
	for (size_t i = 0; i < ARRAY_SIZE(hca->files); i++)
		if (hca->files[i] >= 0)
			close(hca->files[i]);
}

static void hca_free(struct shm_hca *hca)
{
	close_descriptors(hca);
	shm_file_unmap(SHM_FILE_BELLS, hca->bells);
	shm_file_unmap(SHM_FILE_KEYS, hca->published_keys);
	if (hca->keys != MAP_FAILED)
		munmap(hca->keys, KEYS_SIZE);
	free(hca);
}

static int acquire(struct shm_hca *hca)
{
	hca->keys = mmap(NULL, KEYS_SIZE, PROT_READ | PROT_WRITE,
			 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (hca->keys == MAP_FAILED)
		return -1;
	madvise(hca->keys, KEYS_SIZE, MADV_NOHUGEPAGE);
	hca->published_keys = shm_file_create(SHM_FILE_KEYS, &hca->files[SHM_FILE_KEYS]);
	if (!hca->published_keys)
		return -1;
	hca->bells = shm_file_create(SHM_FILE_BELLS, &hca->files[SHM_FILE_BELLS]);
	if (!hca->bells)
		return -1;
	hca->spare_fd = fcntl(hca->files[SHM_FILE_KEYS], F_DUPFD_CLOEXEC, 0);
	return hca->spare_fd < 0 ? -1 : 0;
}

static DAT_RETURN hca_open(const char *name, unsigned int port,
			   const struct dapl_settings *settings, struct dapl_hca **out)
{
	struct shm_hca *hca = malloc(sizeof(*hca));
	DAT_RETURN ret;

	(void)name, (void)port;
	if (!hca)
		return dapl_no_memory("open an adapter");
	*hca = (struct shm_hca){ .hca = { .transport = &shm_transport, .settings = *settings },
				 .files = { -1, -1 },
				 .spare_fd = -1 };
	if (acquire(hca)) {
		ret = dapl_exhausted(DAT_RESOURCE_DEVICE, "make shared memory");
		hca_free(hca);
		return ret;
	}
	if (getrandom(&hca->probe, sizeof(hca->probe), GRND_NONBLOCK) < 0)
		hca->probe = dapl_now();
	/* Without Yama this fails, and is not needed. */
	if (settings->shm_ptracer)
		prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
	dapl_list_init(&hca->conns);
	dapl_list_init(&hca->accepting);
	dapl_list_init(&hca->listeners);
	dapl_list_init(&hca->peers);
	describe(&hca->hca);
	dapl_list_add(&hcas, &hca->link);
	*out = &hca->hca;
	return DAT_SUCCESS;
}

/* Any record that is left has sent no request yet, or lingers for a peer that has stopped. */
static void hca_close(struct dapl_hca *base)
{
	struct shm_hca *hca = shm_hca_of(base);

	dapl_list_for_each(node, &hca->conns)
		shm_conn_destroy(container_of(node, struct shm_conn, link));
	dapl_timer_stop(&hca->close_patience);
	dapl_list_del(&hca->link);
	hca_free(hca);
}

/* A child that kept the sockets would hide its parent's death. It has none of the mappings. */
static void abandon(void)
{
	dapl_list_for_each(node, &hcas) {
		const struct shm_hca *hca = container_of(node, struct shm_hca, link);

		close_descriptors(hca);
		dapl_list_for_each(member, &hca->listeners)
			close(container_of(member, struct shm_listener, link)->watch.fd);
		dapl_list_for_each(member, &hca->conns) {
			const struct shm_conn *conn = container_of(member, struct shm_conn, link);

			close(conn->socket);
			if (conn->segment_fd >= 0)
				close(conn->segment_fd);
		}
	}
	dapl_list_init(&hcas);
}

const struct dapl_transport shm_transport = {
	.open = hca_open,
	.close = hca_close,
	.abandon = abandon,
	.pd_create = shm_pd_create,
	.pd_destroy = shm_pd_destroy,
	.mr_create = shm_mr_create,
	.mr_destroy = shm_mr_destroy,
	.window_create = shm_window_create,
	.window_revoke = shm_window_revoke,
	.window_destroy = shm_window_destroy,
	.pool_create = shm_pool_create,
	.pool_destroy = shm_pool_destroy,
	.cq_create = shm_cq_create,
	.cq_destroy = shm_cq_destroy,
	.cq_watch = shm_cq_watch,
	.cq_arm = shm_cq_arm,
	.cq_sleep = shm_cq_sleep,
	.cq_disarm = shm_cq_disarm,
	.cq_wake = shm_cq_wake,
	.listen = shm_listen,
	.unlisten = shm_unlisten,
	.conn_create = shm_conn_create,
	.attach = shm_attach,
	.connect = shm_connect,
	.accept = shm_accept,
	.disconnect = shm_disconnect,
	.reject = shm_reject,
	.stop = shm_stop,
	.release = shm_release,
};
