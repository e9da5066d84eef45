/* SPDX-License-Identifier: BSD-2-Clause */
/* The DAT_* and DAPL_* environment variables. Both libraries and datinfo link this one table. */
#ifndef DAT_VARIABLES_H
#define DAT_VARIABLES_H

#include <stdbool.h>

enum dat_variable_id {
	VAR_DAT_OVERRIDE,
	VAR_DAT_FIND_PORTS,
	VAR_DAT_LIST_SHM,
	VAR_DAT_DBG_TYPE,
	VAR_DAT_DBG_DEST,
	VAR_DAPL_DBG_TYPE,
	VAR_DAPL_DBG_DEST,
	VAR_DAPL_STAT,
	VAR_DAPL_CM_ARP_TIMEOUT_MS,
	VAR_DAPL_CM_ARP_RETRY_COUNT,
	VAR_DAPL_CM_ROUTE_TIMEOUT_MS,
	VAR_DAPL_CM_ROUTE_RETRY_COUNT,
	VAR_DAPL_CM_TOS,
	VAR_DAPL_ACK_RETRY,
	VAR_DAPL_ACK_TIMER,
	VAR_DAPL_RNR_RETRY,
	VAR_DAPL_RNR_TIMER,
	VAR_DAPL_MAX_INLINE,
	VAR_DAPL_WR_MAX,
	VAR_DAPL_IB_MTU,
	VAR_DAPL_IB_SL,
	VAR_DAPL_IB_PKEY,
	VAR_DAPL_IB_GID_INDEX,
	VAR_DAPL_GLOBAL_ROUTING,
	VAR_DAPL_HOP_LIMIT,
	VAR_DAPL_TCLASS,
	VAR_DAPL_SCM_NETDEV,
	VAR_DAPL_UCM_REP_TIME,
	VAR_DAPL_UCM_RTU_TIME,
	VAR_DAPL_UCM_RETRY,
	VAR_DAPL_UCM_DREP_TIME,
	VAR_DAPL_UCM_DREQ_RETRY,
	VAR_DAPL_UCM_WAIT_TIME,
	VAR_DAPL_UCM_QP_SIZE,
	VAR_DAPL_NETWORK_PROCESS_NUM,
	VAR_DAPL_NETWORK_NODES,
	VAR_DAPL_NETWORK_PPN,
	VAR_DAPL_NETWORK_TRESHOLD,
	VAR_DAPL_OUTAGE_LIMIT,
	VAR_DAPL_QUIRKS,
	VAR_DAPL_SHM_DIRECT,
	VAR_DAPL_SHM_PTRACER,
	VAR_DAPL_WAIT_SPIN_US,
	DAT_VARIABLES,
};

enum dat_variable_type {
	DAT_VARIABLE_NUMBER, /* clamped to its range */
	DAT_VARIABLE_MASK,   /* loses the bits that max lacks */
	DAT_VARIABLE_PATH,
	DAT_VARIABLE_NAME,
};

struct dat_variable {
	const char *name;
	enum dat_variable_type type;
	unsigned int preset, min, max;
	const char *meaning;
};

static inline bool dat_variable_is_text(const struct dat_variable *variable)
{
	return variable->type == DAT_VARIABLE_PATH || variable->type == DAT_VARIABLE_NAME;
}

enum dat_value_source {
	DAT_VALUE_DEFAULT,
	DAT_VALUE_SET,
	DAT_VALUE_CLAMPED,
	DAT_VALUE_MALFORMED, /* so the default holds */
};

struct dat_value {
	enum dat_value_source source;
	const char *text; /* null if the variable is unset or empty, or the program is set-uid */
	unsigned int number;
};

extern const struct dat_variable dat_variables[DAT_VARIABLES];

struct dat_value dat_variable_read(enum dat_variable_id id);

#endif
