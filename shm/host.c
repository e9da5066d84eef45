// SPDX-License-Identifier: BSD-2-Clause
/*
 * The adapter's address, and which addresses mean this host. Ranks send their adapters' addresses
 * to each other, and 127.0.0.1 from another host would lead to whoever has that port on this one.
 * So in a job that spans hosts, each host takes an address of its own from 127.128.0.0/9.
 */
#include <fcntl.h>
#include <ifaddrs.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "shm/cm.h"

#define HOST_NETWORK 0x7f800000U
#define HOST_BITS 0x007fffffU

/* FNV-1a. */
static uint64_t hash(uint64_t sum, const void *data, size_t size)
{
	for (const uint8_t *byte = data; size--; byte++)
		sum = (sum ^ *byte) * UINT64_C(0x100000001b3);
	return sum;
}

/* Sockets reach one network namespace of one kernel. Without /proc, the name must tell. */
static uint32_t host_number(void)
{
	const int fd = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
	uint64_t sum = UINT64_C(0xcbf29ce484222325);
	struct utsname host;
	struct stat network;
	char boot[36];

	if (fd >= 0) {
		if (read(fd, boot, sizeof(boot)) == sizeof(boot))
			sum = hash(sum, boot, sizeof(boot));
		close(fd);
	}
	if (!stat("/proc/self/ns/net", &network))
		sum = hash(sum, &network.st_ino, sizeof(network.st_ino));
	if (!uname(&host))
		sum = hash(sum, host.nodename, strlen(host.nodename));
	/* Never all ones, which is the broadcast address. */
	return (uint32_t)(sum % HOST_BITS);
}

struct sockaddr_in shm_host_address(const struct dapl_settings *settings)
{
	const uint32_t address =
		settings->job_spans_hosts ? HOST_NETWORK | host_number() : INADDR_LOOPBACK;

	return (struct sockaddr_in){ .sin_family = AF_INET, .sin_addr = { htonl(address) } };
}

static bool is_on_an_interface(const union dapl_address *address)
{
	struct ifaddrs *interfaces;
	bool found = false;

	if (getifaddrs(&interfaces))
		return false;
	for (const struct ifaddrs *entry = interfaces; entry && !found; entry = entry->ifa_next) {
		union dapl_address own;

		found = entry->ifa_addr && dapl_address_copy(&own, entry->ifa_addr) &&
			dapl_address_same_host(&own, address);
	}
	freeifaddrs(interfaces);
	return found;
}

bool shm_is_this_host(const struct dapl_cm *cm, const union dapl_address *address)
{
	if (address->any.sa_family == AF_INET) {
		const uint32_t number = ntohl(address->v4.sin_addr.s_addr);

		if (cm->hca->settings.job_spans_hosts && (number & ~HOST_BITS) == HOST_NETWORK)
			return dapl_address_same_host(&cm->address, address);
		if (number >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET)
			return true;
	} else if (IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr)) {
		return true;
	}
	return dapl_address_is_wildcard(address) || is_on_an_interface(address);
}
