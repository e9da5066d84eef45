/* SPDX-License-Identifier: BSD-2-Clause */
/* Adapters: a device and its connection managers, paired by one table. */
#ifndef DAPL_ADAPTER_H
#define DAPL_ADAPTER_H

#include <string.h>

#include "dapl/backend/cm.h"
#include "dapl/provider.h"

enum {
	DAPL_MAX_MANAGERS = 2
};

/* It outlives its IA for as long as a connection is parked. Guarded by the control lock. */
struct dapl_adapter {
	struct dapl_control *control;
	struct dapl_hca *hca; /* NULL once it is closed */
	/* The first is the adapter's own. Another takes the addresses that the first does not. */
	struct dapl_cm *cms[DAPL_MAX_MANAGERS];
	unsigned int cm_count;
	struct dapl_ia *ia; /* NULL once that is closing */
	struct dapl_list conns;
	struct dapl_list conn_order; /* unconfirmed accepts and held disconnects, oldest first */
	bool closing;
	bool awaited; /* dapl_adapter_close() has not returned */
	struct dapl_job close_job;
	struct dapl_list link; /* guarded by dapl_process_lock */
};

/* params.c, with no lock: find the port that a line's ia_params name. */
DAT_RETURN dapl_params_resolve(const struct dapl_provider *provider, struct dapl_port *port);

static inline bool dapl_port_is_shm(const struct dapl_port *port)
{
	return !strcmp(port->device, "shm");
}

/* The rest need the control lock. */

DAT_RETURN dapl_adapter_open(struct dapl_control *control, enum dapl_line line,
			     const struct dapl_port *port, const struct dapl_settings *settings,
			     struct dapl_adapter **out);
/* Every connection is released. This waits for all but the parked ones, and drops the lock. */
void dapl_adapter_close(struct dapl_adapter *adapter);
/* One of its connections has been destroyed. */
void dapl_adapter_conn_destroyed(struct dapl_adapter *adapter);
/* In the child of a fork(). */
void dapl_adapters_abandon(void);

#endif
