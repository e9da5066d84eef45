// SPDX-License-Identifier: BSD-2-Clause
/* The TCP manager of an adapter: choosing its addresses, open and close. */
#include <ifaddrs.h>
#include <net/if.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "openib_scm/scm.h"

/* How well an interface suits as the host's, for a handshake that is to stay off the fabric. */
enum rank {
	RANK_NAMED,
	RANK_ETHERNET,
	RANK_IPOIB,
	RANK_LOOPBACK,
	RANK_NONE
};

static enum rank rank_of(const struct ifaddrs *entry, const char *named)
{
	if (!entry->ifa_addr || entry->ifa_addr->sa_family != AF_INET)
		return RANK_NONE;
	if (!strcmp(entry->ifa_name, named))
		return RANK_NAMED;
	if (entry->ifa_flags & IFF_LOOPBACK)
		return RANK_LOOPBACK;
	return strstr(entry->ifa_name, "ib") ? RANK_IPOIB : RANK_ETHERNET;
}

static enum rank find_host_address(const struct ifaddrs *list, const char *named,
				   union dapl_address *address)
{
	enum rank best = RANK_NONE;

	for (const struct ifaddrs *entry = list; entry; entry = entry->ifa_next) {
		if (rank_of(entry, named) < best) {
			best = rank_of(entry, named);
			dapl_address_copy(address, entry->ifa_addr);
		}
	}
	return best;
}

static void add_address(struct scm_cm *cm, const union dapl_address *address)
{
	const struct in_addr ip = address->v4.sin_addr;

	if (address->any.sa_family == AF_INET &&
	    (!cm->address_count || cm->addresses[0].s_addr != ip.s_addr))
		cm->addresses[cm->address_count++] = ip;
}

/*
 * Clients that resolve a host name come to the host's address, so we always listen there. The one
 * that we report is the port's if it can be, since a peer on librdmacm reaches no other.
 */
static DAT_RETURN choose_addresses(struct scm_cm *cm)
{
	const struct dapl_hca *hca = cm->cm.hca;
	const union dapl_address *port = &hca->port.address;
	const char *named = hca->settings.scm_netdev;
	union dapl_address host = { 0 };
	struct ifaddrs *list;
	enum rank rank;

	if (getifaddrs(&list))
		return dapl_exhausted(DAT_RESOURCE_DEVICE, "list the network interfaces");
	rank = find_host_address(list, named, &host);
	freeifaddrs(list);
	if (*named && rank != RANK_NAMED)
		dapl_warn(
			"DAPL_SCM_NETDEV=%s is no interface that has an IPv4 address: ignoring it",
			named);
	if (rank == RANK_NONE) {
		dapl_log(DAPL_LOG_UTILITY, "this host has no IPv4 address");
		return DAPL_ABSENT;
	}
	cm->cm.address = host;
	if (port->any.sa_family == AF_INET ? rank != RANK_NAMED :
					     port->any.sa_family && rank == RANK_LOOPBACK)
		cm->cm.address = *port;
	add_address(cm, &cm->cm.address);
	add_address(cm, dapl_address_same_host(&cm->cm.address, &host) ? port : &host);
	return DAT_SUCCESS;
}

static DAT_RETURN cm_open(struct dapl_hca *hca, struct dapl_cm **out)
{
	struct scm_cm *cm = calloc(1, sizeof(*cm));
	DAT_RETURN ret;

	if (!cm)
		return dapl_no_memory("open an adapter");
	cm->cm.ops = &scm_cm_ops;
	dapl_list_init(&cm->listeners);
	dapl_list_init(&cm->ids);
	dapl_list_init(&cm->unheard);
	ret = scm_cm_init(&cm->cm, hca);
	if (!ret)
		ret = choose_addresses(cm);
	if (ret)
		free(cm);
	else
		*out = &cm->cm;
	return ret;
}

/* Unheard clients have gone with their listeners. */
static void cm_close(struct dapl_cm *base)
{
	free(to_cm(base));
}

static void abandon_ids(const struct dapl_list *ids)
{
	dapl_list_for_each(node, ids) {
		const struct scm_id *id = container_of(node, struct scm_id, link);

		if (id->fd >= 0)
			close(id->fd);
	}
}

static void cm_abandon(struct dapl_cm *base)
{
	const struct scm_cm *cm = to_cm(base);

	abandon_ids(&cm->ids);
	abandon_ids(&cm->unheard);
	dapl_list_for_each(node, &cm->listeners) {
		const struct scm_listener *listener = container_of(node, struct scm_listener, link);

		for (unsigned int i = 0; i < listener->socket_count; i++)
			close(listener->sockets[i].watch.fd);
	}
}

static void inspect(struct dapl_cm_id *id, struct dapl_conn_status *status)
{
	if (to_id(id)->state == SCM_DIALING)
		status->step = DAPL_STEP_TCP;
}

const struct dapl_cm_ops scm_cm_ops = {
	.name = "SCM",
	.open = cm_open,
	.close = cm_close,
	.abandon = cm_abandon,
	.listen = scm_listen,
	.unlisten = scm_unlisten,
	.parse_address = scm_parse_address,
	.id_create = scm_id_create,
	.connect = scm_connect,
	.accept = scm_accept,
	.reject = scm_reject,
	.disconnect = scm_disconnect,
	.release = scm_release,
	.id_destroy = scm_id_destroy,
	.inspect = inspect,
};
