// SPDX-License-Identifier: BSD-2-Clause
/* One of each post and dequeue, for test/v1/instructions to count. */
#include "as_dat2.h"

#include "harness.h"

/* Callgrind starts a new count at each call of this. */
__attribute__((noinline)) static void next_count(void)
{
	__asm__ volatile("");
}

#define COUNT(call, code) (next_count(), RETURNS(call, code))

TEST(each_post_and_dequeue)
{
	struct pair p = pair_connect();
	const struct side *s = p.client;
	DAT_LMR_TRIPLET local = local_at(&s->mem, 0, 8);
	const DAT_RMR_TRIPLET remote = remote_at(&p.server->mem, 0, 8);
	DAT_SRQ_HANDLE srq;
	DAT_EVENT event;
	DAT_COUNT nmore;

	OK(dat_srq_create(s->ia, s->pz, &(DAT_SRQ_ATTR){ 8, 1, 0 }, &srq));
	OK(post_recv(p.server, 0, 8, 0));
	COUNT(dat_srq_post_recv(srq, 1, &local, cookie(0)), DAT_SUCCESS);
	COUNT(dat_ep_post_recv(s->ep, 1, &local, cookie(0), 0), DAT_SUCCESS);
	COUNT(dat_ep_post_send(s->ep, 1, &local, cookie(0), 0), DAT_SUCCESS);
	COUNT(dat_ep_post_rdma_write(s->ep, 1, &local, cookie(0), &remote, 0), DAT_SUCCESS);
	COUNT(dat_ep_post_rdma_read(s->ep, 1, &local, cookie(0), &remote, 0), DAT_SUCCESS);
	COUNT(dat_evd_wait(s->request_evd, PATIENCE_US, 3, &event, &nmore), DAT_SUCCESS);
	COUNT(dat_evd_dequeue(s->request_evd, &event), DAT_SUCCESS);
	COUNT(dat_evd_dequeue(s->recv_evd, &event), DAT_QUEUE_EMPTY);
	next_count();
	pair_close(p);
}
