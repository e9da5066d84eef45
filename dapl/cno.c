// SPDX-License-Identifier: BSD-2-Clause
/* Consumer notification objects: one place to wait for many EVDs. */
#include <limits.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "dapl/api.h"
#include "dapl/cno.h"
#include "dapl/loop.h"

/* One call of a proxy agent. It is allocated when the agent is set, so a trigger cannot fail. */
struct dapl_agent {
	struct dapl_callback callback;
	DAT_OS_WAIT_PROXY_AGENT proxy;
	DAT_EVD_HANDLE evd;
};

struct waiter {
	struct dapl_cno *cno;
	uint64_t deadline;
	unsigned int ticket;
};

static void call_agent(struct dapl_callback *callback)
{
	struct dapl_agent *agent = container_of(callback, struct dapl_agent, callback);
	const struct dapl_agent call = *agent;

	free(agent);
	call.proxy.proxy_agent_func(call.proxy.instance_data, call.evd);
}

static DAT_RETURN agent_new(DAT_OS_WAIT_PROXY_AGENT proxy, struct dapl_agent **out)
{
	*out = NULL;
	if (!proxy.proxy_agent_func)
		return DAT_SUCCESS;
	*out = malloc(sizeof(**out));
	if (!*out)
		return dapl_no_memory("set a CNO's agent");
	**out = (struct dapl_agent){ .callback.run = call_agent, .proxy = proxy };
	return DAT_SUCCESS;
}

static void announce(struct dapl_cno *cno, struct dapl_evd *evd)
{
	if (cno->agent) {
		cno->agent->evd = evd;
		cno->agent->callback.owners[0] = cno;
		cno->agent->callback.owners[1] = cno->obj.ia;
		dapl_callback_queue(cno->obj.control, &cno->agent->callback);
		cno->agent = NULL;
	}
	atomic_fetch_add(&cno->changes, 1);
	if (dapl_load(&cno->waiters))
		dapl_futex_wake(&cno->changes, INT_MAX);
}

static void set_triggers(struct dapl_cno *cno, unsigned int triggers)
{
	uint64_t one = 1;

	/* Neither call may be a cancellation point. */
	if (cno->fd >= 0 && triggers && !cno->triggers)
		dapl_write(cno->fd, &one, sizeof(one));
	else if (cno->fd >= 0 && !triggers && cno->triggers)
		syscall(SYS_read, cno->fd, &one, sizeof(one));
	cno->triggers = triggers;
}

void dapl_cno_notify(struct dapl_cno *cno, struct dapl_evd *evd)
{
	const uint64_t one = 1;
	unsigned int waiters;

	dapl_lock(&cno->obj.lock);
	waiters = dapl_load(&cno->waiters);
	cno->last = evd;
	/* The consumer may have emptied the descriptor itself, or may watch it for edges. */
	if (cno->fd >= 0 && cno->triggers)
		dapl_write(cno->fd, &one, sizeof(one));
	set_triggers(cno, MIN(cno->triggers + 1, MAX(waiters, 1U)));
	announce(cno, evd);
	dapl_unlock(&cno->obj.lock);
}

/* Nothing can trigger the CNO any more: send the waiters and the agent away with no EVD. */
static void release_all(struct dapl_cno *cno)
{
	set_triggers(cno, 0);
	cno->releases++;
	announce(cno, NULL);
}

/* A null EVD would tell a waiter that none is left. Any other will do: it is only a hint. */
static struct dapl_evd *any_evd_of(const struct dapl_cno *cno)
{
	dapl_list_for_each(node, &cno->obj.ia->objects[DAT_HANDLE_TYPE_EVD]) {
		struct dapl_evd *evd = container_of(node, struct dapl_evd, obj.link);

		if (evd->cno == cno)
			return evd;
	}
	return NULL;
}

void dapl_cno_detach(struct dapl_cno *cno, const struct dapl_evd *evd)
{
	dapl_lock(&cno->obj.lock);
	if (cno->last == evd)
		cno->last = dapl_ia_is_open(cno->obj.ia) ? any_evd_of(cno) : NULL;
	if (!--cno->evds)
		release_all(cno);
	dapl_unlock(&cno->obj.lock);
}

