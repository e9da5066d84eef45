// SPDX-License-Identifier: BSD-2-Clause
/* Opens an IA by name, through the first entry that can, and closes it. */
#include <pthread.h>
#include <stdarg.h>
#include <string.h>

#include "internal.h"
#include "ports.h"
#include "stamp.h"

struct open_request {
	DAT_PROVIDER_INFO info;
	enum dat_api api; /* of the library that the program called */
	enum dat_ia_kind kind;
	DAT_COUNT async_qlen;	   /* for a full open */
	DAT_EVD_HANDLE *async_evd; /* for a full open */
	va_list *query_args;	   /* for a query: those after the name */
	DAT_IA_HANDLE *out;
};

static DAT_RETURN ask_provider(const DAT_PROVIDER *table, struct open_request *request,
			       DAT_IA_HANDLE *object)
{
	char *name = request->info.ia_name;
	DAT_RETURN ret;
	va_list args;

	/* By its own copy of the name, our provider tells apart the entries of two versions. */
	if (table->device_name && !strcmp(table->device_name, name))
		name = (char *)table->device_name;
	if (request->kind == DAT_IA_FULL) {
		/* A provider that fails may leave junk here, which the next would take as input. */
		DAT_EVD_HANDLE async_evd = *request->async_evd;

		ret = table->ia_open_func(name, request->async_qlen, &async_evd, object);
		if (!ret)
			*request->async_evd = async_evd;
		return ret;
	}
	if (!table->handle_extendedop_func)
		return DAT_FAIL(NOT_IMPLEMENTED, NO_SUBTYPE);
	va_copy(args, *request->query_args);
	ret = table->handle_extendedop_func(name, DAT_OPEN_EXTENSION_BASE, args);
	va_end(args);
	if (!ret)
		*object = *request->out;
	return ret;
}

/* The next entry that serves the request, or the first. Built-in ones are looked up apart. */
static struct dat_entry *next_match(const struct dat_entry *after, const DAT_PROVIDER_INFO *info)
{
	const int cancel = dat_lock();
	struct dat_entry *entry = after ? after->next : dat_entries_first();

	while (entry && (entry->built_in || dat_entry_mismatch(entry, info)))
		entry = entry->next;
	dat_unlock(cancel);
	return entry;
}

/* No entry serves the request: says what is wrong with the one that comes nearest. */
static DAT_RETURN explain_miss(const DAT_PROVIDER_INFO *info, const struct dat_entry *built_in)
{
	DAT_RETURN_SUBTYPE why = DAT_NAME_NOT_REGISTERED;
	const struct dat_entry *nearest = NULL;
	const int cancel = dat_lock();

	for (const struct dat_entry *e = dat_entries_first(); e; e = e->next) {
		const DAT_RETURN_SUBTYPE mismatch = dat_entry_mismatch(e, info);

		if (e->built_in && e != built_in)
			continue;
		if (mismatch > why ||
		    (!nearest && !e->is_default && !strcmp(e->info.ia_name, info->ia_name))) {
			nearest = e;
			why = mismatch;
		}
	}
	dat_unlock(cancel);

	if (!nearest)
		dat_log(DAT_LOG_ERROR, "%s: no entry is named \"%s\": run datinfo for the names",
			dat_entries_source(), info->ia_name);
	else if (why == DAT_NAME_NOT_REGISTERED)
		dat_log(DAT_LOG_ERROR, "%s: %s is nondefault, and only default entries open",
			nearest->origin, info->ia_name);
	else if (why == DAT_THREAD_SAFETY_NOT_FOUND)
		dat_log(DAT_LOG_ERROR, "%s: %s is nonthreadsafe, but the program needs threadsafe",
			nearest->origin, info->ia_name);
	else
		dat_log(DAT_LOG_ERROR, "%s: %s is version u%u.%u, but the program needs u%u.%u",
			nearest->origin, info->ia_name, nearest->info.dapl_version_major,
			nearest->info.dapl_version_minor, info->dapl_version_major,
			info->dapl_version_minor);
	return DAT_CLASS_ERROR | DAT_PROVIDER_NOT_FOUND | why;
}

/* libdat.so.1 calls with the layouts of 2.0, which a provider that is really for 1.2 misreads. */
static bool can_translate(const struct dat_entry *entry)
{
	const enum dat_library_kind kind =
		entry->library ? dat_library_kind(entry->library) : DAT_LIBRARY_FOREIGN;

	if (kind == DAT_LIBRARY_OURS || kind == DAT_LIBRARY_REPLACED)
		return true;
	dat_log(DAT_LOG_ERROR,
		"%s: %s has a provider that libdat.so.1 cannot use: name libdaplcma.so.1 or libdaplscm.so.1",
		entry->origin, entry->info.ia_name);
	return false;
}

