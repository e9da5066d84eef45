// SPDX-License-Identifier: BSD-2-Clause
/* Reads the counters of a runtime's IAs, through the libdat2 that the runtime itself loaded. */
#include <dlfcn.h>

#include <dat2/udat.h>
#include <dat2/dat_ib_extensions.h>

#include "connections.h"

long dat_connections_made(void)
{
	void *library = dlopen("libdat2.so.2", RTLD_NOW | RTLD_NOLOAD);
	__typeof__(dat_extension_op) *extension_op;
	long made = 0;

	if (!library)
		return 0;
	extension_op = (__typeof__(extension_op))dlsym(library, "dat_extension_op");
	/* IA handles count up from 1, and one that is not open is refused. */
	for (unsigned long number = 1; extension_op && number < 1024; number++) {
		DAT_UINT64 counts[DCNT_IA_ALL_COUNTERS];

		if (!extension_op(DAT_UL_TO_IA_HANDLE(number), DAT_IB_QUERY_COUNTERS_OP,
				  DCNT_IA_ALL_COUNTERS, counts, 0))
			made += (long)(counts[DCNT_IA_CM_ACTIVE_EST] +
				       counts[DCNT_IA_CM_PASSIVE_EST]);
	}
	dlclose(library);
	return made;
}
