// SPDX-License-Identifier: BSD-2-Clause
/* Finds and loads a provider's shared library. */
#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "internal.h"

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

/* A bare name means LD_LIBRARY_PATH, then the directory of this library, then the system's. */
static void *load(const char *name)
{
	static const char anchor;
	char path[PATH_MAX];
	Dl_info self;

	if (dladdr(&anchor, &self)) {
		const char *file = self.dli_fname;
		/* Some providers do not link libdat2: they look for it in the global scope. */
		void *global = dlopen(file, RTLD_NOW | RTLD_NOLOAD | RTLD_GLOBAL);

		if (global)
			dlclose(global);
		if (file[0] == '/' && !strchr(name, '/') && !on_library_path(name) &&
		    found_in(file, strrchr(file, '/') - file, name, path))
			name = path;
	}
	dat_log(DAT_LOG_LIBRARIES, "libdat2: loading %s", name);
	return dlopen(name, RTLD_NOW | RTLD_LOCAL);
}

bool dat_library_open(const struct dat_entry *entry, struct dat_library *library)
{
	void *handle = load(entry->library);

	if (!handle) {
		dat_log(DAT_LOG_ERROR, "%s: cannot load the provider of %s: %s", entry->origin,
			entry->info.ia_name, dlerror());
		return false;
	}
	library->init = (DAT_PROVIDER_INIT_FUNC)dlsym(handle, DAT_PROVIDER_INIT_FUNC_STR);
	library->fini = (DAT_PROVIDER_FINI_FUNC)dlsym(handle, DAT_PROVIDER_FINI_FUNC_STR);
	if (!library->init || !library->fini) {
		dat_log(DAT_LOG_ERROR, "%s: %s is not a DAT provider: %s", entry->origin,
			entry->library, dlerror());
		dlclose(handle);
		return false;
	}
	library->handle = handle;
	return true;
}