static DAT_RETURN cno_new(struct dapl_ia *ia, struct dapl_agent *agent, int fd,
			  DAT_CNO_HANDLE *handle)
{
	struct dapl_cno *cno;

	if (ia->failed)
		return DAPL_DEVICE_GONE;
	cno = dapl_object_alloc(DAT_HANDLE_TYPE_CNO, sizeof(*cno));
	if (!cno)
		return dapl_no_memory("create a CNO");
	cno->agent = agent;
	cno->fd = fd;
	dapl_object_publish(&cno->obj, DAT_HANDLE_TYPE_CNO, ia);
	*handle = cno;
	return DAT_SUCCESS;
}

DAT_RETURN dapl_cno_create(DAT_IA_HANDLE ia_handle, DAT_OS_WAIT_PROXY_AGENT proxy,
			   DAT_CNO_HANDLE *handle)
{
	DAPL_GUARD(guard);
	struct dapl_ia *ia = dapl_enter(&guard, ia_handle, DAT_HANDLE_TYPE_IA);
	struct dapl_agent *agent;
	DAT_RETURN ret;

	if (!ia)
		return DAPL_BAD_HANDLE(IA);
	if (!handle)
		return DAPL_BAD_ARG(3);
	ret = agent_new(proxy, &agent);
	if (!ret)
		ret = cno_new(ia, agent, -1, handle);
	if (ret)
		free(agent);
	return ret;
}