static DAT_RETURN try_entry(struct dat_entry *match, struct open_request *request,
			    struct dat_ia *ia)
{
	const bool usable = request->api == DAT_API_2_0 || can_translate(match);
	struct dat_entry *entry = usable ? dat_provider_get(match, &request->info) : NULL;
	DAT_IA_HANDLE object = NULL;
	DAT_RETURN ret;

	if (!entry)
		return DAT_FAIL(PROVIDER_NOT_FOUND, NAME_NOT_REGISTERED);
	ret = ask_provider(entry->table, request, &object);
	if (ret)
		dat_provider_put(entry);
	else
		*request->out = dat_ia_publish(ia, entry, object);
	return ret;
}

static DAT_RETURN try_entries(struct open_request *request, struct dat_ia *ia)
{
	DAT_RETURN failure = DAT_FAIL(PROVIDER_NOT_FOUND, NAME_NOT_REGISTERED), ret;
	struct dat_entry *first = next_match(NULL, &request->info), *built_in;

	for (struct dat_entry *match = first; match; match = next_match(match, &request->info)) {
		ret = try_entry(match, request, ia);
		if (!ret)
			return DAT_SUCCESS;
		/* An absent device is the least telling failure. */
		if (DAT_GET_TYPE(failure) == DAT_PROVIDER_NOT_FOUND)
			failure = ret;
	}
	if (DAT_GET_TYPE(failure) != DAT_PROVIDER_NOT_FOUND)
		return failure;

	ret = dat_builtin_find(request->info.ia_name, request->api, &built_in);
	if (ret)
		return ret;
	if (built_in && !dat_entry_mismatch(built_in, &request->info))
		return try_entry(built_in, request, ia);
	return first ? failure : explain_miss(&request->info, built_in);
}

static bool is_name(const char *name)
{
	return name && strnlen(name, DAT_NAME_MAX_LENGTH) < DAT_NAME_MAX_LENGTH;
}

static DAT_RETURN open_by_name(const char *name, struct open_request *request)
{
	DAT_RETURN ret = DAT_FAIL(INSUFFICIENT_RESOURCES, RESOURCE_MEMORY);
	struct dat_ia *ia;
	int cancel;

	memcpy(request->info.ia_name, name, strlen(name) + 1);
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel);
	dat_entries_hold(request->api);
	ia = dat_ia_reserve(request->kind);
	if (ia) {
		ret = try_entries(request, ia);
		if (ret)
			dat_ia_delete(ia);
	}
	dat_entries_release();
	dat_log(DAT_LOG_CONSUMER_CALLS, "libdat2: opening %s returns %s", name,
		dat_return_name(ret).text);
	pthread_setcancelstate(cancel, NULL);
	return ret;
}

static DAT_RETURN open_full(enum dat_api api, const char *name, DAT_COUNT async_qlen,
			    DAT_EVD_HANDLE *async_evd, DAT_IA_HANDLE *ia, DAT_UINT32 major,
			    DAT_UINT32 minor, DAT_BOOLEAN thread_safe)
{
	struct open_request request = {
		.info = { "", major, minor, thread_safe },
		.api = api,
		.kind = DAT_IA_FULL,
		.async_qlen = async_qlen,
		.async_evd = async_evd,
		.out = ia,
	};

	if (!is_name(name))
		return DAT_FAIL(INVALID_PARAMETER, INVALID_ARG1);
	if (!async_evd)
		return DAT_FAIL(INVALID_PARAMETER, INVALID_ARG3);
	if (!ia)
		return DAT_FAIL(INVALID_PARAMETER, INVALID_ARG4);
	return open_by_name(name, &request);
}

DAT_RETURN dat_ia_openv(DAT_NAME_PTR name, DAT_COUNT async_qlen, DAT_EVD_HANDLE *async_evd,
			DAT_IA_HANDLE *ia, DAT_UINT32 major, DAT_UINT32 minor,
			DAT_BOOLEAN thread_safe)
{
	return open_full(DAT_API_2_0, name, async_qlen, async_evd, ia, major, minor, thread_safe);
}

DAT_RETURN dat_ia_open_v1(DAT_NAME_PTR name, DAT_COUNT async_qlen, DAT_EVD_HANDLE *async_evd,
			  DAT_IA_HANDLE *ia, DAT_UINT32 major, DAT_UINT32 minor,
			  DAT_BOOLEAN thread_safe)
{
	return open_full(DAT_API_1_2, name, async_qlen, async_evd, ia, major, minor, thread_safe);
}

