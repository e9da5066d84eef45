// SPDX-License-Identifier: BSD-2-Clause
/*
 * For lid.c: make a datagram leave before its post returns, as it all but does on an adapter.
 *
 * rxe sends from a kernel worker, and drops what is still queued when the QP is destroyed. dtestx
 * frees its EP straight after its last send, and dapl 2.1 does not wait, so it would lose that.
 */
#include <rdma/rdma_user_rxe.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lid.h"

enum {
	MAX_QPS = 4096
};

static __thread void *last_mapping;
/* By the QP's handle, which is unique in its context. These programs open one. */
static struct rxe_queue_buf *_Atomic send_queues[MAX_QPS];

void *mmap(void *addr, size_t len, int prot, int flags, int fd, off_t offset)
{
	last_mapping = (void *)syscall(SYS_mmap, addr, len, prot, flags, fd, offset);
	return last_mapping;
}

/* The send queue is the last thing that librxe maps for a new QP. */
void prompt_watch(const struct ibv_qp *qp)
{
	send_queues[qp->handle % MAX_QPS] = last_mapping;
}

void prompt_forget(const struct ibv_qp *qp)
{
	send_queues[qp->handle % MAX_QPS] = NULL;
}

void prompt_await_sends(const struct ibv_qp *qp)
{
	const volatile struct rxe_queue_buf *queue = send_queues[qp->handle % MAX_QPS];

	while (queue && queue->consumer_index != queue->producer_index)
		sched_yield();
}
