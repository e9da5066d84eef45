// SPDX-License-Identifier: BSD-2-Clause
/* Takes the provider's settings from the table of environment variables. */
#include <netinet/ip.h>
#include <stdio.h>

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

static bool job_is_large(void)
{
	const uint64_t product =
		(uint64_t)number(VAR_DAPL_NETWORK_NODES) * number(VAR_DAPL_NETWORK_PPN);

	return (number(VAR_DAPL_NETWORK_PROCESS_NUM) ?: product) >
	       number(VAR_DAPL_NETWORK_TRESHOLD);
}

static void read_ucm_settings(struct dapl_settings *settings)
{
	const bool large = job_is_large();

	settings->ucm_rep_ms = number(VAR_DAPL_UCM_REP_TIME) ?: (large ? 16000 : 800);
	settings->ucm_rtu_ms = number(VAR_DAPL_UCM_RTU_TIME) ?: (large ? 16000 : 800);
	settings->ucm_sends = number(VAR_DAPL_UCM_RETRY);
	settings->ucm_drep_ms = number(VAR_DAPL_UCM_DREP_TIME) ?: (large ? 400 : 200);
	settings->ucm_dreq_retries = number(VAR_DAPL_UCM_DREQ_RETRY);
	settings->ucm_wait_ms = number(VAR_DAPL_UCM_WAIT_TIME);
	settings->ucm_receives = number(VAR_DAPL_UCM_QP_SIZE) ?: (large ? 5000 : 500);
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
		.service_level = number(VAR_DAPL_IB_SL),
		.pkey = number(VAR_DAPL_IB_PKEY),
		.gid_index = number(VAR_DAPL_IB_GID_INDEX),
		.global_routing = number(VAR_DAPL_GLOBAL_ROUTING),
		.hop_limit = number(VAR_DAPL_HOP_LIMIT),
		.traffic_class = number(VAR_DAPL_TCLASS),
		.outage_limit = number(VAR_DAPL_OUTAGE_LIMIT),
		.quirks = number(VAR_DAPL_QUIRKS),
		.stat = number(VAR_DAPL_STAT),
		.shm_direct = number(VAR_DAPL_SHM_DIRECT),
		.shm_ptracer = number(VAR_DAPL_SHM_PTRACER),
		.spin_us = number(VAR_DAPL_WAIT_SPIN_US),
		.job_spans_hosts = dat_job_spans_hosts(),
	};
	snprintf(settings->scm_netdev, sizeof(settings->scm_netdev), "%s",
		 dat_variable_read(VAR_DAPL_SCM_NETDEV).text ?: "");
	read_ucm_settings(settings);
}

/* The site's setting wins over the program's wish: it may name the only lossless class. */
uint8_t dapl_type_of_service(const struct dapl_settings *settings, DAT_QOS qos)
{
	if (settings->tos)
		return (uint8_t)settings->tos;
	if (qos & DAT_QOS_PREMIUM)
		return IPTOS_DSCP_EF;
	if (qos & DAT_QOS_LOW_LATENCY)
		return IPTOS_DSCP_AF21;
	if (qos & DAT_QOS_HIGH_THROUGHPUT)
		return IPTOS_DSCP_AF11;
	return qos ? IPTOS_CLASS_CS1 : 0;
}
