/* SPDX-License-Identifier: BSD-2-Clause */
/* Consumer notification objects: one place to wait for many EVDs. */
#ifndef DAPL_CNO_H
#define DAPL_CNO_H

#include "dapl/evd.h"

struct dapl_cno {
	struct dapl_object obj; /* its lock guards all but evds */
	atomic_uint changes;	/* what waiters sleep on */
	atomic_uint waiters;
	unsigned int triggers; /* at most one for each waiter, or one if there is none */
	unsigned int releases; /* how often all waiters were sent away with no EVD */
	struct dapl_evd *last; /* the EVD that triggered last */
	struct dapl_agent *agent;
	int fd; /* readable while there is a trigger, or -1 */

	unsigned int evds; /* guarded by the control lock */
};

static inline struct dapl_cno *dapl_cno_get(DAT_CNO_HANDLE handle, const struct dapl_ia *ia)
{
	return dapl_object_get(handle, DAT_HANDLE_TYPE_CNO, ia);
}

/* With the EVD's lock. */
void dapl_cno_notify(struct dapl_cno *cno, struct dapl_evd *evd);

/* With the control lock. */
void dapl_cno_detach(struct dapl_cno *cno, const struct dapl_evd *evd);
void dapl_cno_destroy(struct dapl_object *obj);

#endif
