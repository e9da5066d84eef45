// SPDX-License-Identifier: BSD-2-Clause
/* Starts a provider for an entry's first user, stops it after the last, and takes its table. */
#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

#include "conf.h"
#include "internal.h"

/*
 * The entry whose init or fini is running, under the lock. Providers expect one at a time.
 * An open waits its turn. A close never does, since a fini may be waiting for the closing
 * thread: it leaves its entry to whoever has the turn.
 */
static struct dat_entry *changing;

static void begin_change(struct dat_entry *entry, enum dat_entry_state state)
{
	entry->state = state;
	changing = entry;
}

static void end_change(struct dat_entry *entry, enum dat_entry_state state)
{
	entry->state = state;
	if (state == DAT_ENTRY_IDLE) {
		entry->table = NULL;
		entry->proven = false;
	}
	changing = NULL;
	dat_announce_change();
}

void dat_provider_after_fork(void)
{
	/* The threads that were starting, stopping or trying an entry are not in this process. */
	if (changing)
		end_change(changing, DAT_ENTRY_IDLE);
	for (struct dat_entry *entry = dat_entries_first(); entry; entry = entry->next)
		if (entry->state == DAT_ENTRY_READY && !entry->proven)
			entry->users = 0;
}

static struct dat_entry *find_unused(void)
{
	struct dat_entry *entry = dat_entries_first();

	while (entry && (entry->state != DAT_ENTRY_READY || entry->users || !entry->library))
		entry = entry->next;
	return entry;
}

/* Called with the lock, which it drops for each provider that it stops. */
static void stop_unused(void)
{
	struct dat_entry *entry;

	while (!changing && (entry = find_unused())) {
		const struct dat_library library = entry->loaded;

		begin_change(entry, DAT_ENTRY_STOPPING);
		dat_unlock(PTHREAD_CANCEL_DISABLE);
		dat_log(DAT_LOG_LIBRARIES, "libdat2: stopping %s", entry->info.ia_name);
		library.fini(&entry->info);
		dat_lock();
		end_change(entry, DAT_ENTRY_IDLE);
		dat_unlock(PTHREAD_CANCEL_DISABLE);
		dlclose(library.handle);
		dat_lock();
	}
}

void dat_provider_put(struct dat_entry *entry)
{
	const int cancel = dat_lock();

	if (!--entry->users)
		stop_unused();
	dat_unlock(cancel);
}

/* Called with the lock, which it drops meanwhile. The entry takes over the library. */
static void start(struct dat_entry *entry, struct dat_library *library)
{
	begin_change(entry, DAT_ENTRY_STARTING);
	entry->loaded = *library;
	library->handle = NULL;
	dat_unlock(PTHREAD_CANCEL_DISABLE);
	library->init(&entry->info, entry->ia_params);
	dat_lock();
	end_change(entry, DAT_ENTRY_READY);
}

/* A provider is asked to open by name alone, so entries that share one must take turns. */
static struct dat_entry *find_running(const DAT_PROVIDER_INFO *request)
{
	struct dat_entry *entry = dat_entries_first();

	while (entry && (entry->state == DAT_ENTRY_IDLE || dat_entry_mismatch(entry, request)))
		entry = entry->next;
	return entry;
}

/* Called with the lock. Returns a ready entry, or null. */
static struct dat_entry *make_ready(struct dat_entry *entry, const DAT_PROVIDER_INFO *request,
				    struct dat_library *library)
{
	for (;;) {
		struct dat_entry *running = find_running(request);

		if (running && running->state == DAT_ENTRY_READY &&
		    (running == entry || running->proven))
			return running;
		if (!entry->library)
			return NULL;

		if (!changing && find_unused()) {
			stop_unused();
		} else if (running || changing) {
			dat_wait_for_change();
		} else if (library->handle) {
			start(entry, library);
			return entry;
		} else {
			bool loaded;

			/* Outside our turn: a constructor elsewhere may hold the loader's lock. */
			dat_unlock(PTHREAD_CANCEL_DISABLE);
			loaded = dat_library_open(entry, library);
			dat_lock();
			if (!loaded)
				return NULL;
		}
	}
}

struct dat_entry *dat_provider_get(struct dat_entry *entry, const DAT_PROVIDER_INFO *request)
{
	struct dat_library library = { 0 };
	const int cancel = dat_lock();

