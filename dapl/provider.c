// SPDX-License-Identifier: BSD-2-Clause
/* The library's exports: the registry loads and unloads us once for each dat.conf entry. */
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "dapl/api.h"
#include "dapl/ia.h"

#define EXPORT __attribute__((visibility("default")))

EXPORT void dat_provider_init(const DAT_PROVIDER_INFO *info, const char *params);
EXPORT void dat_provider_fini(const DAT_PROVIDER_INFO *info);

/* In place of dat_provider_init(), for lines that name libdaploscm and libdaploucm. */
EXPORT void dapl_scm_provider_init(const DAT_PROVIDER_INFO *info, const char *params)
	__attribute__((alias("dat_provider_init")));
EXPORT void dapl_ucm_provider_init(const DAT_PROVIDER_INFO *info, const char *params)
	__attribute__((alias("dat_provider_init")));

/* Registries look this name up, but call through the table. */
EXPORT DAT_RETURN dapl_extensions(DAT_HANDLE handle, DAT_EXTENDED_OP op, va_list args);

#define FILL_SLOT(name) .name##_func = dapl_##name,
static const DAT_PROVIDER entry_points = { DAPL_ENTRY_POINTS(FILL_SLOT) };

static struct dapl_provider *providers; /* guarded by the control lock */

const struct dapl_provider *dapl_provider_find(const char *name)
{
	for (const struct dapl_provider *provider = providers; provider; provider = provider->next)
		if (provider->registered && !strcmp(provider->info.ia_name, name))
			return provider;
	return NULL;
}

static struct dapl_provider *provider_claim(const DAT_PROVIDER_INFO *info, const char *params)
{
	DAPL_CONTROL();
	struct dapl_provider *provider = providers;

	/* A record keeps its name: registries read it after the close that frees the record. */
	while (provider &&
	       (provider->registered || strcmp(provider->info.ia_name, info->ia_name) != 0))
		provider = provider->next;
	if (!provider) {
		provider = mmap(NULL, sizeof(*provider), PROT_READ | PROT_WRITE,
				MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		if (provider == MAP_FAILED) {
			dapl_no_memory("register an adapter");
			return NULL;
		}
		provider->table = entry_points;
		provider->table.device_name = provider->info.ia_name;
		provider->info = *info;
		provider->next = providers;
		providers = provider;
	}
	provider->info.dapl_version_major = info->dapl_version_major;
	provider->info.dapl_version_minor = info->dapl_version_minor;
	provider->info.is_thread_safe = info->is_thread_safe;
	snprintf(provider->params, sizeof(provider->params), "%s", params ? params : "");
	provider->registered = true;
	return provider;
}

static const struct dapl_provider *provider_unclaim(const DAT_PROVIDER_INFO *info)
{
	DAPL_CONTROL();

	for (struct dapl_provider *provider = providers; provider; provider = provider->next) {
		if (provider->registered && !strcmp(provider->info.ia_name, info->ia_name) &&
		    provider->info.dapl_version_minor == info->dapl_version_minor &&
		    provider->info.is_thread_safe == info->is_thread_safe) {
			provider->registered = false;
			return provider;
		}
	}
	return NULL;
}

/* Bad parameters are reported by the open: a registry never retries an init that did not register.
 */
void dat_provider_init(const DAT_PROVIDER_INFO *info, const char *params)
{
	const struct dapl_provider *provider = provider_claim(info, params);

	if (provider && dat_registry_add_provider(&provider->table, info) != DAT_SUCCESS)
		provider_unclaim(info);
}

void dat_provider_fini(const DAT_PROVIDER_INFO *info)
{
	const struct dapl_provider *provider = provider_unclaim(info);

	if (provider)
		dat_registry_remove_provider(&provider->table, info);
}

DAT_RETURN dapl_extensions(DAT_HANDLE handle, DAT_EXTENDED_OP op, va_list args)
{
	return dapl_handle_extendedop(handle, op, args);
}

static void after_fork_in_child(void)
{
	dapl_ia_inherit_all();
	dapl_loop_abandon();
}

__attribute__((constructor)) static void prepare_for_fork(void)
{
	pthread_atfork(dapl_control_lock, dapl_control_unlock, after_fork_in_child);
}
