/* SPDX-License-Identifier: BSD-2-Clause */
/* The DAPL_* environment variables. */
#ifndef DAPL_BACKEND_SETTINGS_H
#define DAPL_BACKEND_SETTINGS_H

#include "dapl/backend/base.h"

/* Read anew for each IA that opens. */
#include <stdbool.h>

struct dapl_settings {
	unsigned int log_types;
	unsigned int log_destinations;
	unsigned int arp_timeout_ms;
	unsigned int arp_retries;
	unsigned int route_timeout_ms;
	unsigned int route_retries;
	unsigned int tos;
	unsigned int ack_retries;
	unsigned int ack_timer;
	unsigned int rnr_retries;
	unsigned int rnr_timer;
	unsigned int max_inline;
	unsigned int max_depth;
	unsigned int mtu;
	unsigned int service_level;
	unsigned int pkey;
	unsigned int gid_index;
	unsigned int global_routing;
	unsigned int hop_limit;
	unsigned int traffic_class;
	char scm_netdev[64];
	unsigned int ucm_rep_ms;
	unsigned int ucm_rtu_ms;
	unsigned int ucm_sends; /* of a REQ or a REP, in all */
	unsigned int ucm_drep_ms;
	unsigned int ucm_dreq_retries;
	unsigned int ucm_wait_ms;
	unsigned int ucm_receives;
	unsigned int outage_limit; /* in seconds */
	unsigned int quirks;
	unsigned int stat;
	unsigned int shm_direct;
	unsigned int shm_ptracer;
	unsigned int spin_us;
	bool dat_1_2;	      /* from the adapter's entry, not from a variable */
	bool job_spans_hosts; /* by a launcher's variables */
};

void dapl_settings_read(struct dapl_settings *settings);
/* The IP type of service for a connection, by the service classes of RFC 4594. */
uint8_t dapl_type_of_service(const struct dapl_settings *settings, DAT_QOS qos);

#endif
