/* SPDX-License-Identifier: BSD-2-Clause */
/* The dat.conf entries that the registry has loaded us for. */
#ifndef DAPL_PROVIDER_H
#define DAPL_PROVIDER_H

#include "dapl/base.h"

/* Never unmapped, because a stale handle still leads to the table. */
struct dapl_provider {
	DAT_PROVIDER table;
	struct dapl_provider *next;
	bool registered;
	DAT_PROVIDER_INFO info;
	char params[1024]; /* the entry's ia_params */
};

/* With the control lock. */
const struct dapl_provider *dapl_provider_find(const char *name);

#endif
