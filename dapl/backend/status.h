/* SPDX-License-Identifier: BSD-2-Clause */
/* What only a back end knows of a connection, for datstat. The values are part of its protocol. */
#ifndef DAPL_BACKEND_STATUS_H
#define DAPL_BACKEND_STATUS_H

#include <stdint.h>

/* What a handshake waits for. */
enum dapl_step {
	DAPL_STEP_NONE,
	DAPL_STEP_ADDRESS,
	DAPL_STEP_ROUTE,
	DAPL_STEP_TCP,
	DAPL_STEP_LISTENER,
	DAPL_STEP_DESCRIPTORS,
	DAPL_STEP_ANSWER,
	DAPL_STEP_CONFIRMATION,
	DAPL_STEPS
};

/* Why RDMA goes through shm's ring. */
enum dapl_fallback {
	DAPL_FALLBACK_NONE,
	DAPL_FALLBACK_SETTING,
	DAPL_FALLBACK_PEER_SETTING,
	DAPL_FALLBACK_NAMESPACE,
	DAPL_FALLBACK_KERNEL,
	DAPL_FALLBACKS
};

/* The core fills in what it can tell, and a back end changes what it knows better. */
struct dapl_conn_status {
	/* The manager's. */
	uint32_t step;	  /* enum dapl_step */
	int32_t peer_pid; /* if the peer is on this host */

	/* The device's. */
	uint32_t peer_qp;
	uint32_t fallback;	/* enum dapl_fallback */
	int32_t fallback_error; /* the errno of DAPL_FALLBACK_KERNEL, or 0 */
	uint32_t starved;	/* a message has come, and waits for a receive */
};

#endif
