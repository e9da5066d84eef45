// SPDX-License-Identifier: BSD-2-Clause
/* The names that dapl 2.1's stock dat.conf taught scripts: those of ports, and of libraries. */
#include <assert.h>
#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "ports.h"

enum form {
	IWARP,	     /* ofa-v2-iwarp */
	ROCE,	     /* ofa-v2-cma-roe-eth0 */
	NETDEV,	     /* ofa-v2-ib0, ofa-v2-ibp1s0 */
	NTH_IB,	     /* ofa-v2-ib0, on a host whose IPoIB interfaces have other names */
	DEVICE,	     /* ofa-v2-mlx5_0-1 */
	DEVICE_UCM,  /* ofa-v2-mlx5_0-1u */
	DEVICE_SCM,  /* ofa-v2-mlx5_0-1s */
	DEVICE_ROCE, /* ofa-v2-scm-roe-mlx5_0-1 */
	FORMS,
};

static_assert((int)FORMS == (int)DAT_PORT_NAME_FORMS, "callers count the forms");

/* Ports that are down count too, so that a name does not move when a cable is pulled. */
static bool name_nth_ib(const struct dat_ports *ports, const struct dat_port *port,
			struct dat_port_name *out)
{
	unsigned int nth = 0;

	for (size_t i = 0; i < ports->count; i++) {
		const struct dat_port *other = &ports->port[i];
		const char *netdev = other->netdev;

		if (other->link != DAT_LINK_INFINIBAND)
			continue;
		if (netdev && !strncmp(netdev, "ib", 2) && isdigit((unsigned char)netdev[2]))
			return false;
		nth += other < port && !other->secondary;
	}
	snprintf(out->name, sizeof(out->name), DAT_NAME_PREFIX "ib%u", nth);
	return true;
}

static bool name_by_netdev(const struct dat_ports *ports, const struct dat_port *port,
			   enum form form, struct dat_port_name *out)
{
	snprintf(out->ia_params, sizeof(out->ia_params), "%s 0",
		 port->address ? port->address->ifa_name : port->netdev);
	if (form == NTH_IB)
		return port->link == DAT_LINK_INFINIBAND && !port->secondary &&
		       name_nth_ib(ports, port, out);
	if (form == IWARP) {
		snprintf(out->name, sizeof(out->name), DAT_NAME_PREFIX "iwarp");
		return port->link == DAT_LINK_IWARP;
	}
	snprintf(out->name, sizeof(out->name), DAT_NAME_PREFIX "%s%s",
		 form == ROCE ? "cma-roe-" : "", port->netdev);
	return form == NETDEV || port->link == DAT_LINK_ROCE;
}

bool dat_port_name(const struct dat_ports *ports, const struct dat_port *port, unsigned int form,
		   struct dat_port_name *out)
{
	const char *suffix = form == DEVICE_UCM ? "u" : form == DEVICE_SCM ? "s" : "";

	out->library = DAT_PROVIDER_LIBRARY;
	if (form < DEVICE)
		return port->netdev && name_by_netdev(ports, port, form, out);
	out->library = form == DEVICE_UCM ? DAT_UCM_LIBRARY : DAT_SCM_LIBRARY;
	snprintf(out->ia_params, sizeof(out->ia_params), "%s %u", port->device, port->number);
	snprintf(out->name, sizeof(out->name), DAT_NAME_PREFIX "%s%s-%u%s",
		 form == DEVICE_ROCE ? "scm-roe-" : "", port->device, port->number, suffix);
	return !port->secondary && (form != DEVICE_ROCE || port->link == DAT_LINK_ROCE);
}

static const char *after(const char *prefix, const char *name)
{
	return strncmp(name, prefix, strlen(prefix)) ? NULL : name + strlen(prefix);
}

enum dat_api dat_name_api(const char *name)
{
	if (after(DAT_V1_NAME_PREFIX, name))
		return DAT_API_1_2;
	return after(DAT_NAME_PREFIX, name) ? DAT_API_2_0 : DAT_API_OTHER;
}

