// SPDX-License-Identifier: BSD-2-Clause
/* Finds the RDMA ports and their network interfaces, from sysfs and getifaddrs() alone. */
#include <arpa/inet.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <net/ethernet.h>
#include <net/if.h>
#include <netpacket/packet.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "ports.h"

#define DEVICES "/sys/class/infiniband"
#define VERBS "/sys/class/infiniband_verbs"

enum {
	GUID_SIZE = 8,
	IPOIB_ADDRESS_SIZE = 20,
	/* A GID table has up to 1024 slots and fills from the start, so a long gap is its end. */
	MAX_GID_GAP = 16,
	MAX_GID_NETDEVS = 256,
};

/* What tells a port's interfaces from the others. */
struct marks {
	struct in6_addr gid;
	size_t netdevs;
	char netdev[MAX_GID_NETDEVS][IF_NAMESIZE];
};

struct directory {
	struct dirent **entry;
	int count;
};

static int is_visible(const struct dirent *entry)
{
	return entry->d_name[0] != '.';
}

/* Returns 0, or an errno value. A directory that is absent or hidden from us is empty. */
static int directory_read(struct directory *dir, const char *path)
{
	dir->count = scandir(path, &dir->entry, is_visible, versionsort);
	if (dir->count >= 0)
		return 0;
	*dir = (struct directory){ 0 };
	return errno == ENOMEM || errno == EMFILE || errno == ENFILE ? errno : 0;
}

static void directory_free(struct directory *dir)
{
	while (dir->count)
		free(dir->entry[--dir->count]);
	free(dir->entry);
}

/* Reads the first line of a file. On failure the text is empty. */
__attribute__((format(printf, 3, 4))) static bool read_line(char *text, size_t size,
							    const char *format, ...)
{
	char path[PATH_MAX];
	ssize_t got = 0;
	va_list args;
	int fd;

	va_start(args, format);
	vsnprintf(path, sizeof(path), format, args);
	va_end(args);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd >= 0) {
		got = TEMP_FAILURE_RETRY(read(fd, text, size - 1));
		close(fd);
	}
	text[got > 0 ? got : 0] = '\0';
	text[strcspn(text, "\n")] = '\0';
	return *text;
}

static int access_error(const char *path)
{
	return faccessat(AT_FDCWD, path, R_OK | W_OK, AT_EACCESS) ? errno : 0;
}

static bool has_netdev(const struct marks *marks, const char *name)
{
	for (size_t i = 0; i < marks->netdevs; i++)
		if (!strcmp(marks->netdev[i], name))
			return true;
	return false;
}

static void read_marks(const struct dat_port *port, const char *dir, struct marks *marks)
{
	char gid[INET6_ADDRSTRLEN];

	read_line(gid, sizeof(gid), "%s/gids/0", dir);
	if (inet_pton(AF_INET6, gid, &marks->gid) != 1)
		marks->gid = in6addr_any;
	marks->netdevs = 0;
	if (port->link == DAT_LINK_INFINIBAND)
		return;
	for (int slot = 0, gap = 0; gap < MAX_GID_GAP && marks->netdevs < MAX_GID_NETDEVS; slot++) {
		char *name = marks->netdev[marks->netdevs];

		gap = read_line(name, IF_NAMESIZE, "%s/gid_attrs/ndevs/%d", dir, slot) ? 0 :
											 gap + 1;
		if (!gap && !has_netdev(marks, name))
			marks->netdevs++;
	}
}

/*
 * RoCE's GID table names its interfaces. An IPoIB interface's hardware address ends in its port's
 * GUID, as the GID does. An iWARP port's GID begins with its interface's MAC address.
 */
