// SPDX-License-Identifier: BSD-2-Clause
/* The entries that need no line in dat.conf. Each is made when its name is first opened. */
#include <stdio.h>
#include <string.h>

#include "conf.h"
#include "internal.h"
#include "ports.h"
#include "variables.h"

DAT_PROVIDER_INFO dat_builtin_info(const char *name, enum dat_api caller)
{
	const bool v1 = caller == DAT_API_1_2 || dat_name_api(name) == DAT_API_1_2;
	DAT_PROVIDER_INFO info = { "", v1 ? 1 : 2, v1 ? 2 : 0, DAT_TRUE };

	memcpy(info.ia_name, name, strlen(name) + 1);
	return info;
}

bool dat_builtin_scan(struct dat_ports *ports)
{
	const int error = dat_ports_scan(ports);

	if (error)
		dat_log(DAT_LOG_ERROR, "libdat2: cannot look for RDMA ports: %s", strerror(error));
	return !error;
}

static bool is_absent(const struct dat_entry *line, const struct dat_ports *ports)
{
	return dat_library_kind(line->library) != DAT_LIBRARY_FOREIGN &&
	       !dat_params_are_shm(line->ia_params) && !dat_port_of_params(ports, line->ia_params);
}

/* A line can turn the name off, or give it to something else that is here. */
static bool is_overruled(const struct dat_port_name *wanted, const struct dat_ports *ports)
{
	for (const struct dat_entry *e = dat_entries_first(); e; e = e->next) {
		if (!dat_entry_is_line(e, dat_name_api(wanted->name)) ||
		    strcmp(e->info.ia_name, wanted->name))
			continue;
		if (!e->is_default ||
		    (strcmp(e->ia_params, wanted->ia_params) && !is_absent(e, ports)))
			return true;
	}
	return false;
}

static struct dat_entry *find_or_add(const struct dat_port_name *wanted, enum dat_api caller,
				     const char *origin)
{
	struct dat_conf_entry conf = {
		.info = dat_builtin_info(wanted->name, caller),
		.library = wanted->library,
		.ia_params = wanted->ia_params,
	};
	struct dat_entry *entry;

	for (entry = dat_entries_first(); entry; entry = entry->next)
		if (entry->built_in && dat_info_equal(&entry->info, &conf.info) &&
		    !strcmp(entry->ia_params, wanted->ia_params))
			return entry;

	dat_log(DAT_LOG_CONF, "libdat2: %s is %s with \"%s\"", wanted->name, conf.library,
		conf.ia_params);
	entry = dat_entries_add(&conf, origin);
	if (!entry) {
		dat_log(DAT_LOG_ERROR, "libdat2: out of memory for the entry %s", wanted->name);
		return NULL;
	}
	/* Only now, so that it does not stand for the lines of its name in the listing. */
	entry->is_default = true;
	entry->built_in = true;
	return entry;
}

DAT_RETURN dat_builtin_find(const char *name, enum dat_api caller, struct dat_entry **entry)
{
	struct dat_port_name wanted = { "", DAT_SHM_PARAMS, DAT_PROVIDER_LIBRARY };
	const bool shm = dat_name_is_shm(name);
	struct dat_ports ports = { 0 };
	DAT_RETURN ret = DAT_SUCCESS;
	int cancel;

	*entry = NULL;
	if (dat_name_api(name) == DAT_API_OTHER ||
	    (!shm && !dat_variable_read(VAR_DAT_FIND_PORTS).number))
		return DAT_SUCCESS;
	if (shm)
		memcpy(wanted.name, name, strlen(name) + 1);
	else if (!dat_builtin_scan(&ports))
		return DAT_FAIL(INSUFFICIENT_RESOURCES, RESOURCE_DEVICE);

	cancel = dat_lock();
	if ((shm || dat_port_of_name(&ports, name, &wanted)) && !is_overruled(&wanted, &ports)) {
		*entry = find_or_add(&wanted, caller, shm ? DAT_ORIGIN_BUILT_IN : DAT_ORIGIN_FOUND);
		if (!*entry)
			ret = DAT_FAIL(INSUFFICIENT_RESOURCES, RESOURCE_MEMORY);
	}
	dat_unlock(cancel);
	dat_ports_free(&ports);
	return ret;
}
