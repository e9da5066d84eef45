// SPDX-License-Identifier: BSD-2-Clause
/* Finds and loads a provider's shared library. */
#include <dlfcn.h>
#include <libgen.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "internal.h"
#include "ports.h"

static const char *own_name;
static char own_dir[PATH_MAX]; /* absolute, or empty */
static atomic_bool quiet_about_retired;

/* The loader's name for this library may be relative, and the program may change directory. */
__attribute__((constructor)) static void find_self(void)
{
	char name[PATH_MAX];
	Dl_info self;

	if (!dladdr(own_dir, &self))
		return;
	own_name = self.dli_fname;
	if (snprintf(name, sizeof(name), "%s", own_name) >= PATH_MAX || !strchr(name, '/') ||
	    !realpath(dirname(name), own_dir))
		*own_dir = '\0';
}

static bool found_in(const char *dir, size_t length, const char *name, char path[PATH_MAX])
{
	return length < PATH_MAX &&
	       snprintf(path, PATH_MAX, "%.*s/%s", (int)length, dir, name) < PATH_MAX &&
	       !access(path, F_OK);
}

static bool on_library_path(const char *name)
{
	const char *dir = secure_getenv("LD_LIBRARY_PATH");
	char path[PATH_MAX];

	while (dir && *dir) {
		const size_t length = strcspn(dir, ":;");

		if (length && found_in(dir, length, name, path))
			return true;
		dir += length + (dir[length] != '\0');
	}
	return false;
}

/* Some providers do not link libdat2: they look for it in the global scope. */
static void become_global(void)
{
	void *global = own_name ? dlopen(own_name, RTLD_NOW | RTLD_NOLOAD | RTLD_GLOBAL) : NULL;

	if (global)
		dlclose(global);
}

/*
 * A bare name means LD_LIBRARY_PATH, then the directory of this library, then the system's.
 * A built-in entry, or a line for a provider that ours replaces, means the provider that came with
 * this library, so there its directory is first.
 */
static void *load(const struct dat_entry *entry)
{
	const bool ours =
		entry->built_in || dat_library_kind(entry->library) == DAT_LIBRARY_REPLACED;
	const char *name = ours ? DAT_PROVIDER_LIBRARY : entry->library;
	char path[PATH_MAX];

	become_global();
	if (*own_dir && !strchr(name, '/') && (ours || !on_library_path(name)) &&
	    found_in(own_dir, strlen(own_dir), name, path))
		name = path;
	dat_log(DAT_LOG_LIBRARIES, "libdat2: loading %s", name);
	return dlopen(name, RTLD_NOW | RTLD_LOCAL);
}

void dat_library_expect_sweep(void)
{
	quiet_about_retired = true;
}

/* The stock dat.conf names the retired library 19 times: only a program that chose it is told. */
static enum dat_log_type weight_of_loss(const struct dat_entry *entry)
{
	if (dat_library_kind(entry->library) == DAT_LIBRARY_RETIRED &&
	    atomic_exchange(&quiet_about_retired, true))
		return DAT_LOG_LIBRARIES;
	return DAT_LOG_ERROR;
}

/* dapl 2.1's providers do not join their threads, which crash if their code is unmapped. */
static void keep_if_threaded(void *handle)
{
	static const char *const versions[] = { "DAPL_CMA_2.0", "DAPL_SCM_2.0", "DAPL_OCM_2.0" };
	const void *init = NULL;
	Dl_info where;
	void *kept;

	for (size_t i = 0; !init && i < sizeof(versions) / sizeof(versions[0]); i++)
		init = dlvsym(handle, DAT_PROVIDER_INIT_FUNC_STR, versions[i]);
	if (!init || !dladdr(init, &where))
		return;
	kept = dlopen(where.dli_fname, RTLD_NOW | RTLD_NOLOAD | RTLD_NODELETE);
	if (kept)
		dlclose(kept);
}

bool dat_library_open(const struct dat_entry *entry, struct dat_library *library)
{
	static const char *const inits[] = {
		[DAT_MANAGER_CMA] = DAT_PROVIDER_INIT_FUNC_STR,
		[DAT_MANAGER_SCM] = "dapl_scm_provider_init",
		[DAT_MANAGER_UCM] = "dapl_ucm_provider_init",
	};
	const char *init = inits[dat_library_manager(entry->library)];
	void *handle = load(entry);

	if (!handle) {
		dat_log(weight_of_loss(entry), "%s: cannot load the provider of %s: %s",
			entry->origin, entry->info.ia_name, dlerror());
		return false;
	}
	library->init = (DAT_PROVIDER_INIT_FUNC)dlsym(handle, init);
	/* A lookup that succeeds clears dlerror(). */
	if (library->init)
		library->fini = (DAT_PROVIDER_FINI_FUNC)dlsym(handle, DAT_PROVIDER_FINI_FUNC_STR);
	if (!library->init || !library->fini) {
		dat_log(DAT_LOG_ERROR, "%s: %s is not a DAT provider: %s", entry->origin,
			entry->library, dlerror());
		dlclose(handle);
		return false;
	}
	keep_if_threaded(handle);
	library->handle = handle;
	return true;
}
