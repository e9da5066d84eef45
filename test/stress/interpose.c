// SPDX-License-Identifier: BSD-2-Clause
/* Stand between the libraries and each function by which they acquire something. */
#undef _FORTIFY_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <ifaddrs.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include <rdma/rdma_cma.h>

#include "fault.h"

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name,bugprone-macro-parentheses) */

#define STRIKES(kind, name) fault_strikes(FAULT_##kind, #name, __builtin_return_address(0))

#define FIND_REAL(name)                \
	static __typeof__(name) *real; \
	if (!real)                     \
	real = dlsym(RTLD_NEXT, #name)

/* Define @name, which returns @failure with errno set to @error when its turn comes. */
#define WRAP(kind, error, failure, type, name, parameters, ...)                    \
	__attribute__((no_sanitize("address", "undefined"))) type(name) parameters \
	{                                                                          \
		FIND_REAL(name);                                                   \
		if (!STRIKES(kind, name))                                          \
			return real(__VA_ARGS__);                                  \
		errno = error;                                                     \
		return failure;                                                    \
	}

#define HEAP(...) WRAP(HEAP, ENOMEM, NULL, __VA_ARGS__)
#define SYSTEM(error, ...) WRAP(SYSTEM, error, -1, int, __VA_ARGS__)
#define VERBS_NEW(...) WRAP(RDMA, ENOMEM, NULL, __VA_ARGS__)
#define VERBS(...) WRAP(RDMA, ENOMEM, ENOMEM, int, __VA_ARGS__)
#define CM(...) WRAP(RDMA, ENOMEM, -1, int, __VA_ARGS__)

/* clang-format off */
HEAP(void *, malloc, (size_t size), size)
HEAP(void *, calloc, (size_t count, size_t size), count, size)
HEAP(void *, realloc, (void *old, size_t size), old, size)
#ifndef reallocarray /* see fixup/ */
HEAP(void *, reallocarray, (void *old, size_t count, size_t size), old, count, size)
#endif
HEAP(void *, aligned_alloc, (size_t alignment, size_t size), alignment, size)
HEAP(char *, strdup, (const char *text), text)
WRAP(HEAP, ENOMEM, -1, int, getifaddrs, (struct ifaddrs **list), list)

WRAP(MAPPING, ENOMEM, MAP_FAILED, void *, mmap,
     (void *at, size_t size, int protection, int flags, int fd, off_t offset),
     at, size, protection, flags, fd, offset)

WRAP(SYSTEM, EAGAIN, EAGAIN, int, pthread_create,
     (pthread_t *thread, const pthread_attr_t *attr, void *(*body)(void *), void *arg),
     thread, attr, body, arg)
SYSTEM(EMFILE, pipe2, (int fds[2], int flags), fds, flags)
#if __GLIBC_PREREQ(2, 21)
SYSTEM(EMFILE, eventfd, (unsigned int count, int flags), count, flags)
#else
SYSTEM(EMFILE, eventfd, (int count, int flags), count, flags)
#endif
SYSTEM(EMFILE, epoll_create1, (int flags), flags)
#ifndef memfd_create
SYSTEM(EMFILE, memfd_create, (const char *name, unsigned int flags), name, flags)
#endif
SYSTEM(ENOMEM, ftruncate, (int fd, off_t size), fd, size)
SYSTEM(EMFILE, socket, (int domain, int type, int protocol), domain, type, protocol)
SYSTEM(ENOMEM, bind, (int fd, __CONST_SOCKADDR_ARG address, socklen_t size), fd, address, size)
SYSTEM(ENOMEM, listen, (int fd, int backlog), fd, backlog)
SYSTEM(ENOMEM, connect, (int fd, __CONST_SOCKADDR_ARG address, socklen_t size), fd, address, size)
SYSTEM(EMFILE, accept4, (int fd, __SOCKADDR_ARG address, socklen_t *size, int flags),
       fd, address, size, flags)
WRAP(SYSTEM, ENOBUFS, -1, ssize_t, sendmsg, (int fd, const struct msghdr *message, int flags),
     fd, message, flags)

VERBS_NEW(struct ibv_pd *, ibv_alloc_pd, (struct ibv_context *verbs), verbs)
VERBS_NEW(struct ibv_mr *, ibv_reg_mr, (struct ibv_pd *pd, void *at, size_t size, int access),
	  pd, at, size, access)
VERBS_NEW(struct ibv_comp_channel *, ibv_create_comp_channel, (struct ibv_context *verbs), verbs)
VERBS_NEW(struct ibv_cq *, ibv_create_cq,
	  (struct ibv_context *verbs, int size, void *context, struct ibv_comp_channel *channel,
	   int vector),
	  verbs, size, context, channel, vector)
VERBS_NEW(struct ibv_qp *, ibv_create_qp, (struct ibv_pd *pd, struct ibv_qp_init_attr *attr),
	  pd, attr)
VERBS_NEW(struct ibv_srq *, ibv_create_srq, (struct ibv_pd *pd, struct ibv_srq_init_attr *attr),
	  pd, attr)
VERBS(ibv_modify_srq, (struct ibv_srq *srq, struct ibv_srq_attr *attr, int mask), srq, attr, mask)
VERBS(ibv_modify_qp, (struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask), qp, attr, mask)
VERBS(ibv_query_device, (struct ibv_context *verbs, struct ibv_device_attr *attr), verbs, attr)
VERBS(ibv_query_port,
      (struct ibv_context *verbs, uint8_t port, struct _compat_ibv_port_attr *attr),
      verbs, port, attr)

VERBS_NEW(struct rdma_event_channel *, rdma_create_event_channel, (void), )
CM(rdma_create_id,
   (struct rdma_event_channel *channel, struct rdma_cm_id **id, void *context,
    enum rdma_port_space space),
   channel, id, context, space)
CM(rdma_bind_addr, (struct rdma_cm_id *id, struct sockaddr *address), id, address)
CM(rdma_listen, (struct rdma_cm_id *id, int backlog), id, backlog)
CM(rdma_resolve_addr, (struct rdma_cm_id *id, struct sockaddr *from, struct sockaddr *to, int ms),
   id, from, to, ms)
CM(rdma_resolve_route, (struct rdma_cm_id *id, int ms), id, ms)
CM(rdma_init_qp_attr, (struct rdma_cm_id *id, struct ibv_qp_attr *attr, int *mask), id, attr, mask)
CM(rdma_connect, (struct rdma_cm_id *id, struct rdma_conn_param *param), id, param)
CM(rdma_accept, (struct rdma_cm_id *id, struct rdma_conn_param *param), id, param)
CM(rdma_reject, (struct rdma_cm_id *id, const void *data, uint8_t size), id, data, size)
CM(rdma_establish, (struct rdma_cm_id *id), id)
CM(rdma_disconnect, (struct rdma_cm_id *id), id)
CM(rdma_get_cm_event, (struct rdma_event_channel *channel, struct rdma_cm_event **event),
   channel, event)
/* clang-format on */

int epoll_ctl(int epoll, int op, int fd, struct epoll_event *event)
{
	FIND_REAL(epoll_ctl);
	if (op != EPOLL_CTL_ADD || !STRIKES(SYSTEM, epoll_ctl))
		return real(epoll, op, fd, event);
	errno = ENOSPC;
	return -1;
}

int fcntl(int fd, int command, ...)
{
	va_list args;
	void *arg;

	FIND_REAL(fcntl);
	va_start(args, command);
	arg = va_arg(args, void *);
	va_end(args);
	if (command != F_DUPFD_CLOEXEC || !STRIKES(SYSTEM, fcntl))
		return real(fd, command, arg);
	errno = EMFILE;
	return -1;
}

int asprintf(char **text, const char *format, ...)
{
	va_list args;
	int length;

	if (STRIKES(HEAP, asprintf)) {
		errno = ENOMEM;
		return -1;
	}
	va_start(args, format);
	length = vasprintf(text, format, args);
	va_end(args);
	return length;
}

/* Some verbs are inline calls through the context. A test uses one driver, so one copy will do. */
static struct ibv_context_ops driver;

/* A post has two turns: the queue is full, and the device refuses it. */
#define POST_ERROR(name) (STRIKES(RDMA, name) ? ENOMEM : STRIKES(RDMA, name) ? EINVAL : 0)

static int post_send(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad)
{
	const int error = POST_ERROR(ibv_post_send);

	*bad = wr;
	return error ? error : driver.post_send(qp, wr, bad);
}

static int post_recv(struct ibv_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad)
{
	const int error = POST_ERROR(ibv_post_recv);

	*bad = wr;
	return error ? error : driver.post_recv(qp, wr, bad);
}

static int post_srq_recv(struct ibv_srq *srq, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad)
{
	*bad = wr;
	return STRIKES(RDMA, ibv_post_srq_recv) ? ENOMEM : driver.post_srq_recv(srq, wr, bad);
}

static struct ibv_mw *alloc_mw(struct ibv_pd *pd, enum ibv_mw_type type)
{
	if (!STRIKES(RDMA, ibv_alloc_mw))
		return driver.alloc_mw(pd, type);
	errno = ENOMEM;
	return NULL;
}

struct ibv_context *ibv_open_device(struct ibv_device *device)
{
	struct ibv_context *verbs;

	FIND_REAL(ibv_open_device);
	if (STRIKES(RDMA, ibv_open_device)) {
		errno = EMFILE;
		return NULL;
	}
	verbs = real(device);
	if (!verbs || !fault_is_ours(__builtin_return_address(0)))
		return verbs;
	driver = verbs->ops;
	verbs->ops.post_send = post_send;
	verbs->ops.post_recv = post_recv;
	verbs->ops.post_srq_recv = post_srq_recv;
	if (driver.alloc_mw)
		verbs->ops.alloc_mw = alloc_mw;
	return verbs;
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name,bugprone-macro-parentheses) */
