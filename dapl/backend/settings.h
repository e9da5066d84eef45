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

#endif
