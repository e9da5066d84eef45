// SPDX-License-Identifier: BSD-2-Clause
/* The DAPL_* environment variables. */
#include <stdlib.h>
#include <sys/param.h>

#include "dapl/log.h"
#include "dapl/settings.h"

struct setting {
	const char *name;
	size_t offset;
	unsigned int preset;
	unsigned int min;
	unsigned int max;
};

#define FIELD(name) offsetof(struct dapl_settings, name)

static const struct setting table[] = {
	{ "DAPL_DBG_TYPE", FIELD(log_types), 0x3, 0, UINT32_MAX },
	{ "DAPL_DBG_DEST", FIELD(log_destinations), 0x1, 0, 0x3 },
	{ "DAPL_CM_ARP_TIMEOUT_MS", FIELD(arp_timeout_ms), 4000, 1, 3600000 },
	{ "DAPL_CM_ARP_RETRY_COUNT", FIELD(arp_retries), 15, 0, 10000 },
	{ "DAPL_CM_ROUTE_TIMEOUT_MS", FIELD(route_timeout_ms), 4000, 1, 3600000 },
	{ "DAPL_CM_ROUTE_RETRY_COUNT", FIELD(route_retries), 15, 0, 10000 },
	{ "DAPL_CM_TOS", FIELD(tos), 0, 0, 255 },
	{ "DAPL_ACK_RETRY", FIELD(ack_retries), 7, 0, 7 },
	{ "DAPL_ACK_TIMER", FIELD(ack_timer), 0, 0, 31 },
	{ "DAPL_RNR_RETRY", FIELD(rnr_retries), 7, 0, 7 },
	{ "DAPL_RNR_TIMER", FIELD(rnr_timer), 12, 0, 31 },
	{ "DAPL_MAX_INLINE", FIELD(max_inline), 64, 0, 1024 },
	{ "DAPL_WR_MAX", FIELD(max_depth), 32768, 1, 32768 },
	{ "DAPL_IB_MTU", FIELD(mtu), 0, 0, 4096 },
	{ "DAPL_SHM_DIRECT", FIELD(shm_direct), 1, 0, 1 },
	{ "DAPL_SHM_PTRACER", FIELD(shm_ptracer), 0, 0, 1 },
	{ "DAPL_WAIT_SPIN_US", FIELD(spin_us), 30, 0, 100000 },
};

static unsigned int parse(const struct setting *setting)
{
	const char *text = secure_getenv(setting->name);
	long long value;
	char *end;

	if (!text || !*text)
		return setting->preset;
	value = strtoll(text, &end, 0);
	if (end == text || (*end && *end != ' ' && *end != '\r')) {
		dapl_warn("%s=%s is not a number: using %u", setting->name, text, setting->preset);
		return setting->preset;
	}
	return (unsigned int)MIN(MAX(value, (long long)setting->min), (long long)setting->max);
}

void dapl_settings_read(struct dapl_settings *settings)
{
	*settings = (struct dapl_settings){ .log_destinations = DAPL_LOG_STDERR };
	for (size_t i = 0; i < ARRAY_SIZE(table); i++) {
		*(unsigned int *)(void *)((char *)settings + table[i].offset) = parse(&table[i]);
		/* The log's own settings come first, and govern the complaints about the others. */
		dapl_log_configure(settings->log_types, settings->log_destinations);
	}
}