DAT_RETURN dat_ia_open_query(va_list *args)
{
	const char *name = va_arg(*args, const char *);
	struct open_request request = {
		.info = { "", DAT_VERSION_MAJOR, DAT_VERSION_MINOR, DAT_THREADSAFE },
		.api = DAT_API_2_0,
		.kind = DAT_IA_QUERY_ONLY,
		.query_args = args,
	};
	va_list rest;

	va_copy(rest, *args);
	request.out = va_arg(rest, DAT_IA_HANDLE *);
	va_end(rest);
	if (!is_name(name))
		return DAT_FAIL(INVALID_PARAMETER, INVALID_ARG1);
	if (!request.out)
		return DAT_FAIL(INVALID_PARAMETER, INVALID_ARG2);
	return open_by_name(name, &request);
}

/* Closes a query if there are query_args, and otherwise a full IA. */
static DAT_RETURN close_handle(DAT_IA_HANDLE handle, DAT_CLOSE_FLAGS flags, va_list *query_args)
{
	DAT_RETURN ret = DAT_FAIL(INVALID_HANDLE, INVALID_HANDLE_IA);
	struct dat_ia *ia;
	int cancel;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel);
	ia = dat_ia_claim(handle, query_args ? DAT_IA_QUERY_ONLY : DAT_IA_FULL);
	if (ia) {
		const DAT_PROVIDER *table = ia->entry->table;

		if (query_args)
			ret = table->handle_extendedop_func(ia->object, DAT_CLOSE_EXTENSION_BASE,
							    *query_args);
		else
			ret = table->ia_close_func(ia->object, flags);
		if (ret)
			dat_ia_unclaim(ia);
		else
			dat_ia_delete(ia);
	}
	dat_log(DAT_LOG_CONSUMER_CALLS, "libdat2: closing %p returns %s", handle,
		dat_return_name(ret).text);
	pthread_setcancelstate(cancel, NULL);
	return ret;
}

DAT_RETURN dat_ia_close(DAT_IA_HANDLE ia, DAT_CLOSE_FLAGS flags)
{
	return close_handle(ia, flags, NULL);
}

DAT_RETURN dat_ia_close_query(DAT_IA_HANDLE handle, va_list *args)
{
	return close_handle(handle, DAT_CLOSE_DEFAULT, args);
}

const char *datp_ia_origin(DAT_IA_HANDLE ia)
{
	struct dat_entry *entry = dat_is_small(ia) ? dat_ia_resolve(&ia) : NULL;
	const char *origin = entry ? entry->origin : NULL;

	if (entry)
		dat_provider_put(entry);
	return origin;
}

/* What the provider of name thinks of other. Fails only if name does not open. */
static DAT_RETURN ask_related(char *name, char *other, DAT_HA_RELATIONSHIP *opinion)
{
	DAT_EVD_HANDLE async_evd = DAT_HANDLE_NULL;
	DAT_BOOLEAN related = DAT_FALSE;
	DAT_IA_HANDLE ia, object;
	DAT_RETURN ret = dat_ia_open(name, 1, &async_evd, &ia);

	if (ret)
		return ret;
	*opinion = DAT_HA_UNKNOWN;
	if (!dats_get_ia_handle(ia, &object) &&
	    DAT_HANDLE_TO_PROVIDER(object)->ia_ha_related_func &&
	    !DAT_IA_HA_RELATED(object, other, &related))
		*opinion = related ? DAT_HA_TRUE : DAT_HA_FALSE;
	return dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG);
}

DAT_RETURN dat_registry_providers_related(DAT_NAME_PTR name1, DAT_NAME_PTR name2,
					  DAT_HA_RELATIONSHIP *relationship)
{
	DAT_HA_RELATIONSHIP first, second;
	DAT_RETURN ret;

	if (!is_name(name1))
		return DAT_FAIL(INVALID_PARAMETER, INVALID_ARG1);
	if (!is_name(name2))
		return DAT_FAIL(INVALID_PARAMETER, INVALID_ARG2);
	if (!relationship)
		return DAT_FAIL(INVALID_PARAMETER, INVALID_ARG3);
	ret = ask_related(name1, name2, &first);
	if (!ret)
		ret = ask_related(name2, name1, &second);
	if (ret)
		return ret;

	if (first == DAT_HA_UNKNOWN)
		*relationship = second;
	else if (second == DAT_HA_UNKNOWN || second == first)
		*relationship = first;
	else
		*relationship = DAT_HA_CONFLICTING;
	return DAT_SUCCESS;
}
