/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * How libdat.so.1 calls libdat2. It cannot do so by name, since it defines the same names itself.
 * This may change with any release.
 */
#ifndef DAT_CALLS_H
#define DAT_CALLS_H

#include "api.h"

/* As the va_type of a bind, which then takes the LMR from its triplet's context. */
#define DAT_VA_TYPE_FIND_LMR ((DAT_VA_TYPE)0x100)

struct dat_calls {
	/* The public functions, in the slots that DAT 1.2 has. The open is not among them. */
	DAT_PROVIDER table;
	/* The registry, as a DAT 1.2 program sees it. */
	DAT_IA_OPENV_FUNC ia_openv;
	__typeof__(dat_registry_list_providers) *list_providers;
	__typeof__(dat_registry_add_provider) *add_provider;
	__typeof__(dat_registry_remove_provider) *remove_provider;
	__typeof__(dat_strerror) *error_names;
	DAT_RETURN (*get_ia_handle)(DAT_IA_HANDLE in, DAT_IA_HANDLE *out);
};

extern __attribute__((visibility("default"))) const struct dat_calls datp_calls;

#endif
