// SPDX-License-Identifier: BSD-2-Clause
/* The table of environment variables, and their parser. doc/settings.md repeats the table. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "variables.h"

#define ROW(name, type, preset, min, max, meaning) \
	[VAR_##name] = { #name, DAT_VARIABLE_##type, preset, min, max, meaning }

const struct dat_variable dat_variables[DAT_VARIABLES] = {
	ROW(DAT_OVERRIDE, PATH, 0, 0, 0,
	    "The file to read in place of dat.conf. Unless it is the system's own, only its "
	    "entries are listed"),
	ROW(DAT_FIND_PORTS, NUMBER, 1, 0, 1,
	    "0 turns found ports off: an RDMA port opens only through a line of dat.conf"),
	ROW(DAT_LIST_SHM, NUMBER, 2, 0, 2,
	    "Whether shm is listed: 0 never, 1 always, 2 if the job has one host and no RDMA "
	    "port is usable"),
	ROW(DAT_DBG_TYPE, MASK, 0x1, 0, UINT_MAX,
	    "What libdat2 logs: 0x1 errors, 0x2 the file in use, 0x4 entries, 0x8 loading, "
	    "0x10 registration, 0x20 opens and closes"),
	ROW(DAT_DBG_DEST, MASK, 0x1, 0, 0x3, "Where libdat2 logs: 0x1 stderr, 0x2 syslog"),
	ROW(DAPL_DBG_TYPE, MASK, 0x3, 0, UINT_MAX,
	    "What the provider logs: 0x1 errors, 0x2 warnings, 0x4 EVDs, 0x8 connections, "
	    "0x10 endpoints, 0x20 devices, 0x100 opens and closes"),
	ROW(DAPL_DBG_DEST, MASK, 0x1, 0, 0x3, "Where the provider logs: 0x1 stderr, 0x2 syslog"),
	ROW(DAPL_STAT, NUMBER, 1, 0, 1, "0 opens no socket for datstat, which then sees nothing"),
	ROW(DAPL_CM_ARP_TIMEOUT_MS, NUMBER, 4000, 1, 3600000,
	    "RDMA: milliseconds for one attempt to resolve a peer's address"),
	ROW(DAPL_CM_ARP_RETRY_COUNT, NUMBER, 15, 0, 10000,
	    "RDMA: attempts to resolve an address, if they time out"),
	ROW(DAPL_CM_ROUTE_TIMEOUT_MS, NUMBER, 4000, 1, 3600000,
	    "RDMA: milliseconds for one attempt to resolve a route"),
	ROW(DAPL_CM_ROUTE_RETRY_COUNT, NUMBER, 15, 0, 10000,
	    "RDMA: attempts to resolve a route, if they time out"),
	ROW(DAPL_CM_TOS, NUMBER, 0, 0, 255,
	    "RDMA: the IP type of service of every connect. 0 leaves it to the QoS"),
	ROW(DAPL_ACK_RETRY, NUMBER, 7, 0, 7,
	    "InfiniBand, RoCE: resends of a packet that is not acknowledged"),
	ROW(DAPL_ACK_TIMER, NUMBER, 0, 0, 31,
	    "InfiniBand, RoCE: wait 4.096 us * 2^N for an acknowledgement. 0 takes the route's value, or on scm and ucm 20"),
	ROW(DAPL_RNR_RETRY, NUMBER, 7, 0, 7,
	    "InfiniBand, RoCE: resends while the peer has no receive posted. 7 means no limit"),
	ROW(DAPL_RNR_TIMER, NUMBER, 12, 0, 31,
	    "InfiniBand, RoCE: the pause between those resends, as a verbs code. 12 is 0.64 ms"),
	ROW(DAPL_MAX_INLINE, NUMBER, 64, 0, 1024,
	    "RDMA: sends and writes of up to this many bytes go inline"),
	ROW(DAPL_WR_MAX, NUMBER, 32768, 1, 32768,
	    "Lowers an adapter's limit on the depth of an endpoint's queues"),
	ROW(DAPL_IB_MTU, NUMBER, 0, 0, 4096,
	    "The MTU that an adapter reports. On scm and ucm it also limits a path's. 0 takes the port's"),
	ROW(DAPL_IB_SL, NUMBER, 0, 0, 15, "scm, ucm: the service level"),
	ROW(DAPL_IB_PKEY, MASK, 0, 0, 0xffff,
	    "scm, ucm: the partition for data, in which the port must be. 0 takes the port's "
	    "first"),
	ROW(DAPL_IB_GID_INDEX, NUMBER, 0, 0, 255,
	    "scm, ucm: which of the port's GIDs to send from. On RoCE it chooses the version and "
	    "the address, and both ends need the same kind"),
	ROW(DAPL_GLOBAL_ROUTING, NUMBER, 0, 0, 1,
	    "scm, ucm: 1 gives data on InfiniBand a global route header, as it always has on RoCE"),
	ROW(DAPL_HOP_LIMIT, NUMBER, 255, 0, 255,
	    "scm, ucm: the hop limit in a global route header"),
	ROW(DAPL_TCLASS, NUMBER, 0, 0, 255,
	    "scm, ucm: the traffic class in a global route header. 0 leaves it to DAPL_CM_TOS"),
	ROW(DAPL_SCM_NETDEV, NAME, 0, 0, 0,
	    "scm: the network interface whose IPv4 address the adapter reports"),
	ROW(DAPL_UCM_REP_TIME, NUMBER, 0, 0, 3600000,
	    "ucm: milliseconds before a request is first resent. 0 takes 800, or 16000 in a large"
	    " job"),
	ROW(DAPL_UCM_RTU_TIME, NUMBER, 0, 0, 3600000,
	    "ucm: milliseconds before an accept is first resent. 0 takes 800, or 16000 in a large"
	    " job"),
	ROW(DAPL_UCM_RETRY, NUMBER, 10, 1, 255,
	    "ucm: how often a request or an accept is sent in all. The time since the first send "
	    "doubles with each"),
	ROW(DAPL_UCM_DREP_TIME, NUMBER, 0, 0, 3600000,
	    "ucm: milliseconds before a disconnect is first resent. 0 takes 200, or 400 in a "
	    "large job"),
	ROW(DAPL_UCM_DREQ_RETRY, NUMBER, 9, 0, 255,
	    "ucm: resends of a disconnect. A graceful one waits for the peer until the last, so 0"
	    " never waits"),
	ROW(DAPL_UCM_WAIT_TIME, NUMBER, 60000, 0, 3600000,
	    "ucm: milliseconds for which a handshake or a connection that has ended still answers"
	    " and resends"),
	ROW(DAPL_UCM_QP_SIZE, NUMBER, 0, 0, 32768,
	    "ucm: handshake messages that can wait to be read, at 256 locked bytes each. 0 takes "
	    "500, or 5000 in a large job"),
	ROW(DAPL_NETWORK_PROCESS_NUM, NUMBER, 0, 0, INT_MAX,
	    "ucm: the processes of the job. 0 takes DAPL_NETWORK_NODES times DAPL_NETWORK_PPN"),
	ROW(DAPL_NETWORK_NODES, NUMBER, 32, 0, INT_MAX, "ucm: the hosts of the job"),
	ROW(DAPL_NETWORK_PPN, NUMBER, 32, 0, INT_MAX, "ucm: its processes on each host"),
	ROW(DAPL_NETWORK_TRESHOLD, NUMBER, 1024, 0, INT_MAX,
	    "ucm: a job of more processes than this is large. The name is spelt as in dapl 2.1"),
	ROW(DAPL_OUTAGE_LIMIT, NUMBER, 600, 0, 31536000,
	    "RDMA: seconds for which a port may be down before its idle connections end"),
	ROW(DAPL_QUIRKS, NUMBER, 1, 0, 1,
	    "RDMA: 0 turns off the workarounds for particular drivers, to measure or to debug"),
	ROW(DAPL_SHM_DIRECT, NUMBER, 1, 0, 1,
	    "shm: 0 moves all data through shared rings, with no cross-memory access"),
	ROW(DAPL_SHM_PTRACER, NUMBER, 0, 0, 1,
	    "shm: 1 lets any process of this user trace this one, which Yama needs for "
	    "cross-memory access"),
	ROW(DAPL_WAIT_SPIN_US, NUMBER, 30, 0, 100000,
	    "shm: microseconds for which a wait polls before it sleeps"),
};

struct dat_value dat_variable_read(enum dat_variable_id id)
{
	const struct dat_variable *variable = &dat_variables[id];
	/* These name code to load and widen access, so a set-uid program's caller has no say. */
	const char *text = secure_getenv(variable->name);
	struct dat_value value = { DAT_VALUE_SET, text, variable->preset };
	long long number;
	char *end;

	if (!text || !*text)
		return (struct dat_value){ DAT_VALUE_DEFAULT, NULL, variable->preset };
	if (dat_variable_is_text(variable))
		return value;

	number = strtoll(text, &end, 0);
	if (end == text || end[strspn(end, " \t\r\n")]) {
		value.source = DAT_VALUE_MALFORMED;
		return value;
	}
	if (variable->type == DAT_VARIABLE_MASK)
		value.number = (unsigned int)number & variable->max;
	else
		value.number = (unsigned int)MIN(MAX(number, (long long)variable->min),
						 (long long)variable->max);
	if (value.number != number)
		value.source = DAT_VALUE_CLAMPED;
	return value;
}