bool dat_name_is_shm(const char *name)
{
	return !strcmp(name, DAT_SHM_NAME) || !strcmp(name, DAT_V1_SHM_NAME);
}

/* Only the prefix differs, except that ofa-v2-ib0 was OpenIB-cma, and ofa-v2-ib1 OpenIB-cma-1. */
void dat_name_to_v1(char name[DAT_NAME_MAX_LENGTH])
{
	const char *number = after(DAT_NAME_PREFIX "ib", name);
	char v1[DAT_NAME_MAX_LENGTH] = DAT_V1_NAME_PREFIX "cma";

	if (!number || !*number || number[strspn(number, "0123456789")])
		snprintf(v1, sizeof(v1), DAT_V1_NAME_PREFIX "%s", name + strlen(DAT_NAME_PREFIX));
	else if (strcmp(number, "0"))
		snprintf(v1, sizeof(v1), DAT_V1_NAME_PREFIX "cma-%.16s", number);
	memcpy(name, v1, sizeof(v1));
}

/* Succeeds if @name is the same as @own in one of the APIs, and leaves that one in @own. */
static bool spell_as(char own[DAT_NAME_MAX_LENGTH], const char *name)
{
	const char *rest = after(DAT_V1_NAME_PREFIX, name);

	if (rest && !strcmp(rest, own + strlen(DAT_NAME_PREFIX)))
		memcpy(own, name, strlen(name) + 1);
	else if (rest)
		dat_name_to_v1(own);
	return !strcmp(own, name);
}

const struct dat_port *dat_port_of_name(const struct dat_ports *ports, const char *name,
					struct dat_port_name *out)
{
	const struct dat_port *match = NULL;

	for (size_t i = 0; i < ports->count; i++) {
		const struct dat_port *port = &ports->port[i];

		for (unsigned int form = 0; form < FORMS; form++) {
			struct dat_port_name own;

			if (!dat_port_name(ports, port, form, &own) || !spell_as(own.name, name))
				continue;
			if (dat_port_serves(ports, port, dat_library_manager(own.library))) {
				*out = own;
				return port;
			}
			if (!match) {
				*out = own;
				match = port;
			}
		}
	}
	return match;
}

struct known_library {
	const char *stem;
	const char *version; /* follows the stem, if anything does */
	enum dat_library_kind kind;
	enum dat_manager manager;
};

static const struct known_library *identify(const char *library)
{
	static const struct known_library known[] = {
		{ "libdaplofa.so", ".2", DAT_LIBRARY_OURS, DAT_MANAGER_CMA },
		{ "libdaploscm.so", ".2", DAT_LIBRARY_REPLACED, DAT_MANAGER_SCM },
		{ "libdaploucm.so", ".2", DAT_LIBRARY_REPLACED, DAT_MANAGER_UCM },
		{ "libdaplomcm.so", ".2", DAT_LIBRARY_RETIRED, DAT_MANAGER_CMA },
		/* The providers of DAT 1.2. */
		{ "libdaplcma.so", ".", DAT_LIBRARY_REPLACED, DAT_MANAGER_CMA },
		{ "libdaplscm.so", ".", DAT_LIBRARY_REPLACED, DAT_MANAGER_SCM },
		{ NULL, NULL, DAT_LIBRARY_FOREIGN, DAT_MANAGER_CMA },
	};
	const char *slash = strrchr(library, '/');
	const char *file = slash ? slash + 1 : library;
	const struct known_library *k;

	for (k = known; k->stem; k++) {
		const size_t length = strlen(k->stem);

		if (!strncmp(file, k->stem, length) &&
		    (!file[length] || !strncmp(file + length, k->version, strlen(k->version))))
			break;
	}
	return k;
}

enum dat_library_kind dat_library_kind(const char *library)
{
	return identify(library)->kind;
}

enum dat_manager dat_library_manager(const char *library)
{
	return identify(library)->manager;
}

bool dat_params_are_shm(const char *ia_params)
{
	return !strncmp(ia_params, "shm ", 4);
}
