// SPDX-License-Identifier: BSD-2-Clause
/*
 * libdaploscm and libdaploucm, for dapl 2.1's registry and for whoever names their files. Each
 * passes its three calls to libdaplofa. PROVIDER_INIT is the init for its connection manager.
 */
#include <dlfcn.h>

#include "dat/api.h"

void PROVIDER_INIT(const DAT_PROVIDER_INFO *info, const char *params);

void dat_provider_init(const DAT_PROVIDER_INFO *info, const char *params);
void dat_provider_fini(const DAT_PROVIDER_INFO *info);
DAT_RETURN dapl_extensions(DAT_HANDLE handle, DAT_EXTENDED_OP op, va_list args);

/* libdaplofa's function of the same name. */
#define NEXT(name) ((__typeof__(&(name)))dlvsym(RTLD_NEXT, #name, "DAPL_CMA_2.0"))

void dat_provider_init(const DAT_PROVIDER_INFO *info, const char *params)
{
	PROVIDER_INIT(info, params);
}

void dat_provider_fini(const DAT_PROVIDER_INFO *info)
{
	NEXT(dat_provider_fini)(info);
}

DAT_RETURN dapl_extensions(DAT_HANDLE handle, DAT_EXTENDED_OP op, va_list args)
{
	return NEXT(dapl_extensions)(handle, op, args);
}
