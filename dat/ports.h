/* SPDX-License-Identifier: BSD-2-Clause */
/* This host's RDMA ports, and the names that they open under. Nothing here keeps state or prints.
 */
#ifndef DAT_PORTS_H
#define DAT_PORTS_H

#include <ifaddrs.h>
#include <stdbool.h>
#include <stddef.h>

#include "conf.h"

#define DAT_PROVIDER_LIBRARY "libdaplofa.so.2"
#define DAT_SCM_LIBRARY "libdaploscm.so.2"
#define DAT_UCM_LIBRARY "libdaploucm.so.2"
#define DAT_NAME_PREFIX "ofa-v2-"
#define DAT_V1_NAME_PREFIX "OpenIB-"
#define DAT_SHM_NAME DAT_NAME_PREFIX "shm"
#define DAT_V1_SHM_NAME DAT_V1_NAME_PREFIX "shm"
#define DAT_SHM_PARAMS "shm 0"
#define DAT_CM_NODE "/dev/infiniband/rdma_cm"

enum {
	DAT_DEVICE_NAME_SIZE = 64,
	DAT_PORT_NAME_FORMS = 8,
};

enum dat_link {
	DAT_LINK_INFINIBAND,
	DAT_LINK_ROCE,
	DAT_LINK_IWARP,
};

/* The connection manager that a line asks for. The provider knows which ones a port can use. */
enum dat_manager {
	DAT_MANAGER_CMA,
	DAT_MANAGER_SCM,
	DAT_MANAGER_UCM,
};

/* A port with several interfaces (VLANs, partitions) has a record for each, the best one first. */
struct dat_port {
	char device[DAT_DEVICE_NAME_SIZE];
	unsigned int number;
	enum dat_link link;
	bool active;
	bool secondary;			 /* not the port's first record */
	char node[DAT_DEVICE_NAME_SIZE]; /* the verbs device file, or empty */
	int node_error;			 /* why this process cannot use it, or 0 */
	const char *netdev;		 /* or null */
	const struct ifaddrs *address;	 /* or null. A link-local IPv6 address does not count */
};

struct dat_ports {
	struct dat_port *port;
	size_t count;
	int cm_error; /* why this process cannot use DAT_CM_NODE, or 0 */
	struct ifaddrs *interfaces;
};

/* ports.c */

/* Returns 0, or an errno value and no ports. */
int dat_ports_scan(struct dat_ports *ports);
void dat_ports_free(struct dat_ports *ports);
/* On InfiniBand, scm and ucm need neither an IP address on the port nor DAT_CM_NODE. */
bool dat_port_needs_address(const struct dat_port *port, enum dat_manager manager);
bool dat_port_serves(const struct dat_ports *ports, const struct dat_port *port,
		     enum dat_manager manager);
/* Does it serve any manager? */
bool dat_port_usable(const struct dat_ports *ports, const struct dat_port *port);
/* The port that ia_params names by interface, address or verbs device, or null. No DNS is asked. */
const struct dat_port *dat_port_of_params(const struct dat_ports *ports, const char *ia_params);

/* names.c */

struct dat_port_name {
	char name[DAT_NAME_MAX_LENGTH];
	char ia_params[DAT_NAME_MAX_LENGTH];
	const char *library; /* as a line of this name would have it */
};

/* Fails if the port has no name of this form. The lower the form, the better the name. */
bool dat_port_name(const struct dat_ports *ports, const struct dat_port *port, unsigned int form,
		   struct dat_port_name *out);
/* The API whose found ports have names like this one. */
enum dat_api dat_name_api(const char *name);
bool dat_name_is_shm(const char *name);
/* Replaces a name of 2.0 by the one that DAT 1.2 programs know. */
void dat_name_to_v1(char name[DAT_NAME_MAX_LENGTH]);
/* The port that has this name, in either API, or null. One that serves the name's manager is
 * preferred. */
const struct dat_port *dat_port_of_name(const struct dat_ports *ports, const char *name,
					struct dat_port_name *out);

enum dat_library_kind {
	DAT_LIBRARY_OURS,
	DAT_LIBRARY_REPLACED, /* dapl's other providers: ours serves their lines */
	DAT_LIBRARY_RETIRED,  /* its provider for the Xeon Phi, which its stock dat.conf names */
	DAT_LIBRARY_FOREIGN,
};

enum dat_library_kind dat_library_kind(const char *library);
enum dat_manager dat_library_manager(const char *library);
bool dat_params_are_shm(const char *ia_params);

#endif
