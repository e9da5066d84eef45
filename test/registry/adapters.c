// SPDX-License-Identifier: BSD-2-Clause
/* Loads the libdat2 that it is given, and prints each adapter with the tiny provider's params. */
#include <dlfcn.h>
#include <err.h>
#include <stdio.h>
#include <unistd.h>

#include "tiny.h"

enum {
	MAX_ADAPTERS = 8
};

static void *library;

#define CALL(function, ...) ((__typeof__(&(function)))dlsym(library, #function))(__VA_ARGS__)

void tiny_hook(enum tiny_moment moment, const char *name)
{
	(void)moment;
	(void)name;
}

static void show(char *name, DAT_BOOLEAN thread_safe)
{
	DAT_EVD_HANDLE evd = DAT_HANDLE_NULL;
	DAT_IA_HANDLE ia;
	DAT_IA_ATTR attr;

	if (CALL(dat_ia_openv, name, 8, &evd, &ia, 2, 0, thread_safe))
		errx(1, "cannot open %s", name);
	if (CALL(dat_ia_query, ia, NULL, DAT_IA_FIELD_ALL, &attr, 0, NULL) ||
	    CALL(dat_ia_close, ia, DAT_CLOSE_ABRUPT_FLAG))
		errx(1, "cannot query and close %s", name);
	printf("%s=%s;", name, attr.vendor_name);
}

int main(int argc, char **argv)
{
	DAT_PROVIDER_INFO info[MAX_ADAPTERS], *list[MAX_ADAPTERS];
	DAT_COUNT count;

	if (argc < 2)
		errx(2, "usage: adapters LIBDAT2 [NAME_TO_OPEN_THREADSAFE]");
	library = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
	if (!library)
		errx(1, "%s", dlerror());
	/* From here on, a relative LIBDAT2 leads nowhere. */
	if (chdir("/lib"))
		err(1, "/lib");
	if (argc > 2) {
		show(argv[2], DAT_TRUE);
		return 0;
	}
	for (int i = 0; i < MAX_ADAPTERS; i++)
		list[i] = &info[i];
	if (CALL(dat_registry_list_providers, MAX_ADAPTERS, &count, list))
		errx(1, "cannot list the adapters");
	for (int i = 0; i < count; i++)
		show(info[i].ia_name, DAT_FALSE);
	return 0;
}
