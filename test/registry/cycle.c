// SPDX-License-Identifier: BSD-2-Clause
/*
 * Loads the libdat2 that it is given with RTLD_LOCAL, opens and closes an IA, and unloads it,
 * many times over. Fails if the heap grows.
 */
#include <dlfcn.h>
#include <err.h>
#include <malloc.h>

#include "tiny.h"

enum {
	WARM_UP = 20, /* cycles in which malloc and the loader fill their caches */
	CYCLES = 100,
};

static int running;

void tiny_hook(enum tiny_moment moment, const char *name)
{
	(void)name;
	running += (moment == TINY_INIT) - (moment == TINY_FINI);
}

static void cycle(const char *path)
{
	void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
	DAT_EVD_HANDLE evd = DAT_HANDLE_NULL;
	DAT_IA_OPENV_FUNC open_ia;
	DAT_IA_CLOSE_FUNC close_ia;
	DAT_IA_HANDLE ia;

	if (!library)
		errx(1, "%s", dlerror());
	open_ia = (DAT_IA_OPENV_FUNC)dlsym(library, "dat_ia_openv");
	close_ia = (DAT_IA_CLOSE_FUNC)dlsym(library, "dat_ia_close");
	if (open_ia("one", 8, &evd, &ia, 2, 0, DAT_FALSE) || close_ia(ia, DAT_CLOSE_ABRUPT_FLAG))
		errx(1, "cannot open and close the IA");
	dlclose(library);
	if (running || dlopen(path, RTLD_NOW | RTLD_NOLOAD))
		errx(1, "still loaded");
}

int main(int argc, char **argv)
{
	size_t before = 0, after;

	if (argc != 2)
		errx(2, "usage: cycle LIBDAT2");
	for (int i = 0; i < WARM_UP + CYCLES; i++) {
		if (i == WARM_UP)
			before = mallinfo2().uordblks;
		cycle(argv[1]);
	}
	after = mallinfo2().uordblks;
	/* A leak costs at least one of malloc's 16-byte chunks in each cycle. */
	if (after >= before + CYCLES * 16)
		errx(1, "the heap grew from %zu to %zu bytes", before, after);
	return 0;
}
