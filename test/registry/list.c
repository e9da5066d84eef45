// SPDX-License-Identifier: BSD-2-Clause
/* Prints the entries of the dat.conf in force. It links the reader, so that it can be set-uid. */
#include <stdio.h>
#include <sys/auxv.h>

#include "dat/conf.h"

static void on_entry(void *context, const struct dat_conf_entry *entry)
{
	(void)context;
	printf("%s u%u.%u %d %d %s \"%s\"\n", entry->info.ia_name, entry->info.dapl_version_major,
	       entry->info.dapl_version_minor, entry->info.is_thread_safe, entry->is_default,
	       entry->library, entry->ia_params);
}

static void on_error(void *context, unsigned int line, const char *cause)
{
	fprintf(stderr, "%s:%u: %s\n", (const char *)context, line, cause);
}

int main(void)
{
	const char *path = dat_conf_path();
	const struct dat_conf_sink sink = { on_entry, on_error, (void *)path };

	if (getauxval(AT_SECURE))
		puts("privileged");
	if (path)
		dat_conf_read(path, &sink);
	return 0;
}
