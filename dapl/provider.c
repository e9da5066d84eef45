// SPDX-License-Identifier: BSD-2-Clause
/* The library's exports: the registry loads and unloads us once for each dat.conf entry. */
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "dapl/api.h"
#include "dapl/ia.h"
#include "dapl/loop.h"

#define EXPORT __attribute__((visibility("default")))

EXPORT void dat_provider_init(const DAT_PROVIDER_INFO *info, const char *params);
EXPORT void dat_provider_fini(const DAT_PROVIDER_INFO *info);

/* In place of dat_provider_init(), for lines that name libdaploscm and libdaploucm. */
EXPORT void dapl_scm_provider_init(const DAT_PROVIDER_INFO *info, const char *params);
EXPORT void dapl_ucm_provider_init(const DAT_PROVIDER_INFO *info, const char *params);

/* Registries look this name up, but call through the table. */
EXPORT DAT_RETURN dapl_extensions(DAT_HANDLE handle, DAT_EXTENDED_OP op, va_list args);

#define FILL_SLOT(name) .name##_func = dapl_##name,
static const DAT_PROVIDER entry_points = { DAPL_ENTRY_POINTS(FILL_SLOT) };

static struct dapl_provider *providers; /* guarded by dapl_process_lock */

/* A record keeps its name: registries read it after the close that frees the record. */
static struct dapl_provider *find(struct dapl_provider *from, const char *name, bool registered)
{
	while (from && (from->registered != registered || strcmp(from->info.ia_name, name)))
		from = from->next;
	return from;
}

/* One name may be registered for both versions of DAT. Our libdat2 passes the record's own copy. */
const struct dapl_provider *dapl_provider_find(const char *name)
{
	const struct dapl_provider *provider;

	dapl_lock(&dapl_process_lock);
	provider = find(providers, name, true);
	for (const struct dapl_provider *other = provider; other;
	     other = find(other->next, name, true))
		if (other->info.ia_name == name)
			provider = other;
	dapl_unlock(&dapl_process_lock);
	return provider;
}

static struct dapl_provider *provider_new(const DAT_PROVIDER_INFO *info)
{
	struct dapl_provider *provider = mmap(NULL, sizeof(*provider), PROT_READ | PROT_WRITE,
					      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (provider == MAP_FAILED)
		return NULL;
	provider->table = entry_points;
	provider->table.device_name = provider->info.ia_name;
	provider->info = *info;
	provider->next = providers;
	providers = provider;
	return provider;
}

static struct dapl_provider *provider_claim(enum dapl_line line, const DAT_PROVIDER_INFO *info,
					    const char *params)
{
	struct dapl_provider *provider;

	dapl_lock(&dapl_process_lock);
	provider = find(providers, info->ia_name, false);
	if (!provider)
		provider = provider_new(info);
	if (provider) {
		provider->line = line;
		provider->info.dapl_version_major = info->dapl_version_major;
		provider->info.dapl_version_minor = info->dapl_version_minor;
		provider->info.is_thread_safe = info->is_thread_safe;
		snprintf(provider->params, sizeof(provider->params), "%s", params ? params : "");
		provider->registered = true;
	}
	dapl_unlock(&dapl_process_lock);
	return provider;
}

static const struct dapl_provider *provider_unclaim(const DAT_PROVIDER_INFO *info)
{
	struct dapl_provider *provider;

	dapl_lock(&dapl_process_lock);
	provider = find(providers, info->ia_name, true);
	while (provider && (provider->info.dapl_version_minor != info->dapl_version_minor ||
			    provider->info.is_thread_safe != info->is_thread_safe))
		provider = find(provider->next, info->ia_name, true);
	if (provider)
		provider->registered = false;
	dapl_unlock(&dapl_process_lock);
	return provider;
}

/* The open reports bad parameters: a registry never retries an init that did not register. */
static void provider_init(enum dapl_line line, const DAT_PROVIDER_INFO *info, const char *params)
{
	const struct dapl_provider *provider = provider_claim(line, info, params);

	if (!provider)
		dapl_no_memory("register an adapter");
	else if (dat_registry_add_provider(&provider->table, info) != DAT_SUCCESS)
		provider_unclaim(info);
}

void dat_provider_init(const DAT_PROVIDER_INFO *info, const char *params)
{
	provider_init(DAPL_LINE_CMA, info, params);
}

void dapl_scm_provider_init(const DAT_PROVIDER_INFO *info, const char *params)
{
	provider_init(DAPL_LINE_SCM, info, params);
}

void dapl_ucm_provider_init(const DAT_PROVIDER_INFO *info, const char *params)
{
	provider_init(DAPL_LINE_UCM, info, params);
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

static void before_fork(void)
{
	dapl_controls_lock_all();
	dapl_lock(&dapl_process_lock);
	dapl_loop_lock();
}

static void after_fork_in_parent(void)
{
	dapl_loop_unlock();
	dapl_unlock(&dapl_process_lock);
	dapl_controls_unlock_all();
}

static void after_fork_in_child(void)
{
	dapl_adapters_abandon();
	dapl_loop_abandon();
	dapl_unlock_in_child(&dapl_process_lock);
	dapl_controls_abandon_all();
}

__attribute__((constructor)) static void prepare_for_fork(void)
{
	pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}
