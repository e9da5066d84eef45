/* SPDX-License-Identifier: BSD-2-Clause */
/* What this host has: the lines of dat.conf, the RDMA ports, and the names of the adapters. */
#ifndef DATINFO_SURVEY_H
#define DATINFO_SURVEY_H

#include "dat/calls.h"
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
	enum dat_api api;
	bool listed; /* by dat_registry_list_providers() */
};

struct survey {
	const char *path; /* of dat.conf, or null */
	bool is_private;  /* DAT_OVERRIDE names a file that is not the system's own */
	bool find_ports;
	const char *reading; /* the file that is being read */
	struct conf_line *line;
	size_t lines;
	char **error; /* FILE:LINE: cause */
	size_t errors;
	struct dat_ports ports;
	/* The listing; then the ports that are not usable, the names of shm, and other 1.2 lines.
	 */
	struct adapter_name *name;
	size_t names;
	DAT_PROVIDER_INFO *v1_listing;
	size_t v1_listed;
};

/* What libdat.so.1 would call. probe_prepare() sets it. */
extern const struct dat_calls *v1_calls;

void survey_take(struct survey *survey);
void survey_free(struct survey *survey);
bool survey_lists(const struct survey *survey, const char *name, enum dat_api api);
/* The API that this name is for: 1.2 only if it is nothing to a 2.0 program. */
enum dat_api survey_api_of(const struct survey *survey, const char *name);

#endif
