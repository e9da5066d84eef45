// SPDX-License-Identifier: BSD-2-Clause
/* A preloaded library: a program's disconnects wait for the end of its standard input. */
#include <dlfcn.h>
#include <stdio.h>

#include <dat2/udat.h>

DAT_RETURN dat_ep_disconnect(DAT_EP_HANDLE ep, DAT_CLOSE_FLAGS flags)
{
	__typeof__(dat_ep_disconnect) *const next = dlsym(RTLD_NEXT, "dat_ep_disconnect");

	while (getchar() != EOF)
		;
	return next(ep, flags);
}