static bool belongs(const struct dat_port *port, const struct marks *marks,
		    const struct ifaddrs *interface)
{
	const struct sockaddr_ll *link = (const void *)interface->ifa_addr;
	const unsigned char *hardware;

	if (!link || link->sll_family != AF_PACKET || interface->ifa_flags & IFF_LOOPBACK)
		return false;
	/* getifaddrs() leaves room for more than the eight bytes that the type declares. */
	hardware = (const unsigned char *)link + offsetof(struct sockaddr_ll, sll_addr);
	if (port->link == DAT_LINK_INFINIBAND)
		return link->sll_halen == IPOIB_ADDRESS_SIZE &&
		       !memcmp(hardware + IPOIB_ADDRESS_SIZE - GUID_SIZE,
			       marks->gid.s6_addr + GUID_SIZE, GUID_SIZE);
	return has_netdev(marks, interface->ifa_name) ||
	       (port->link == DAT_LINK_IWARP && link->sll_halen == ETH_ALEN &&
		!memcmp(hardware, marks->gid.s6_addr, ETH_ALEN));
}

/* An address may carry a label, as in eth0:1. */
static bool is_on(const struct ifaddrs *address, const char *netdev)
{
	const size_t length = strcspn(address->ifa_name, ":");

	return netdev && !strncmp(address->ifa_name, netdev, length) && !netdev[length];
}

/* Every interface has a link-local address, whether or not anyone set it up. */
static int merit(const struct ifaddrs *address)
{
	const struct sockaddr_in6 *v6 = address ? (const void *)address->ifa_addr : NULL;

	if (!v6 || !(address->ifa_flags & IFF_UP))
		return 0;
	if (v6->sin6_family == AF_INET)
		return 2;
	return v6->sin6_family == AF_INET6 && !IN6_IS_ADDR_LINKLOCAL(&v6->sin6_addr);
}

static const struct ifaddrs *best_address(const struct dat_ports *ports, const char *netdev)
{
	const struct ifaddrs *best = NULL;

	for (const struct ifaddrs *i = ports->interfaces; i; i = i->ifa_next)
		if (merit(i) > merit(best) && is_on(i, netdev))
			best = i;
	return best;
}

/* The port's other records begin at first. */
static int add_record(struct dat_ports *ports, size_t first, const struct dat_port *record)
{
	struct dat_port *all = realloc(ports->port, (ports->count + 1) * sizeof(*all));
	size_t at;

	if (!all)
		return ENOMEM;
	ports->port = all;
	at = ports->count++;
	for (; at > first && merit(record->address) > merit(all[at - 1].address); at--) {
		all[at] = all[at - 1];
		all[at].secondary = true;
	}
	all[at] = *record;
	all[at].secondary = at > first;
	return 0;
}

/* The caller has filled in what concerns the device. */
static int add_port(struct dat_ports *ports, struct dat_port port, const char *number)
{
	const size_t first = ports->count;
	char dir[PATH_MAX], text[32];
	struct marks marks;
	int error = 0;

	snprintf(dir, sizeof(dir), DEVICES "/%s/ports/%s", port.device, number);
	port.number = (unsigned int)strtoul(number, NULL, 10);
	read_line(text, sizeof(text), "%s/state", dir);
	port.active = strstr(text, "ACTIVE");
	read_line(text, sizeof(text), "%s/link_layer", dir);
	if (!strcmp(text, "InfiniBand"))
		port.link = DAT_LINK_INFINIBAND;
	else if (strcmp(text, "Ethernet"))
		return 0;

	read_marks(&port, dir, &marks);
	for (const struct ifaddrs *i = ports->interfaces; i && !error; i = i->ifa_next) {
		if (!belongs(&port, &marks, i))
			continue;
		port.netdev = i->ifa_name;
		port.address = best_address(ports, port.netdev);
		error = add_record(ports, first, &port);
	}
	return port.netdev ? error : add_record(ports, first, &port);
}

static void find_node(struct dat_port *port, const struct directory *verbs)
{
	port->node_error = ENOENT;
	for (int i = 0; i < verbs->count; i++) {
		const char *name = verbs->entry[i]->d_name;
		char device[sizeof(port->device)];

		read_line(device, sizeof(device), VERBS "/%s/ibdev", name);
		if (!strcmp(device, port->device)) {
			snprintf(port->node, sizeof(port->node), "/dev/infiniband/%.32s", name);
			port->node_error = access_error(port->node);
			return;
		}
	}
}

