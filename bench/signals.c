// SPDX-License-Identifier: BSD-2-Clause
/* Posts suppressed writes, and prints how many completions the provider asks the device for. */
#include <dlfcn.h>
#include <infiniband/verbs.h>
#include <stdlib.h>

#include "bench/rig.h"

enum {
	WRITES = 1024
};

static int (*device_post_send)(struct ibv_qp *, struct ibv_send_wr *, struct ibv_send_wr **);
static unsigned int posted, signalled;

static int count_post_send(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad)
{
	for (const struct ibv_send_wr *each = wr; each; each = each->next) {
		posted++;
		signalled += !!(each->send_flags & IBV_SEND_SIGNALED);
	}
	return device_post_send(qp, wr, bad);
}

/* The provider finds this before libibverbs' own. */
__attribute__((visibility("default"))) struct ibv_qp *
ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *qp_init_attr)
{
	__typeof__(ibv_create_qp) *const create =
		dlsym(dlopen("libibverbs.so.1", RTLD_NOW), "ibv_create_qp");

	if (qp_init_attr->sq_sig_all)
		fatal("the provider asks for every completion");
	if (pd->context->ops.post_send != count_post_send) {
		device_post_send = pd->context->ops.post_send;
		pd->context->ops.post_send = count_post_send;
	}
	return create(pd, qp_init_attr);
}

int main(int argc, char **argv)
{
	/* In dapl 2.1 only a completion frees a slot. */
	DAT_EP_ATTR deep = { .service_type = DAT_SERVICE_TYPE_RC,
			     .max_message_size = sizeof(uint64_t),
			     .max_rdma_size = sizeof(uint64_t),
			     .max_recv_dtos = 1,
			     .max_request_dtos = 2 * WRITES,
			     .max_recv_iov = 1,
			     .max_request_iov = 1,
			     .max_rdma_write_iov = 1 };
	static struct lane lane;
	DAT_RMR_TRIPLET target;
	struct pair pair;
	struct rig rig;

	if (argc != 2)
		bad_usage("give an adapter");
	rig_open(&rig, argv[1]);
	lane_open(&rig, &lane, 1);
	must(dat_ep_create(rig.ia, rig.pz, lane.receives, lane.sends, rig.active_events, &deep,
			   &pair.sender),
	     "create an endpoint");
	must(dat_ep_create(rig.ia, rig.pz, lane.receives, lane.sends, rig.passive_events, NULL,
			   &pair.receiver),
	     "create an endpoint");
	pair_join(&rig, pair, false);
	target = (DAT_RMR_TRIPLET){ (uintptr_t)&lane.in, sizeof(lane.in), lane.remote_key };
	while (lane.out++ < WRITES) {
		must(dat_ep_post_rdma_write(pair.sender, 1, &lane.out_segment,
					    (DAT_DTO_COOKIE){ 0 }, &target,
					    DAT_COMPLETION_SUPPRESS_FLAG),
		     "post a write");
		while (__atomic_load_n(&lane.in, __ATOMIC_ACQUIRE) != lane.out)
			if (take_completion(lane.sends))
				fatal("a suppressed write made an event");
	}
	if (posted < WRITES)
		fatal("the posts were not seen");
	printf("%u %d\n", signalled, WRITES);
	rig_close(&rig);
	return EXIT_SUCCESS;
}
