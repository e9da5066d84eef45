// SPDX-License-Identifier: BSD-2-Clause
/* What datstat is told of a connect. */
#include "openib_cma/cma.h"

void cma_inspect(struct dapl_cm_id *base, struct dapl_conn_status *status)
{
	const struct cma_id *id = to_id(base);

	if (id->passive)
		return;
	/* The worker's call on iWARP returns once it has the TCP connection. */
	if (id->tcp.probe.ready || (cma_is_iwarp(id) && id->worker.running))
		status->step = DAPL_STEP_TCP;
	else if (id->state == CMA_IDLE)
		status->step = base->local_qualifier ? DAPL_STEP_ROUTE : DAPL_STEP_ADDRESS;
}