static int add_device(struct dat_ports *ports, const char *name, const struct directory *verbs)
{
	struct dat_port port = { 0 };
	struct directory numbers;
	char path[PATH_MAX], type[32];
	int error;

	if (!memccpy(port.device, name, '\0', sizeof(port.device)))
		return 0;
	read_line(type, sizeof(type), DEVICES "/%s/node_type", name);
	port.link = strstr(type, "RNIC") ? DAT_LINK_IWARP : DAT_LINK_ROCE;
	find_node(&port, verbs);

	snprintf(path, sizeof(path), DEVICES "/%s/ports", name);
	error = directory_read(&numbers, path);
	for (int i = 0; i < numbers.count && !error; i++)
		error = add_port(ports, port, numbers.entry[i]->d_name);
	directory_free(&numbers);
	return error;
}

int dat_ports_scan(struct dat_ports *ports)
{
	struct directory devices, verbs = { 0 };
	int error = directory_read(&devices, DEVICES);

	*ports = (struct dat_ports){ .cm_error = access_error(DAT_CM_NODE) };
	if (devices.count)
		error = getifaddrs(&ports->interfaces) ? errno : directory_read(&verbs, VERBS);
	for (int i = 0; i < devices.count && !error; i++)
		error = add_device(ports, devices.entry[i]->d_name, &verbs);
	directory_free(&verbs);
	directory_free(&devices);
	if (error)
		dat_ports_free(ports);
	return error;
}

void dat_ports_free(struct dat_ports *ports)
{
	if (ports->interfaces)
		freeifaddrs(ports->interfaces);
	free(ports->port);
	*ports = (struct dat_ports){ 0 };
}

bool dat_port_needs_address(const struct dat_port *port, enum dat_manager manager)
{
	return manager == DAT_MANAGER_CMA || port->link != DAT_LINK_INFINIBAND;
}

bool dat_port_serves(const struct dat_ports *ports, const struct dat_port *port,
		     enum dat_manager manager)
{
	return port && port->active && !port->node_error &&
	       (!dat_port_needs_address(port, manager) || (port->address && !ports->cm_error));
}

bool dat_port_usable(const struct dat_ports *ports, const struct dat_port *port)
{
	return dat_port_serves(ports, port, DAT_MANAGER_SCM);
}

static bool is_address(const struct sockaddr *address, const char *text)
{
	const struct sockaddr_in6 *v6 = (const void *)address;
	const struct sockaddr_in *v4 = (const void *)address;
	struct in6_addr parsed;

	if (!address || inet_pton(address->sa_family, text, &parsed) != 1)
		return false;
	if (address->sa_family == AF_INET)
		return !memcmp(&v4->sin_addr, &parsed, sizeof(v4->sin_addr));
	return IN6_ARE_ADDR_EQUAL(&v6->sin6_addr, &parsed);
}

const struct dat_port *dat_port_of_params(const struct dat_ports *ports, const char *ia_params)
{
	const size_t length = strcspn(ia_params, " ");
	const unsigned long number = strtoul(ia_params + length, NULL, 10);
	const struct ifaddrs *named = ports->interfaces;
	const struct dat_port *match = NULL;
	char word[DAT_DEVICE_NAME_SIZE] = "";

	if (length >= sizeof(word))
		return NULL;
	memcpy(word, ia_params, length);
	while (named && strcmp(named->ifa_name, word) && !is_address(named->ifa_addr, word))
		named = named->ifa_next;
	for (size_t i = 0; i < ports->count && !dat_port_usable(ports, match); i++) {
		const struct dat_port *port = &ports->port[i];

		if (!(named && is_on(named, port->netdev)) &&
		    (strcmp(port->device, word) || (number && number != port->number)))
			continue;
		if (!match || dat_port_usable(ports, port))
			match = port;
	}
	return match;
}
