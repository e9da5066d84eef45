// SPDX-License-Identifier: BSD-2-Clause
/* From ia_params to a port: shm, a network interface, an address, a verbs device or a host name. */
#include <ifaddrs.h>
#include <limits.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "dapl/adapter.h"
#include "dapl/backend/log.h"

/* Programs copy an IA's address as 16 bytes, so IPv4 is best. A link-local address is worst. */
enum rank {
	RANK_IPV4,
	RANK_IPV6,
	RANK_LINK_LOCAL,
	RANKS
};

struct search {
	const char *device;  /* if set, only this device will do */
	unsigned int number; /* and if this is too, only this port of it */
	struct dapl_port *port;
	DAT_RETURN ret; /* DAPL_ABSENT while the search goes on */
};

static enum rank rank_of(const union dapl_address *address)
{
	if (address->any.sa_family == AF_INET)
		return RANK_IPV4;
	return IN6_IS_ADDR_LINKLOCAL(&address->v6.sin6_addr) ? RANK_LINK_LOCAL : RANK_IPV6;
}

static bool is_wanted(const struct search *search, const struct dapl_port *port)
{
	return !search->device || (!strcmp(search->device, port->device) &&
				   (!search->number || search->number == port->number));
}

static void try_address(struct search *search, const struct sockaddr *candidate, enum rank rank)
{
	union dapl_address address;

	if (search->ret != DAPL_ABSENT || !candidate || !dapl_address_copy(&address, candidate) ||
	    rank_of(&address) != rank)
		return;
	search->ret = cma_locate(&address, search->port);
	if (!search->ret && !is_wanted(search, search->port))
		search->ret = DAPL_ABSENT;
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

	hints.ai_flags = may_be_host_name(name) ? 0 : AI_NUMERICHOST;
	if (getaddrinfo(name, NULL, &hints, &list))
		return;
	for (enum rank rank = RANK_IPV4; rank < RANKS; rank++)
		for (const struct addrinfo *entry = list; entry; entry = entry->ai_next)
			try_address(search, entry->ai_addr, rank);
	freeaddrinfo(list);
}

static void name_port(struct dapl_port *port, const char *device, unsigned int number)
{
	*port = (struct dapl_port){ .number = number ? number : 1 };
	snprintf(port->device, sizeof(port->device), "%s", device);
}

static DAT_RETURN find_port(const char *name, unsigned int number, struct dapl_port *port)
{
	struct search search = { .port = port, .ret = DAPL_ABSENT };
	struct ifaddrs *interfaces;

	/* Without this, the host has no RDMA device, and no name is worth looking up. */
	if (!is_verbs_device(""))
		return DAPL_ABSENT;
	if (getifaddrs(&interfaces))
		return dapl_exhausted(DAT_RESOURCE_DEVICE, "list the network interfaces");
	try_interfaces(&search, interfaces, name);
	if (search.ret == DAPL_ABSENT && is_verbs_device(name)) {
		search.device = name;
		search.number = number;
		try_interfaces(&search, interfaces, name);
	}
	freeifaddrs(interfaces);
	if (search.ret != DAPL_ABSENT)
		return search.ret;
	if (search.device) {
		name_port(port, name, number);
		return DAT_SUCCESS;
	}
	try_host(&search, name);
	return search.ret;
}

/* ia_params is a name, and perhaps a number. */
DAT_RETURN dapl_params_resolve(const struct dapl_provider *provider, struct dapl_port *port)
{
	char params[sizeof(provider->params)];
	const char *name;
	const char *number;
	char *rest;
	DAT_RETURN ret;

	memcpy(params, provider->params, sizeof(params));
	name = strtok_r(params, " \t", &rest);
	if (!name) {
		dapl_error("%s has empty ia_params in dat.conf: name a network interface there",
			   provider->info.ia_name);
		return DAPL_BAD_ARG(1);
	}
	name_port(port, name, 0);
	if (dapl_port_is_shm(port))
		return DAT_SUCCESS;
	number = strtok_r(NULL, " \t", &rest);
	ret = find_port(name, number ? (unsigned int)strtoul(number, NULL, 10) : 0, port);
	if (ret == DAPL_ABSENT)
		dapl_log(DAPL_LOG_UTILITY, "%s is no RDMA port that has an IP address", name);
	return ret;
}
