// SPDX-License-Identifier: BSD-2-Clause
/* From ia_params to a port: a network interface, an address, a verbs device or a host name. */
#include <ifaddrs.h>
#include <limits.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "openib_cma/cma.h"

/* Programs copy an IA's address as 16 bytes, so IPv4 is best. A link-local address is worst. */
enum rank {
	RANK_IPV4,
	RANK_IPV6,
	RANK_LINK_LOCAL,
	RANKS
};

struct search {
	struct rdma_event_channel *channel;
	const char *device;    /* if set, only this device will do */
	unsigned int port;     /* and if this is too, only this port of it */
	struct rdma_cm_id *id; /* the result */
	int error;	       /* a failure that is not just a wrong address */
};

static enum rank rank_of(const union dapl_address *address)
{
	if (address->any.sa_family == AF_INET)
		return RANK_IPV4;
	return IN6_IS_ADDR_LINKLOCAL(&address->v6.sin6_addr) ? RANK_LINK_LOCAL : RANK_IPV6;
}

static bool is_wanted(const struct search *search, const struct rdma_cm_id *id)
{
	/* Binding a loopback address succeeds, and finds no device. */
	if (!id->verbs)
		return false;
	return !search->device ||
	       (!strcmp(search->device, ibv_get_device_name(id->verbs->device)) &&
		(!search->port || search->port == id->port_num));
}

static void try_address(struct search *search, const struct sockaddr *candidate, enum rank rank)
{
	union dapl_address address;
	struct rdma_cm_id *id;

	if (search->id || search->error || !candidate || !dapl_address_copy(&address, candidate) ||
	    rank_of(&address) != rank)
		return;
	/* A bound id holds a port, so it takes one from a space in which no consumer listens. */
	if (rdma_create_id(search->channel, &id, NULL, RDMA_PS_UDP)) {
		search->error = errno;
		return;
	}
	if (rdma_bind_addr(id, &address.any)) {
		if (errno == ENOMEM || errno == EMFILE || errno == ENFILE || errno == EACCES)
			search->error = errno;
	} else if (is_wanted(search, id)) {
		search->id = id;
		return;
	}
	rdma_destroy_id(id);
}

/* In the search for a device, every interface is a candidate. */
static void try_interfaces(struct search *search, const struct ifaddrs *list, const char *name)
{
	for (enum rank rank = RANK_IPV4; rank < RANKS; rank++)
		for (const struct ifaddrs *entry = list; entry; entry = entry->ifa_next)
			if (search->device || !strcmp(entry->ifa_name, name))
				try_address(search, entry->ifa_addr, rank);
}

static bool is_verbs_device(const char *name)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "/sys/class/infiniband/%s", name);
	return !access(path, F_OK);
}

static bool is_in_hosts_file(const char *name)
{
	FILE *hosts = fopen(_PATH_HOSTS, "re");
	char line[1024];
	bool found = false;

	if (!hosts)
		return false;
	while (!found && fgets(line, sizeof(line), hosts)) {
		char *rest = line;

		line[strcspn(line, "#")] = '\0';
		while (!found && rest)
			found = !strcasecmp(strsep(&rest, " \t\r\n"), name);
	}
	fclose(hosts);
	return found;
}

/*
 * Runtimes try every entry of dat.conf, and most name devices that this host lacks. Asking DNS
 * about each would be slow, so it is asked only for what could well be a name of this host.
 */
static bool may_be_host_name(const char *name)
{
	const char *dot = strchr(name, '.');
	char host[HOST_NAME_MAX + 1] = "";

	gethostname(host, sizeof(host) - 1);
	host[strcspn(host, ".")] = '\0';
	/* What follows the dot in a VLAN's or a partition's interface is a number. */
	return (dot && dot[1 + strspn(dot + 1, "0123456789abcdef")]) ||
	       (*host && !strncasecmp(name, host, strlen(host))) || is_in_hosts_file(name);
}

static void try_host(struct search *search, const char *name)
{
	struct addrinfo hints = { .ai_socktype = SOCK_STREAM };
	struct addrinfo *list;
	int error;

	dapl_control_unlock();
	hints.ai_flags = may_be_host_name(name) ? 0 : AI_NUMERICHOST;
	error = getaddrinfo(name, NULL, &hints, &list);
	dapl_control_lock();
	if (error)
		return;
	for (enum rank rank = RANK_IPV4; rank < RANKS; rank++)
		for (const struct addrinfo *entry = list; entry; entry = entry->ai_next)
			try_address(search, entry->ai_addr, rank);
	freeaddrinfo(list);
}

DAT_RETURN cma_bind_adapter(struct rdma_event_channel *channel, const char *name, unsigned int port,
			    struct rdma_cm_id **id)
{
	struct search search = { .channel = channel };
	struct ifaddrs *interfaces;
	bool is_device;

	if (getifaddrs(&interfaces))
		return dapl_exhausted(DAT_RESOURCE_DEVICE, "list the network interfaces");
	try_interfaces(&search, interfaces, name);
	is_device = !search.id && is_verbs_device(name);
	if (is_device) {
		search.device = name;
		search.port = port;
		try_interfaces(&search, interfaces, name);
	}
	freeifaddrs(interfaces);
	if (!search.id && !is_device && !search.error)
		try_host(&search, name);

	if (search.error) {
		errno = search.error;
		return dapl_exhausted(DAT_RESOURCE_DEVICE, "bind to an RDMA port");
	}
	if (!search.id) {
		dapl_log(DAPL_LOG_UTILITY, "%s is no RDMA port that has an IP address", name);
		return DAPL_ABSENT;
	}
	*id = search.id;
	return DAT_SUCCESS;
}
