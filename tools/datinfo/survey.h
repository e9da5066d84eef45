/* SPDX-License-Identifier: BSD-2-Clause */
/* What this host has: the lines of dat.conf, the RDMA ports, and the names of the adapters. */
#ifndef DATINFO_SURVEY_H
#define DATINFO_SURVEY_H

#include "dat/conf.h"
#include "dat/ports.h"

struct conf_line {
	DAT_PROVIDER_INFO info;
	bool is_default;
	char *library;
	char *ia_params;
	char *origin; /* FILE:LINE */
};

struct adapter_name {
	char text[DAT_NAME_MAX_LENGTH];
	bool listed; /* by dat_registry_list_providers() */
};

struct survey {
	const char *path; /* of dat.conf, or null */
	bool is_private;  /* DAT_OVERRIDE names a file that is not the system's own */
	bool find_ports;
	struct conf_line *line;
	size_t lines;
	char **error; /* FILE:LINE: cause */
	size_t errors;
	struct dat_ports ports;
	/* The listing; then the ports that are not usable, and the names of shm. */
	struct adapter_name *name;
	size_t names;
};

void survey_take(struct survey *survey);
void survey_free(struct survey *survey);
bool survey_lists(const struct survey *survey, const char *name);

static inline bool is_our_version(const DAT_PROVIDER_INFO *info)
{
	return info->dapl_version_major == DAT_VERSION_MAJOR &&
	       info->dapl_version_minor == DAT_VERSION_MINOR;
}

#endif