	entry = make_ready(entry, request, &library);
	if (entry && entry->table) {
		entry->users++;
	} else if (entry) {
		dat_log(DAT_LOG_ERROR, "%s: %s did not register %s", entry->origin, entry->library,
			entry->info.ia_name);
		entry = NULL;
	}
	stop_unused();
	dat_unlock(cancel);
	if (library.handle)
		dlclose(library.handle);
	return entry;
}

/* A provider that the program registers itself needs no line in dat.conf. */
static DAT_RETURN add_direct(const DAT_PROVIDER *table, const DAT_PROVIDER_INFO *info)
{
	const struct dat_conf_entry conf = { .info = *info, .is_default = true };
	struct dat_entry *entry = NULL;

	for (struct dat_entry *e = dat_entries_first(); e; e = e->next) {
		if (!dat_info_equal(&e->info, info))
			continue;
		if (e->table)
			return DAT_FAIL(PROVIDER_ALREADY_REGISTERED, NO_SUBTYPE);
		if (!e->library)
			entry = e;
	}
	if (!entry)
		entry = dat_entries_add(&conf, "dat_registry_add_provider");
	if (!entry)
		return DAT_FAIL(INSUFFICIENT_RESOURCES, RESOURCE_MEMORY);
	entry->table = table;
	entry->state = DAT_ENTRY_READY;
	entry->proven = true;
	return DAT_SUCCESS;
}

static DAT_RETURN check_registration(const char *action, const DAT_PROVIDER *provider,
				     const DAT_PROVIDER_INFO *info)
{
	if (!provider)
		return DAT_FAIL(INVALID_PARAMETER, INVALID_ARG1);
	if (!info || !memchr(info->ia_name, '\0', sizeof(info->ia_name)))
		return DAT_FAIL(INVALID_PARAMETER, INVALID_ARG2);
	dat_log(DAT_LOG_PROVIDER_CALLS, "libdat2: a provider %s %s", action, info->ia_name);
	return DAT_SUCCESS;
}

static DAT_RETURN add(enum dat_api api, const DAT_PROVIDER *provider, const DAT_PROVIDER_INFO *info)
{
	DAT_RETURN ret = check_registration("adds", provider, info);
	int cancel;

	if (ret)
		return ret;
	cancel = dat_lock();
	if (changing && changing->state == DAT_ENTRY_STARTING && !changing->table &&
	    dat_info_equal(&changing->info, info))
		changing->table = provider;
	else if (api == DAT_API_1_2 && info->dapl_version_major < DAT_VERSION_MAJOR)
		ret = DAT_FAIL(MODEL_NOT_SUPPORTED, NO_SUBTYPE); /* its slots take 1.2's layouts */
	else
		ret = add_direct(provider, info);
	dat_unlock(cancel);
	return ret;
}

DAT_RETURN dat_registry_add_provider(const DAT_PROVIDER *provider, const DAT_PROVIDER_INFO *info)
{
	return add(DAT_API_2_0, provider, info);
}

/* A 2.0 provider that is not linked to libdat2 comes here too, if libdat.so.1 was loaded first. */
DAT_RETURN dat_add_provider_v1(const DAT_PROVIDER *provider, const DAT_PROVIDER_INFO *info)
{
	return add(DAT_API_1_2, provider, info);
}

DAT_RETURN dat_registry_remove_provider(const DAT_PROVIDER *provider, const DAT_PROVIDER_INFO *info)
{
	DAT_RETURN ret = check_registration("removes", provider, info);
	struct dat_entry *entry;
	int cancel;

	if (ret)
		return ret;
	cancel = dat_lock();
	entry = dat_entries_first();
	while (entry && (entry->table != provider || !dat_info_equal(&entry->info, info)))
		entry = entry->next;
	if (!entry) {
		ret = DAT_FAIL(PROVIDER_NOT_FOUND, NAME_NOT_REGISTERED);
	} else if (entry->users) {
		ret = DAT_FAIL(PROVIDER_IN_USE, NO_SUBTYPE);
	} else {
		entry->table = NULL;
		if (!entry->library)
			entry->state = DAT_ENTRY_IDLE;
	}
	dat_unlock(cancel);
	return ret;
}
