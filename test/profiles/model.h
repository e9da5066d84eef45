/* SPDX-License-Identifier: BSD-2-Clause */
/* What the files of the profiles' library share. One lock guards all of it. */
#ifndef TEST_PROFILE_MODEL_H
#define TEST_PROFILE_MODEL_H

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/queue.h>

#include "profile.h"

/* The function of rdma-core that one of ours stands in front of. */
#define REAL(name) ((__typeof__(name) *)dlsym(model.rdma_core, #name))

enum {
	SCATTER_BYTES = 32
};

struct model_context {
	LIST_ENTRY(model_context) link;
	struct ibv_context *verbs;
	struct verbs_context driver; /* with the software device's own functions */
	int async_fd;		     /* the device's, if the context has been given another */
	int raised[2];		     /* a pipe for the events of profile_raise() */
};

struct model_mr {
	LIST_ENTRY(model_mr) link;
	struct ibv_mr *verbs;
	unsigned int access;
};

/* A post. The device knows it by its address, and when it completes it becomes an entry of a CQ. */
struct model_work {
	TAILQ_ENTRY(model_work) link;
	struct model_queue *queue;
	struct model_qp *qp; /* NULL while it waits in an SRQ, and once its QP is destroyed */
	uint64_t wr_id;
	bool receive;
	struct ibv_sge buffer; /* a receive's first segment */
	uint32_t kept;	       /* how much of a small message the poll is still to copy there */
	unsigned char message[SCATTER_BYTES];

	struct ibv_wc wc;
	uint32_t slots; /* that its poll frees: its own, and those of unsignalled ones before it */
	uint32_t reads; /* among those */
	bool stalled;
};

TAILQ_HEAD(model_works, model_work);

struct model_queue {
	struct model_works posted;
	uint32_t depth;
	uint32_t used; /* a slot is free once its completion has been polled */
	uint32_t reads;
	uint32_t sges;
};

struct model_cq {
	LIST_ENTRY(model_cq) link;
	struct ibv_cq *verbs;
	struct model_works entries;
	int count;
	int destroyers; /* threads that are destroying one of its QPs */
	bool unmapped;
	size_t pinned;
};

struct model_srq {
	LIST_ENTRY(model_srq) link;
	struct ibv_srq *verbs;
	struct model_queue queue;
	size_t pinned;
};

struct model_qp {
	LIST_ENTRY(model_qp) link;
	struct ibv_qp *verbs; /* NULL while it is being destroyed */
	const struct ibv_context *context;
	uint32_t number;
	struct model_queue sends, receives;
	struct model_cq *cqs[2];
	uint32_t max_inline;
	bool scatters;
	uint64_t flush_time; /* when its flushes show, or 0 if it was not told to flush */
	size_t pinned;
};

/* Each list has its newest member first. */
struct model {
	void *rdma_core; /* librdmacm, and through it libibverbs */
	LIST_HEAD(, model_context) contexts;
	LIST_HEAD(, model_mr) mrs;
	LIST_HEAD(, model_cq) cqs;
	LIST_HEAD(, model_srq) srqs;
	LIST_HEAD(, model_qp) qps;
	size_t pinned;
};

extern struct model model;

/* The record in model.@list of the verbs @object. */
#define FIND(list, object)                                                                      \
	({                                                                                      \
		__typeof__(LIST_FIRST(&model.list)) found_ = LIST_FIRST(&model.list);           \
		while (found_ && found_->verbs != (object))                                     \
			found_ = LIST_NEXT(found_, link);                                       \
		if (!found_)                                                                    \
			model_fail("%s() was given an object that it does not know", __func__); \
		found_;                                                                         \
	})

#define DRIVER(context_) (&FIND(contexts, context_)->driver.context.ops)

/* Evaluate @call, which reads the context's own descriptor of events or hands it to the kernel. */
#define WITH_OWN_EVENTS(verbs, call)                              \
	({                                                        \
		const int own_ = FIND(contexts, verbs)->async_fd; \
		const int shown_ = (verbs)->async_fd;             \
		__typeof__(call) result_;                         \
		(verbs)->async_fd = own_ < 0 ? shown_ : own_;     \
		result_ = (call);                                 \
		(verbs)->async_fd = shown_;                       \
		result_;                                          \
	})

static inline bool behaves(enum profile_behaviour behaviour)
{
	return profile->behaviours & behaviour;
}

static inline bool is_iwarp(const struct ibv_context *verbs)
{
	return verbs->device->transport_type == IBV_TRANSPORT_IWARP;
}

/* drivers.c */
void model_lock(void);
void model_unlock(void);
__attribute__((noreturn, format(printf, 1, 2))) void model_fail(const char *format, ...);
void *model_alloc(size_t size);

static inline void model_unlock_at_exit(const int *unused)
{
	(void)unused;
	model_unlock();
}

/* Hold the lock to the end of the block. */
#define LOCKED() \
	__attribute__((cleanup(model_unlock_at_exit), unused)) const int locked_ = (model_lock(), 0)

/* memory.c */
struct ibv_mw *model_alloc_mw(struct ibv_pd *pd, enum ibv_mw_type type);
int model_dealloc_mw(struct ibv_mw *mw);
/* With the lock: returns the driver's objection to a bind, or makes @info fit the device. */
int model_prepare_bind(const struct ibv_mw *mw, struct ibv_mw_bind_info *info);

/* post.c */
int model_post_send(struct ibv_qp *verbs, struct ibv_send_wr *wr, struct ibv_send_wr **bad);
int model_post_recv(struct ibv_qp *verbs, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad);
int model_post_srq_recv(struct ibv_srq *verbs, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad);
int model_bind_mw(struct ibv_qp *verbs, struct ibv_mw *mw, struct ibv_mw_bind *bind);
void model_works_free(struct model_works *works);

/* poll.c. All but the first are called with the lock. */
int model_poll_cq(struct ibv_cq *verbs, int count, struct ibv_wc *wc);
void model_delay_flushes(struct model_qp *qp);
void model_show_flushes(struct model_qp *qp);
/* The device has destroyed @qp. */
void model_leave_completions(struct model_cq *cq, const struct model_qp *qp);
void model_key_ended(uint32_t lkey);

#endif
