// SPDX-License-Identifier: BSD-2-Clause
/*
 * Stands in for getifaddrs() in a scratch root directory. Each line of /interfaces is a name and
 * an IP address, or a name and a hardware address in hexadecimal.
 */
#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netpacket/packet.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct interface {
	struct ifaddrs entry;
	char name[IF_NAMESIZE];
	union {
		struct sockaddr any;
		struct sockaddr_in v4;
		struct sockaddr_in6 v6;
		struct sockaddr_ll link;
		unsigned char bytes[64];
	} address;
};

static void set_address(struct interface *i, const char *text)
{
	unsigned char *hardware = i->address.bytes + offsetof(struct sockaddr_ll, sll_addr);

	if (inet_pton(AF_INET, text, &i->address.v4.sin_addr) == 1) {
		i->address.any.sa_family = AF_INET;
	} else if (inet_pton(AF_INET6, text, &i->address.v6.sin6_addr) == 1) {
		i->address.any.sa_family = AF_INET6;
	} else {
		i->address.any.sa_family = AF_PACKET;
		for (; text[0] && text[1]; text += 2) {
			const char pair[] = { text[0], text[1], '\0' };

			hardware[i->address.link.sll_halen++] = strtoul(pair, NULL, 16);
		}
	}
}

int getifaddrs(struct ifaddrs **ifap)
{
	FILE *file = fopen("/interfaces", "re");
	char name[IF_NAMESIZE], text[64];

	if (!file)
		return -1;
	while (fscanf(file, "%15s %63s", name, text) == 2) {
		struct interface *i = calloc(1, sizeof(*i));

		if (!i)
			abort();
		i->entry.ifa_name = memcpy(i->name, name, sizeof(name));
		i->entry.ifa_flags = IFF_UP;
		i->entry.ifa_addr = &i->address.any;
		set_address(i, text);
		*ifap = &i->entry;
		ifap = &i->entry.ifa_next;
	}
	*ifap = NULL;
	fclose(file);
	return 0;
}

void freeifaddrs(struct ifaddrs *ifa)
{
	while (ifa) {
		struct ifaddrs *next = ifa->ifa_next;

		free(ifa);
		ifa = next;
	}
}
