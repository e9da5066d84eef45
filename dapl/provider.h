/* SPDX-License-Identifier: BSD-2-Clause */
/* The dat.conf entries that the registry has loaded us for. */
#ifndef DAPL_PROVIDER_H
#define DAPL_PROVIDER_H

#include "dapl/backend/base.h"

/* Which of dapl 2.1's libraries a line names. */
enum dapl_line {
	DAPL_LINE_CMA,
	DAPL_LINE_SCM,
	DAPL_LINE_UCM,
};

/* Never unmapped, because a stale handle still leads to the table. */
struct dapl_provider {
	DAT_PROVIDER table;
	struct dapl_provider *next;
	bool registered;
	enum dapl_line line;
	DAT_PROVIDER_INFO info;
	char params[1024]; /* the entry's ia_params */
};

/* With no lock. */
const struct dapl_provider *dapl_provider_find(const char *name);

#endif
