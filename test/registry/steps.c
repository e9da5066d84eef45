// SPDX-License-Identifier: BSD-2-Clause
/*
 * Takes the steps that its arguments name, in one process, and prints a word for each result.
 *
 *   list           the names in the listing
 *   sweep          open all of those, and print the ones that do
 *   open NAME      the adapter's vendor, which is its ia_params with the tiny provider, or "fails"
 *   safe NAME      the same, asking for thread safety
 *   move FROM TO   rename a file
 */
#include <err.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "tiny.h"

enum {
	MAX_ADAPTERS = 128
};

void tiny_hook(enum tiny_moment moment, const char *name)
{
	(void)moment;
	(void)name;
}

static bool opens(char *name, DAT_BOOLEAN thread_safe, DAT_IA_ATTR *attr)
{
	DAT_EVD_HANDLE evd = DAT_HANDLE_NULL;
	DAT_IA_HANDLE ia;

	if (dat_ia_openv(name, 8, &evd, &ia, DAT_VERSION_MAJOR, DAT_VERSION_MINOR, thread_safe))
		return false;
	if (dat_ia_query(ia, NULL, DAT_IA_FIELD_ALL, attr, 0, NULL) ||
	    dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG))
		errx(1, "cannot query and close %s", name);
	return true;
}

static void print_listing(bool only_if_opens)
{
	static DAT_PROVIDER_INFO info[MAX_ADAPTERS];
	DAT_PROVIDER_INFO *list[MAX_ADAPTERS];
	DAT_COUNT count, counted;
	DAT_IA_ATTR attr;

	for (int i = 0; i < MAX_ADAPTERS; i++)
		list[i] = &info[i];
	dat_registry_list_providers(0, &counted, NULL);
	if (dat_registry_list_providers(MAX_ADAPTERS, &count, list) || count != counted)
		errx(1, "cannot list the adapters");
	for (int i = 0; i < count; i++)
		if (!only_if_opens || opens(info[i].ia_name, DAT_FALSE, &attr))
			printf("%s;", info[i].ia_name);
}

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		const DAT_BOOLEAN safe = strcmp(argv[i], "safe") ? DAT_FALSE : DAT_TRUE;
		DAT_IA_ATTR attr;

		if (!strcmp(argv[i], "list") || !strcmp(argv[i], "sweep")) {
			print_listing(!strcmp(argv[i], "sweep"));
		} else if (i + 1 < argc && (safe || !strcmp(argv[i], "open"))) {
			printf("%s;", opens(argv[++i], safe, &attr) ? attr.vendor_name : "fails");
		} else if (i + 2 < argc && !strcmp(argv[i], "move")) {
			if (rename(argv[i + 1], argv[i + 2]))
				err(1, "%s", argv[i + 1]);
			i += 2;
		} else {
			errx(2, "bad step: %s", argv[i]);
		}
	}
	return 0;
}
