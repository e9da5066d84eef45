/* SPDX-License-Identifier: BSD-2-Clause */
/* Remote memory regions, and the bindings that give each of their contexts its life. */
#ifndef DAPL_RMR_H
#define DAPL_RMR_H

#include "dapl/ep.h"

/* Guarded by the control lock. */
struct dapl_rmr {
	struct dapl_object obj;
	struct dapl_pz *pz;
	DAT_RMR_SCOPE scope;
	struct dapl_binding *binding;
};

/*
 * One call to dat_rmr_bind(). Each has a window of its own, so that revoking a context is the same
 * step for both scopes, and needs no connection. It lives until its RMR has let go of it and its
 * post has completed: a device fails the bind of a window that is gone.
 */
struct dapl_binding {
	struct dapl_ia *ia;
	DAT_RMR_HANDLE handle;
	struct dapl_window *window; /* NULL for an unbind */
	struct dapl_lmr *lmr;
	struct dapl_list lmr_link;
	DAT_LMR_TRIPLET range;
	DAT_MEM_PRIV_FLAGS rights;
	struct dapl_job reap;
	struct dapl_evd *watched; /* while it is among the IA's orphans */
	struct dapl_list orphan_link;

	/* Guarded by the IA's bindings_lock. */
	struct dapl_rmr *rmr;	  /* written under the control lock too; NULL once it has let go */
	struct dapl_evd *pending; /* where its post will complete */
	struct dapl_list ep_link; /* if it serves one connection */
	bool revoked;
};

/* With the control lock. */
void dapl_rmr_destroy(struct dapl_object *obj);
void dapl_binding_destroy(struct dapl_binding *binding);
/* Part @rmr from its binding, if it has one. */
void dapl_rmr_unbind(struct dapl_rmr *rmr);
/* The binding whose context is in force, or NULL. */
const struct dapl_binding *dapl_rmr_bound(const struct dapl_rmr *rmr);
/* Drop the bindings of @lmr that are over. True if any is left. */
bool dapl_lmr_is_bound(struct dapl_lmr *lmr);
/* The connection of @ep is over, and so are the bindings that served it alone. */
void dapl_ep_revoke_bindings(struct dapl_ep *ep);
void dapl_binding_reap(struct dapl_job *job);

/* With the lock of the EVD that hears of it. */
void dapl_binding_complete(struct dapl_binding *binding, bool succeeded);
void dapl_ep_invalidated(struct dapl_ep *ep, DAT_RMR_CONTEXT context);

#endif
