/* SPDX-License-Identifier: BSD-2-Clause */
/* Interface adapters: one open of an adapter, and the owner of every other object. */
#ifndef DAPL_IA_H
#define DAPL_IA_H

#include "dapl/log.h"
#include "dapl/object.h"
#include "dapl/provider.h"
#include "dapl/region.h"
#include "dapl/transport.h"

enum {
	DAPL_NAMED_ATTRS = 16
};

/* Guarded by the control lock. */
struct dapl_ia {
	struct dapl_object obj;
	const struct dapl_provider *provider;
	const struct dapl_transport *transport;
	struct dapl_hca *hca;
	struct dapl_list link; /* in the list of all IAs */
	struct dapl_list objects[DAPL_TYPES];
	uint64_t counters[DCNT_IA_ALL_COUNTERS];
	struct dapl_regions *regions;
	struct dapl_lock bindings_lock; /* see rmr.h */
	struct dapl_list orphans; /* bindings that their RMR let go of while they were pending */

	struct dapl_evd *async_evd; /* may be another IA's, or NULL */
	struct dapl_evd *sink;	    /* stands in for the DTO EVDs that an EP leaves null */

	bool failed;	   /* the device is gone */
	unsigned int pins; /* calls that have dropped the control lock, and that close waits for */
	struct dapl_job close_job;
	struct dapl_timer outage;

	/* What queries point into. */
	DAT_NAMED_ATTR named[DAPL_NAMED_ATTRS];
	char named_values[DAPL_NAMED_ATTRS][INET6_ADDRSTRLEN + 18];
	DAT_COUNT named_count;
};

static inline struct dapl_ia *dapl_ia_get(DAT_IA_HANDLE handle)
{
	return dapl_object_get(handle, DAT_HANDLE_TYPE_IA, NULL);
}

/* What every call that would make something on a removed device returns. */
#define DAPL_DEVICE_GONE DAPL_NO_RESOURCE(DEVICE)

/* The handle by which the consumer knows @ia. */
DAT_IA_HANDLE dapl_ia_handle(struct dapl_ia *ia);

/* Keep @ia open across a call that may drop the control lock. */
void dapl_ia_pin(struct dapl_ia *ia);
void dapl_ia_unpin(struct dapl_ia *ia);

void dapl_ia_raise(struct dapl_ia *ia, DAT_EVENT_NUMBER number, DAT_HANDLE object, int reason);
/* @evd is going, and another IA may have it for its async events or an EP's connection events. */
void dapl_ia_forget_evd(const struct dapl_evd *evd);
void dapl_ia_describe(struct dapl_ia *ia);
void dapl_ia_inherit_all(void);

#endif
