/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A tiny provider for testing the registry. Its ia_params choose how it behaves: "absent" and
 * "broken" fail to open, "mute" never registers, and "twin" is related to every other IA.
 * dat_ia_query() gives them back as the vendor name.
 */
#ifndef TEST_REGISTRY_TINY_H
#define TEST_REGISTRY_TINY_H

#include "dat/api.h"

enum tiny_moment {
	TINY_INIT,
	TINY_OPEN,
	TINY_CLOSE,
	TINY_FINI,
	TINY_MOMENTS,
};

/* Stores the sum of two ints through a third argument. */
#define TINY_ADD_OP 77

/* The program that loads the provider defines this. */
void tiny_hook(enum tiny_moment moment, const char *name);

void dat_provider_init(const DAT_PROVIDER_INFO *info, const char *params);
void dapl_scm_provider_init(const DAT_PROVIDER_INFO *info, const char *params);
void dapl_ucm_provider_init(const DAT_PROVIDER_INFO *info, const char *params);
void dat_provider_fini(const DAT_PROVIDER_INFO *info);

#endif