DAT_RETURN dapl_cno_fd_create(DAT_IA_HANDLE ia_handle, DAT_FD *fd_out, DAT_CNO_HANDLE *handle)
{
	DAPL_GUARD(guard);
	struct dapl_ia *ia = dapl_enter(&guard, ia_handle, DAT_HANDLE_TYPE_IA);
	DAT_RETURN ret;
	int fd;

	if (!ia)
		return DAPL_BAD_HANDLE(IA);
	if (!fd_out)
		return DAPL_BAD_ARG(2);
	if (!handle)
		return DAPL_BAD_ARG(3);
	fd = dapl_fd_above_stdio(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
	if (fd < 0)
		return dapl_exhausted(DAT_RESOURCE_DEVICE, "create a CNO's descriptor");
	ret = cno_new(ia, NULL, fd, handle);
	if (ret)
		close(fd);
	else
		*fd_out = fd;
	return ret;
}

DAT_RETURN dapl_cno_modify_agent(DAT_CNO_HANDLE handle, DAT_OS_WAIT_PROXY_AGENT proxy)
{
	DAPL_GUARD(guard);
	struct dapl_cno *cno = dapl_enter(&guard, handle, DAT_HANDLE_TYPE_CNO);
	struct dapl_agent *agent;
	DAT_RETURN ret;

	if (!cno)
		return DAPL_BAD_HANDLE(CNO);
	ret = agent_new(proxy, &agent);
	if (ret)
		return ret;
	dapl_lock(&cno->obj.lock);
	free(cno->agent);
	cno->agent = agent;
	dapl_unlock(&cno->obj.lock);
	return DAT_SUCCESS;
}

DAT_RETURN dapl_cno_query(DAT_CNO_HANDLE handle, DAT_CNO_PARAM_MASK mask, DAT_CNO_PARAM *param)
{
	DAPL_GUARD(guard);
	struct dapl_cno *cno = dapl_enter(&guard, handle, DAT_HANDLE_TYPE_CNO);

	if (!cno)
		return DAPL_BAD_HANDLE(CNO);
	if (!param)
		return mask ? DAPL_BAD_ARG(3) : DAT_SUCCESS;
	*param = (DAT_CNO_PARAM){ .ia_handle = dapl_ia_handle(cno->obj.ia) };
	dapl_lock(&cno->obj.lock);
	if (cno->fd >= 0) {
		param->proxy_type = DAT_PROXY_TYPE_FD;
		param->proxy.fd = cno->fd;
	} else if (cno->agent) {
		param->proxy_type = DAT_PROXY_TYPE_AGENT;
		param->proxy.agent = cno->agent->proxy;
	}
	dapl_unlock(&cno->obj.lock);
	return DAT_SUCCESS;
}

void dapl_cno_destroy(struct dapl_object *obj)
{
	struct dapl_cno *cno = container_of(obj, struct dapl_cno, obj);
	unsigned int waiters;

	dapl_object_retire(obj);
	dapl_lock(&obj->lock);
	release_all(cno);
	while ((waiters = dapl_load(&cno->waiters))) {
		dapl_unlock(&obj->lock);
		dapl_futex_wait(&cno->waiters, waiters, DAPL_NEVER);
		dapl_lock(&obj->lock);
	}
	dapl_unlock(&obj->lock);
	if (cno->fd >= 0)
		close(cno->fd);
	dapl_object_free(obj, DAT_HANDLE_TYPE_CNO);
}

DAT_RETURN dapl_cno_free(DAT_CNO_HANDLE handle)
{
	DAPL_GUARD(guard);
	struct dapl_cno *cno = dapl_enter(&guard, handle, DAT_HANDLE_TYPE_CNO);

	if (!cno)
		return dapl_object_disown(handle, DAT_HANDLE_TYPE_CNO, DAPL_BAD_HANDLE(CNO));
	if (cno->evds || dapl_load(&cno->waiters))
		return DAPL_BAD_STATE(CNO_IN_USE);
	/* With no EVD left, nothing else can reach the agent. */
	free(cno->agent);
	cno->agent = NULL;
	dapl_cno_destroy(&cno->obj);

	/* The consumer may free the agent's data next, so a call under way must end first. */
	dapl_callbacks_settle(guard.control, cno);
	return DAT_SUCCESS;
}

static void sleep_unlocked(void *arg)
{
	const struct waiter *waiter = arg;

	dapl_futex_wait(&waiter->cno->changes, waiter->ticket, waiter->deadline);
}

static void leave(struct dapl_cno *cno)
{
	atomic_fetch_sub(&cno->waiters, 1);
	if (!dapl_object_is(&cno->obj, DAT_HANDLE_TYPE_CNO))
		dapl_futex_wake(&cno->waiters, 1);
}

static void cancelled(void *arg)
{
	struct dapl_cno *cno = ((struct waiter *)arg)->cno;

	dapl_lock(&cno->obj.lock);
	leave(cno);
	dapl_unlock(&cno->obj.lock);
}

static DAT_RETURN wait_locked(struct waiter *waiter, const struct dapl_cancel *cancel,
			      DAT_EVD_HANDLE *evd)
{
	struct dapl_cno *cno = waiter->cno;
	const unsigned int releases = cno->releases;

	*evd = DAT_HANDLE_NULL;
	while (!cno->triggers && cno->releases == releases && dapl_now() < waiter->deadline) {
		waiter->ticket = dapl_load(&cno->changes);
		dapl_unlock(&cno->obj.lock);
		dapl_cancel_window(cancel, sleep_unlocked, cancelled, waiter);
		dapl_lock(&cno->obj.lock);
	}
	if (!cno->triggers)
		return cno->releases == releases ? DAT_QUEUE_EMPTY : DAT_SUCCESS;
	set_triggers(cno, cno->triggers - 1);
	*evd = cno->last;
	return DAT_SUCCESS;
}

static DAT_RETURN check_cno(const struct dapl_cno *cno, const DAT_EVD_HANDLE *evd, int position)
{
	if (!dapl_object_is(&cno->obj, DAT_HANDLE_TYPE_CNO))
		return DAPL_BAD_HANDLE(CNO);
	return evd ? DAT_SUCCESS : DAPL_BAD_ARG(position);
}

DAT_RETURN dapl_cno_wait(DAT_CNO_HANDLE handle, DAT_TIMEOUT timeout, DAT_EVD_HANDLE *evd)
{
	const struct dapl_cancel cancel = dapl_cancel_disable();
	struct waiter waiter = { .cno = handle, .deadline = dapl_deadline(timeout) };
	struct dapl_cno *cno = handle;
	DAT_RETURN ret;

	dapl_lock(&cno->obj.lock);
	ret = check_cno(cno, evd, 3);
	if (!ret) {
		atomic_fetch_add(&cno->waiters, 1);
		ret = wait_locked(&waiter, &cancel, evd);
		leave(cno);
	}
	dapl_unlock(&cno->obj.lock);
	dapl_cancel_restore(&cancel);
	return ret;
}

/* Reading which EVD triggered last is also what quiets the descriptor. */
DAT_RETURN dapl_cno_trigger(DAT_CNO_HANDLE handle, DAT_EVD_HANDLE *evd)
{
	struct dapl_cno *cno = handle;
	DAT_RETURN ret;

	dapl_lock(&cno->obj.lock);
	ret = check_cno(cno, evd, 2);
	if (!ret) {
		*evd = cno->last;
		if (cno->fd >= 0 && !dapl_load(&cno->waiters))
			set_triggers(cno, 0);
	}
	dapl_unlock(&cno->obj.lock);
	return ret;
}
