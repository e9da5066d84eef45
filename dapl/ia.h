/* SPDX-License-Identifier: BSD-2-Clause */
/* Interface adapters: one open of an adapter, and the owner of every other object. */
#ifndef DAPL_IA_H
#define DAPL_IA_H

#include "dapl/adapter.h"
#include "dapl/backend/report.h"
#include "dapl/object.h"
#include "dapl/region.h"
#include "dapl/stat.h"

enum {
	DAPL_NAMED_ATTRS = 16
};

/* An EVD that may belong to another IA, whose close frees it unannounced. */
struct dapl_evd_ref {
	struct dapl_evd *evd;
	uint64_t serial;
};

/* Guarded by the control lock. */
struct dapl_ia {
	struct dapl_object obj;
	const struct dapl_provider *provider;
	struct dapl_control *control;
	struct dapl_adapter *adapter;
	struct dapl_hca *hca; /* the adapter's */
	struct dapl_list objects[DAPL_TYPES];
	uint64_t counters[DCNT_IA_ALL_COUNTERS];
	struct dapl_regions regions;
	struct dapl_lock bindings_lock; /* see rmr.h */
	struct dapl_list
		orphans; /* bindings that have no RMR, and were pending when they lost it */

	struct dapl_evd_ref async_evd;
	struct dapl_evd *sink; /* stands in for the DTO EVDs that an EP leaves null */

	bool failed;	   /* the device is gone */
	unsigned int pins; /* calls that have dropped the control lock, and that close waits for */
	struct dapl_timer outage;
	struct dapl_stat stat;

	/* What queries point into. */
	DAT_NAMED_ATTR named[DAPL_NAMED_ATTRS];
	char named_values[DAPL_NAMED_ATTRS][INET6_ADDRSTRLEN + 18];
	DAT_COUNT named_count;
};

/* False from the moment that a close begins, though that lets other calls in while it waits. */
static inline bool dapl_ia_is_open(const struct dapl_ia *ia)
{
	return dapl_object_is(&ia->obj, DAT_HANDLE_TYPE_IA);
}

/* The manager whose address and limits the IA reports. */
static inline struct dapl_cm *dapl_ia_cm(const struct dapl_ia *ia)
{
	return ia->adapter->cms[0];
}

/* What every call that would make something on a removed device returns. */
#define DAPL_DEVICE_GONE DAPL_NO_RESOURCE(DEVICE)

/* The handle by which the consumer knows @ia. */
DAT_IA_HANDLE dapl_ia_handle(struct dapl_ia *ia);

/* Keep @ia open across a call that may drop the control lock. */
void dapl_ia_pin(struct dapl_ia *ia);
void dapl_ia_unpin(struct dapl_ia *ia);

void dapl_ia_raise(struct dapl_ia *ia, DAT_EVENT_NUMBER number, DAT_HANDLE object, int reason);
/* The MTU that it reports, which is the size of the largest datagram. */
unsigned int dapl_ia_mtu(const struct dapl_ia *ia);
void dapl_ia_describe(struct dapl_ia *ia);
/* In the child of a fork(). */
void dapl_ia_inherit(struct dapl_ia *ia);

/* ia_event.c */
void dapl_ia_outage_expired(struct dapl_timer *timer);

#endif
