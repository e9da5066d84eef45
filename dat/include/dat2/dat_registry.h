/* SPDX-License-Identifier: BSD-2-Clause */
/* How a provider library and the registry find each other. */
#ifndef _DAT_REGISTRY_H_
#define _DAT_REGISTRY_H_

#include <dat2/udat_redirection.h>

#ifdef __cplusplus
extern "C" {
#endif

/*
 * A provider exports these two. Init runs before the first open of a dat.conf entry, and must
 * add a table under the info that it was given. Fini runs after the last close, and removes it.
 */
typedef void (*DAT_PROVIDER_INIT_FUNC)(const DAT_PROVIDER_INFO *info, const char *ia_params);
typedef void (*DAT_PROVIDER_FINI_FUNC)(const DAT_PROVIDER_INFO *info);
#define DAT_PROVIDER_INIT_FUNC_NAME dat_provider_init
#define DAT_PROVIDER_INIT_FUNC_STR "dat_provider_init"
#define DAT_PROVIDER_FINI_FUNC_NAME dat_provider_fini
#define DAT_PROVIDER_FINI_FUNC_STR "dat_provider_fini"

DAT_RETURN dat_registry_add_provider(const DAT_PROVIDER *provider, const DAT_PROVIDER_INFO *info);
DAT_RETURN dat_registry_remove_provider(const DAT_PROVIDER *provider,
					const DAT_PROVIDER_INFO *info);

typedef enum dat_ha_relationship {
	DAT_HA_FALSE,
	DAT_HA_TRUE,
	DAT_HA_UNKNOWN,
	DAT_HA_CONFLICTING,
	DAT_HA_EXTENSION_BASE,
} DAT_HA_RELATIONSHIP;

/* Asks the providers of two IA names whether they are redundant paths of one another. */
DAT_RETURN dat_registry_providers_related(DAT_NAME_PTR name1, DAT_NAME_PTR name2,
					  DAT_HA_RELATIONSHIP *relationship);

#ifdef __cplusplus
}
#endif

#endif
