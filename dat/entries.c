// SPDX-License-Identifier: BSD-2-Clause
/* The list of adapters that can be opened, filled from dat.conf on first use. */
#include <assert.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "conf.h"
#include "internal.h"

/* A file that is not a dat.conf at all should not bury the program's own output. */
#define MAX_COMPLAINTS 20

/* All under the lock. Entries are only ever appended: an earlier one is tried first. */
static struct dat_entry *head, **tail = &head;
static void *listed; /* a search tree of the leaders, by their info */
static unsigned int holds;
static bool filled, filled_compat, is_private;
static char *conf_path;

struct reading {
	const char *path;
	bool is_compat;
	unsigned int complaints;
};

static_assert(!offsetof(struct dat_entry, info), "an entry is its own key");

static int compare_info(const void *left, const void *right)
{
	const DAT_PROVIDER_INFO *a = left, *b = right;

	if (a->dapl_version_major != b->dapl_version_major)
		return a->dapl_version_major < b->dapl_version_major ? -1 : 1;
	if (a->dapl_version_minor != b->dapl_version_minor)
		return a->dapl_version_minor < b->dapl_version_minor ? -1 : 1;
	if (!a->is_thread_safe != !b->is_thread_safe)
		return a->is_thread_safe ? 1 : -1;
	return strncmp(a->ia_name, b->ia_name, sizeof(a->ia_name));
}

bool dat_info_equal(const DAT_PROVIDER_INFO *a, const DAT_PROVIDER_INFO *b)
{
	return !compare_info(a, b);
}

DAT_RETURN_SUBTYPE dat_entry_mismatch(const struct dat_entry *entry,
				      const DAT_PROVIDER_INFO *request)
{
	if (!entry->is_default || (!entry->library && !entry->table) ||
	    strcmp(entry->info.ia_name, request->ia_name))
		return DAT_NAME_NOT_REGISTERED;
	if (entry->info.dapl_version_major != request->dapl_version_major)
		return DAT_MAJOR_NOT_FOUND;
	if (entry->info.dapl_version_minor != request->dapl_version_minor)
		return DAT_MINOR_NOT_FOUND;
	if (request->is_thread_safe && !entry->info.is_thread_safe)
		return DAT_THREAD_SAFETY_NOT_FOUND;
	return DAT_NO_SUBTYPE;
}

bool dat_entry_is_line(const struct dat_entry *entry, enum dat_api api)
{
	return entry->library && !entry->built_in && dat_api_of(&entry->info) == api;
}

static void free_entry(struct dat_entry *entry)
{
	free(entry->ia_params);
	free(entry->library);
	free(entry->origin);
	free(entry);
}

static bool copy_strings(struct dat_entry *entry, const struct dat_conf_entry *conf,
			 const char *source)
{
	char *origin;

	if (!conf->line)
		origin = strdup(source);
	else if (asprintf(&origin, "%s:%u", source, conf->line) < 0)
		return false;
	entry->origin = origin;
	if (!origin || !conf->library)
		return origin;
	entry->library = strdup(conf->library);
	entry->ia_params = strdup(conf->ia_params);
	return entry->library && entry->ia_params;
}

struct dat_entry *dat_entries_add(const struct dat_conf_entry *conf, const char *source)
{
	struct dat_entry *entry = calloc(1, sizeof(*entry));

	if (!entry)
		return NULL;
	entry->info = conf->info;
	entry->is_default = conf->is_default;
	if (!copy_strings(entry, conf, source))
		goto discard;
	if (entry->is_default) {
		struct dat_entry *const *first = tsearch(entry, &listed, compare_info);

		if (!first)
			goto discard;
		entry->leader = *first;
	}
	*tail = entry;
	tail = &entry->next;
	return entry;

discard:
	free_entry(entry);
	return NULL;
}

static void on_error(void *context, unsigned int line, const char *cause)
{
	struct reading *r = context;

	if (!line)
		dat_log(DAT_LOG_ERROR, "%s: cannot be read as a dat.conf: %s", r->path, cause);
	else if (++r->complaints <= MAX_COMPLAINTS)
		dat_log(DAT_LOG_ERROR, "%s:%u: %s", r->path, line, cause);
}

static void on_entry(void *context, const struct dat_conf_entry *conf)
{
	const struct reading *r = context;
	struct dat_entry *entry;

	if (r->is_compat && dat_api_of(&conf->info) != DAT_API_1_2)
		return;
	dat_log(DAT_LOG_CONF, "%s:%u: %s is %s with \"%s\"", r->path, conf->line,
		conf->info.ia_name, conf->library, conf->ia_params);
	entry = dat_entries_add(conf, r->path);
	if (entry)
		entry->from_compat = r->is_compat;
	else
		on_error(context, conf->line, "out of memory");
}

static void read_file(const char *path, bool is_compat)
{
	struct reading r = { path, is_compat, 0 };
	const struct dat_conf_sink sink = { on_entry, on_error, &r };

	dat_log(DAT_LOG_GENERAL, "libdat2: reading %s", path);
	dat_conf_read(path, &sink);
	if (r.complaints > MAX_COMPLAINTS)
		dat_log(DAT_LOG_ERROR, "%s: %u more malformed lines", path,
			r.complaints - MAX_COMPLAINTS);
}

static void read_conf(void)
{
	const char *path = dat_conf_path();

	if (!path) {
		dat_log(DAT_LOG_GENERAL, "libdat2: there is no dat.conf");
		return;
	}
	conf_path = strdup(path);
	if (!conf_path) {
		dat_log(DAT_LOG_ERROR, "%s: out of memory", path);
		return;
	}
	read_file(path, false);
}

void dat_entries_hold(enum dat_api api)
{
	const int cancel = dat_lock();

	if (!filled) {
		is_private = dat_conf_is_private();
		read_conf();
	}
	filled = true;
	if (api == DAT_API_1_2 && !filled_compat) {
		const char *path = dat_conf_compat_path();

		if (path)
			read_file(path, true);
		filled_compat = true;
	}
	holds++;
	dat_unlock(cancel);
}

void dat_entries_release(void)
{
	const int cancel = dat_lock();

	holds--;
	dat_unlock(cancel);
}

struct dat_entry *dat_entries_first(void)
{
	return head;
}

const char *dat_entries_source(void)
{
	return conf_path ? conf_path : SYSCONFDIR "/dat.conf (absent)";
}

bool dat_entries_are_private(void)
{
	return is_private;
}

static bool in_use(void)
{
	for (const struct dat_entry *entry = head; entry; entry = entry->next)
		if (entry->users || (entry->library && entry->state != DAT_ENTRY_IDLE))
			return true;
	return holds;
}

static void keep_key(void *key)
{
	(void)key;
}

/* Other threads may run on through exit: what they use stays, and a later call starts afresh. */
__attribute__((destructor)) static void free_entries(void)
{
	const int cancel = dat_lock();

	if (!in_use()) {
		tdestroy(listed, keep_key);
		listed = NULL;
		while (head) {
			struct dat_entry *entry = head;

			head = entry->next;
			free_entry(entry);
		}
		tail = &head;
		free(conf_path);
		conf_path = NULL;
		filled = false;
		filled_compat = false;
	}
	dat_unlock(cancel);
}
