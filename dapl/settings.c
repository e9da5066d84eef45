// SPDX-License-Identifier: BSD-2-Clause
/* Takes the provider's settings from the table of environment variables. */
#include "dapl/backend/log.h"
#include "dapl/backend/settings.h"
#include "dat/job.h"
#include "dat/variables.h"

static unsigned int number(enum dat_variable_id id)
{
	const struct dat_value value = dat_variable_read(id);

	if (value.source == DAT_VALUE_MALFORMED)
		dapl_warn("%s=%s is not a number: using %u", dat_variables[id].name, value.text,
			  value.number);
	else if (value.source == DAT_VALUE_CLAMPED)
		dapl_log(DAPL_LOG_UTILITY, "%s=%s is out of range: using %u",
			 dat_variables[id].name, value.text, value.number);
	return value.number;
}

void dapl_settings_read(struct dapl_settings *settings)
{
	/* The log's own settings come first, and govern the complaints about all of them. */
	dapl_log_configure(dat_variable_read(VAR_DAPL_DBG_TYPE).number,
			   dat_variable_read(VAR_DAPL_DBG_DEST).number);
	*settings = (struct dapl_settings){
		.log_types = number(VAR_DAPL_DBG_TYPE),
		.log_destinations = number(VAR_DAPL_DBG_DEST),
		.arp_timeout_ms = number(VAR_DAPL_CM_ARP_TIMEOUT_MS),
		.arp_retries = number(VAR_DAPL_CM_ARP_RETRY_COUNT),
		.route_timeout_ms = number(VAR_DAPL_CM_ROUTE_TIMEOUT_MS),
		.route_retries = number(VAR_DAPL_CM_ROUTE_RETRY_COUNT),
		.tos = number(VAR_DAPL_CM_TOS),
		.ack_retries = number(VAR_DAPL_ACK_RETRY),
		.ack_timer = number(VAR_DAPL_ACK_TIMER),
		.rnr_retries = number(VAR_DAPL_RNR_RETRY),
		.rnr_timer = number(VAR_DAPL_RNR_TIMER),
		.max_inline = number(VAR_DAPL_MAX_INLINE),
		.max_depth = number(VAR_DAPL_WR_MAX),
		.mtu = number(VAR_DAPL_IB_MTU),
		.outage_limit = number(VAR_DAPL_OUTAGE_LIMIT),
		.quirks = number(VAR_DAPL_QUIRKS),
		.stat = number(VAR_DAPL_STAT),
		.shm_direct = number(VAR_DAPL_SHM_DIRECT),
		.shm_ptracer = number(VAR_DAPL_SHM_PTRACER),
		.spin_us = number(VAR_DAPL_WAIT_SPIN_US),
		.job_spans_hosts = dat_job_spans_hosts(),
	};
}
