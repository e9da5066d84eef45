// SPDX-License-Identifier: BSD-2-Clause
/* The bindings of RMRs: each way in which a context ends, and the release of its window. */
#include <stdlib.h>

#include "dapl/rmr.h"

/* With the IA's bindings_lock. */
static void revoke_context(struct dapl_binding *binding)
{
	if (!binding->revoked && binding->window)
		binding->ia->hca->ops->window_revoke(binding->window);
	binding->revoked = true;
	dapl_list_del(&binding->ep_link);
}

/* When this returns, no access through the window is under way. */
static void close_window(struct dapl_binding *binding)
{
	dapl_lock(&binding->ia->bindings_lock);
	revoke_context(binding);
	dapl_unlock(&binding->ia->bindings_lock);
	if (binding->window)
		binding->ia->hca->ops->window_destroy(binding->window);
	binding->window = NULL;
}

void dapl_binding_destroy(struct dapl_binding *binding)
{
	close_window(binding);
	dapl_job_cancel(&binding->reap);
	if (binding->watched)
		dapl_evd_unwatch(binding->watched);
	dapl_list_del(&binding->orphan_link);
	if (binding->rmr)
		binding->rmr->binding = NULL;
	dapl_list_del(&binding->lmr_link);
	free(binding);
}

void dapl_binding_reap(struct dapl_job *job)
{
	dapl_binding_destroy(container_of(job, struct dapl_binding, reap));
}

void dapl_binding_complete(struct dapl_binding *binding, bool succeeded)
{
	struct dapl_lock *lock = &binding->ia->bindings_lock;

	dapl_lock(lock);
	binding->pending = NULL;
	if (!succeeded || !binding->rmr)
		revoke_context(binding);
	if (!binding->rmr)
		dapl_job_queue(&binding->reap);
	dapl_unlock(lock);
}

/* The consumer has no reason to poll for a completion that it suppressed. */
static void collect_completions(const struct dapl_binding *binding)
{
	struct dapl_evd *evd;

	dapl_lock(&binding->ia->bindings_lock);
	evd = binding->pending;
	dapl_unlock(&binding->ia->bindings_lock);
	if (evd)
		dapl_evd_collect(evd);
}

/* Its context ends when its completion is collected, and that must not wait for the consumer. */
static void adopt(struct dapl_binding *binding, struct dapl_evd *pending)
{
	if (dapl_evd_watch(pending))
		return;
	binding->watched = pending;
	dapl_list_add(&binding->ia->orphans, &binding->orphan_link);
}

void dapl_rmr_unbind(struct dapl_rmr *rmr)
{
	struct dapl_binding *binding = rmr->binding;
	struct dapl_evd *pending;

	if (!binding)
		return;
	collect_completions(binding);
	dapl_lock(&binding->ia->bindings_lock);
	binding->rmr = NULL;
	pending = binding->pending;
	dapl_unlock(&binding->ia->bindings_lock);
	rmr->binding = NULL;
	if (pending && binding->ia->hca->revokes_before_bind)
		close_window(binding);
	if (pending)
		adopt(binding, pending);
	else
		dapl_binding_destroy(binding);
}

static bool is_over(const struct dapl_binding *binding)
{
	bool over;

	dapl_lock(&binding->ia->bindings_lock);
	over = binding->revoked && !binding->pending;
	dapl_unlock(&binding->ia->bindings_lock);
	return over;
}

const struct dapl_binding *dapl_rmr_bound(const struct dapl_rmr *rmr)
{
	return rmr->binding && !is_over(rmr->binding) ? rmr->binding : NULL;
}

bool dapl_lmr_is_bound(struct dapl_lmr *lmr)
{
	dapl_list_for_each(node, &lmr->bindings) {
		struct dapl_binding *binding = container_of(node, struct dapl_binding, lmr_link);

		collect_completions(binding);
		if (is_over(binding))
			dapl_binding_destroy(binding);
	}
	return !dapl_list_empty(&lmr->bindings);
}

void dapl_ep_revoke_bindings(struct dapl_ep *ep)
{
	dapl_lock(&ep->obj.ia->bindings_lock);
	dapl_list_for_each(node, &ep->bindings)
		revoke_context(container_of(node, struct dapl_binding, ep_link));
	dapl_unlock(&ep->obj.ia->bindings_lock);

	/* The EVD that an orphan watches may be freed before its job runs. */
	dapl_list_for_each(node, &ep->obj.ia->orphans) {
		struct dapl_binding *binding = container_of(node, struct dapl_binding, orphan_link);

		if (is_over(binding))
			dapl_binding_destroy(binding);
	}
}

void dapl_ep_invalidated(struct dapl_ep *ep, DAT_RMR_CONTEXT context)
{
	dapl_lock(&ep->obj.ia->bindings_lock);
	dapl_list_for_each(node, &ep->bindings) {
		struct dapl_binding *binding = container_of(node, struct dapl_binding, ep_link);

		if (binding->window->key == context)
			revoke_context(binding);
	}
	dapl_unlock(&ep->obj.ia->bindings_lock);
}
