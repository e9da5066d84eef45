// SPDX-License-Identifier: BSD-2-Clause
/* Works out why an adapter did not open, and what to do about it. */
#include <errno.h>
#include <net/if.h>
#include <string.h>

#include "dat/private.h"
#include "tools/common/report.h"
#include "tools/datinfo/probe.h"

#define WHY(...) snprintf(probe->why, sizeof(probe->why), __VA_ARGS__)
#define REMEDY(...) snprintf(probe->remedy, sizeof(probe->remedy), __VA_ARGS__)
#define SEE_THE_LOG "run datinfo again with DAPL_DBG_TYPE=0xffff DAT_DBG_TYPE=0xff for a log"

const char *remedy_for_node(int error, const char *node)
{
	if (error != ENOENT)
		return "let this user read and write it: rdma-core's udev rules give mode 0666";
	if (!strcmp(node, DAT_CM_NODE))
		return "run `modprobe rdma_ucm`; in a container, pass /dev/infiniband in";
	return "run `modprobe ib_uverbs`; in a container, pass /dev/infiniband in";
}

/* Fails if nothing is wrong with the port that we can see. */
static bool blame_port(struct probe *probe, const struct dat_ports *ports,
		       const struct dat_port *port, enum dat_manager manager)
{
	const bool by_address = dat_port_needs_address(port, manager);
	const char *node = by_address && ports->cm_error ? DAT_CM_NODE : port->node;
	const int error = by_address && ports->cm_error ? ports->cm_error : port->node_error;

	if (dat_port_serves(ports, port, manager))
		return false;
	probe->state = ADAPTER_UNREADY;
	if (by_address && !port->netdev) {
		WHY("port %u of %s has no network interface here, and so no IP address",
		    port->number, port->device);
		REMEDY("%s, and give it an address",
		       port->link == DAT_LINK_INFINIBAND ?
			       "run `modprobe ib_ipoib`" :
			       "bring its interface up in this network namespace");
	} else if (!port->active) {
		WHY("port %u of %s is down", port->number, port->device);
		if (port->link == DAT_LINK_INFINIBAND)
			REMEDY("check the cable and the subnet manager");
		else
			REMEDY("run `ip link set %s up`, and check the cable", port->netdev);
	} else if (by_address && !port->address) {
		WHY("%s, on port %u of %s, is down or has no IP address", port->netdev,
		    port->number, port->device);
		REMEDY("run `ip address add ADDRESS/PREFIX dev %s` and `ip link set %s up`",
		       port->netdev, port->netdev);
	} else {
		probe->state = ADAPTER_BROKEN;
		WHY("cannot use %s: %s", *node ? node : "the verbs device file", strerror(error));
		REMEDY("%s", remedy_for_node(error, node));
	}
	return true;
}

static void blame_absence(struct probe *probe, const struct conf_line *line)
{
	char device[DAT_NAME_MAX_LENGTH];

	snprintf(device, sizeof(device), "%.*s", (int)strcspn(line->ia_params, " "),
		 line->ia_params);
	probe->state = ADAPTER_ABSENT;
	if (if_nametoindex(device)) {
		WHY("the interface %s has no RDMA device", device);
		REMEDY("for RDMA in software, run `rdma link add rxe_%s type rxe netdev %s`",
		       device, device);
	} else {
		WHY("\"%s\" names no RDMA port of this host", line->ia_params);
		REMEDY("for a device that should be here, load its driver or correct its line");
	}
}

/* Fails if the line is one that the registry tries. */
static bool blame_line(struct probe *probe, const struct conf_line *line)
{
	if (!line->is_default) {
		WHY("its line says nondefault");
		REMEDY("change that word to default");
	} else if (dat_api_of(&line->info) != probe->api) {
		WHY("its line is for DAT %u.%u", line->info.dapl_version_major,
		    line->info.dapl_version_minor);
		REMEDY("a line must say u2.0, or u1.2 for DAT 1.2 programs");
	} else if (dat_library_kind(line->library) == DAT_LIBRARY_RETIRED) {
		WHY("it needs libdaplomcm, the provider for the Xeon Phi");
		REMEDY("use another name for the port");
	} else {
		return false;
	}
	probe->state = ADAPTER_ABSENT;
	return true;
}

static void blame_name(struct probe *probe, const struct survey *survey)
{
	struct dat_port_name found;

	probe->state = ADAPTER_ABSENT;
	if (dat_port_of_name(&survey->ports, probe->name, &found)) {
		WHY("DAT_FIND_PORTS is 0, and dat.conf has no line of this name");
		REMEDY("add the line, or unset DAT_FIND_PORTS");
	} else {
		WHY("no entry has this name");
		REMEDY("run datinfo with no argument for the names");
	}
}

/* Of the lines with this name, the one that came nearest to opening. */
static const struct conf_line *nearest_line(const struct survey *survey, const struct probe *probe)
{
	const struct conf_line *nearest = NULL;
	int best = -1;

	for (size_t i = 0; i < survey->lines; i++) {
		const struct conf_line *line = &survey->line[i];
		int merit = dat_api_of(&line->info) == probe->api;

		if (strcmp(line->info.ia_name, probe->name))
			continue;
		if (merit && line->is_default)
			merit = dat_port_of_params(&survey->ports, line->ia_params) ? 3 : 2;
		if (merit > best) {
			best = merit;
			nearest = line;
		}
	}
	return nearest;
}

/* What is left when neither the line nor the port explains it. */
static void blame_provider(struct probe *probe, DAT_RETURN ret, const char *message, bool has_port)
{
	const struct return_text code = describe_return(ret);
	const bool not_found = DAT_GET_TYPE(ret) == DAT_PROVIDER_NOT_FOUND;

	probe->state = ADAPTER_BROKEN;
	if (*message) {
		WHY("%s", message);
		REMEDY("%s", not_found ? "install the provider library, or correct the line" :
					 "if that does not say what to do, " SEE_THE_LOG);
	} else if (has_port && not_found) {
		WHY("the kernel has the port, but rdma-core cannot use it");
		REMEDY("install its user-space driver (ibverbs-providers, or libibverbs), and see that `ibv_devinfo` shows it");
	} else {
		WHY("the open returned %s", code.text);
		REMEDY(SEE_THE_LOG);
	}
}

void diagnose(struct probe *probe, const struct survey *survey, DAT_RETURN ret, const char *message)
{
	const struct conf_line *line = nearest_line(survey, probe);
	const bool foreign = line && dat_library_kind(line->library) == DAT_LIBRARY_FOREIGN;
	const bool not_found = DAT_GET_TYPE(ret) == DAT_PROVIDER_NOT_FOUND;
	const char *library = line ? line->library : NULL;
	const struct dat_port *port = NULL;
	struct dat_port_name found;

	probe->origin = line ? line->origin : "";
	if (line && blame_line(probe, line))
		return;
	if (line && !foreign)
		port = dat_port_of_params(&survey->ports, line->ia_params);
	if (!port && !foreign && survey->find_ports) {
		port = dat_port_of_name(&survey->ports, probe->name, &found);
		if (port) {
			probe->origin = DAT_ORIGIN_FOUND;
			library = found.library;
		}
	}
	if (!line && dat_name_is_shm(probe->name))
		probe->origin = DAT_ORIGIN_BUILT_IN;

	if (!*probe->origin)
		blame_name(probe, survey);
	else if (port && blame_port(probe, &survey->ports, port, dat_library_manager(library)))
		return;
	else if (line && !port && not_found && !*message && !dat_params_are_shm(line->ia_params))
		blame_absence(probe, line);
	else
		blame_provider(probe, ret, message, port);
}
