// SPDX-License-Identifier: BSD-2-Clause
/* The entries that need no line in dat.conf. */
#include <stdio.h>
#include <string.h>

#include "conf.h"
#include "internal.h"

#define ORIGIN "libdat2"

/* Any line counts, so a nondefault one turns a built-in entry off. */
static bool has_line(const char *name)
{
	for (const struct dat_entry *entry = dat_entries_first(); entry; entry = entry->next)
		if (entry->library && !strcmp(entry->info.ia_name, name))
			return true;
	return false;
}

static void add(const char *name, const char *ia_params)
{
	struct dat_conf_entry conf = {
		/* A threadsafe entry serves every request. */
		.info = { "", DAT_VERSION_MAJOR, DAT_VERSION_MINOR, DAT_TRUE },
		.is_default = true,
		.library = "libdaplofa.so.2",
		.ia_params = ia_params,
	};
	struct dat_entry *entry;

	if (has_line(name))
		return;
	snprintf(conf.info.ia_name, sizeof(conf.info.ia_name), "%s", name);
	dat_log(DAT_LOG_CONF, ORIGIN ": %s is %s with \"%s\"", name, conf.library, ia_params);
	entry = dat_entries_add(&conf, ORIGIN);
	if (entry)
		entry->built_in = true;
	else
		dat_log(DAT_LOG_ERROR, ORIGIN ": out of memory for the entry %s", name);
}

void dat_builtin_add_entries(void)
{
	/* Last: a program that takes the first adapter that opens should get a real device. */
	add("ofa-v2-shm", "shm 0");
}
