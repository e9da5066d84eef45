// SPDX-License-Identifier: BSD-2-Clause
/*
 * Lists the adapters. Runtimes read only the first few entries and use each that opens, so those
 * hold one name for every usable port, and a port's other names come last. The exception is a
 * port whose first line is a stock one for scm or ucm: it keeps its name for librdmacm in front
 * too, because Open MPI can select only among the first eight.
 */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "internal.h"
#include "job.h"
#include "ports.h"
#include "variables.h"

/* The values of DAT_LIST_SHM. */
enum list_shm {
	LIST_SHM_NEVER,
	LIST_SHM_ALWAYS,
	LIST_SHM_IF_ALONE,
};

enum naming {
	UNNAMED,
	NAMED_BY_DEVICE, /* by a stock line for scm or ucm */
	NAMED,
};

struct listing {
	enum dat_api api;
	DAT_PROVIDER_INFO **list;
	DAT_COUNT room, count;
	DAT_RETURN ret;
	struct dat_ports ports;
	enum naming *named; /* for each record of ports: does a line stand for it? */
	bool as_written;    /* the lines keep their order, and nothing is added to them unasked */
	bool find_ports;
	enum list_shm list_shm;
	bool any_usable;
};

/* Once there is an error, go on counting: that is how callers size their list. */
static void put(struct listing *l, const DAT_PROVIDER_INFO *info)
{
	if (!l->ret && l->count == l->room)
		return;
	if (!l->ret && !l->list[l->count])
		l->ret = DAT_FAIL(INVALID_PARAMETER, INVALID_ARG3);
	if (!l->ret)
		*l->list[l->count] = *info;
	l->count++;
}

static void put_built_in(struct listing *l, const char *name)
{
	const DAT_PROVIDER_INFO info = dat_builtin_info(name, l->api);

	put(l, &info);
}

static void put_rank(struct listing *l, enum dat_rank rank)
{
	for (const struct dat_entry *e = dat_entries_first(); e; e = e->next)
		if (e->leader == e && e->rank == rank && (e->library || e->table))
			put(l, &e->info);
}

/* A line that outlived the installation that it points to must not stand for its port. */
static bool is_stranded(const struct dat_entry *line)
{
	return dat_library_kind(line->library) == DAT_LIBRARY_OURS && strchr(line->library, '/') &&
	       access(line->library, F_OK);
}

static bool serves(const struct listing *l, const struct dat_port *port, const char *library)
{
	return dat_port_serves(&l->ports, port, dat_library_manager(library));
}

/* The usable port that an open of this line's name reaches through it, or past it. */
static const struct dat_port *port_of_line(const struct listing *l, const struct dat_entry *line,
					   bool past)
{
	const struct dat_port *port = dat_port_of_params(&l->ports, line->ia_params);
	struct dat_port_name found;

	if (!past)
		return port && !is_stranded(line) && serves(l, port, line->library) ? port : NULL;
	if (port || !l->find_ports || dat_name_api(line->info.ia_name) != l->api)
		return NULL;
	port = dat_port_of_name(&l->ports, line->info.ia_name, &found);
	return port && serves(l, port, found.library) ? port : NULL;
}

/* Beside a real port, a runtime would try ofa-v2-shm for peers on other hosts. */
static bool hides_shm(const struct listing *l, const char *name)
{
	if (l->list_shm != LIST_SHM_IF_ALONE)
		return l->list_shm == LIST_SHM_NEVER;
	return l->any_usable && !l->as_written && dat_name_is_shm(name);
}

static enum dat_rank rank_for_port(struct listing *l, const struct dat_entry *line,
				   const struct dat_port *port)
{
	const bool cma = dat_library_manager(line->library) == DAT_MANAGER_CMA;
	enum naming *named = &l->named[port - l->ports.port];
	struct dat_port_name found;

	if (*named == UNNAMED) {
		*named = NAMED;
		if (!cma && dat_port_of_name(&l->ports, line->info.ia_name, &found) == port)
			*named = NAMED_BY_DEVICE;
		return DAT_RANK_PORT;
	}
	if (*named == NAMED || !cma)
		return DAT_RANK_ALIAS;
	*named = NAMED;
	return DAT_RANK_CMA;
}

static enum dat_rank rank_of(struct listing *l, const struct dat_entry *entry, bool past)
{
	const struct dat_port *port;

	/* A 2.0 program has always seen the lines of every version in its dat.conf. */
	if (l->api == DAT_API_1_2 ? !dat_entry_is_line(entry, l->api) : entry->from_compat)
		return DAT_RANK_HIDDEN;
	if (!entry->library)
		return DAT_RANK_OTHER;
	if (dat_library_kind(entry->library) != DAT_LIBRARY_FOREIGN &&
	    dat_params_are_shm(entry->ia_params) && hides_shm(l, entry->info.ia_name))
		return DAT_RANK_HIDDEN;
	if (!dat_entry_is_line(entry, l->api) ||
	    dat_library_kind(entry->library) == DAT_LIBRARY_RETIRED)
		return DAT_RANK_ABSENT;
	if (dat_library_kind(entry->library) == DAT_LIBRARY_FOREIGN ||
	    dat_params_are_shm(entry->ia_params))
		return DAT_RANK_OTHER;
	port = port_of_line(l, entry, past);
	return port ? rank_for_port(l, entry, port) : DAT_RANK_ABSENT;
}

/* As in an open, the first line of a name that leads anywhere decides, and then the found ports. */
static void rank_entries(struct listing *l)
{
	for (struct dat_entry *e = dat_entries_first(); e; e = e->next)
		e->rank = DAT_RANK_ABSENT;
	for (int past = 0; past < 2; past++)
		for (const struct dat_entry *e = dat_entries_first(); e; e = e->next)
			if (e->leader && e->leader->rank == DAT_RANK_ABSENT)
				e->leader->rank = rank_of(l, e, past);
}

static const struct dat_entry *line_named(const struct listing *l, const char *name)
{
	const struct dat_entry *e = dat_entries_first();

	while (e && (!dat_entry_is_line(e, l->api) || strcmp(e->info.ia_name, name)))
		e = e->next;
	return e;
}

static bool is_named(const struct listing *l, size_t record)
{
	do {
		if (l->named[record] == NAMED)
			return true;
	} while (++record < l->ports.count && l->ports.port[record].secondary);
	return false;
}

/* Under its best name that means nothing else, unless a nondefault line turns that off. */
static void put_port(struct listing *l, const struct dat_port *port)
{
	for (unsigned int form = 0; form < DAT_PORT_NAME_FORMS; form++) {
		struct dat_port_name own, found;
		const struct dat_entry *line;

		if (!dat_port_name(&l->ports, port, form, &own) || !serves(l, port, own.library))
			continue;
		if (l->api == DAT_API_1_2)
			dat_name_to_v1(own.name);
		if (dat_port_of_name(&l->ports, own.name, &found) != port)
			continue;
		if (l->named[port - l->ports.port] == NAMED_BY_DEVICE &&
		    dat_library_manager(own.library) != DAT_MANAGER_CMA)
			return;
		line = line_named(l, own.name);
		if (line && line->is_default)
			continue;
		if (!line)
			put_built_in(l, own.name);
		return;
	}
}

static void put_built_in_shm(struct listing *l)
{
	const char *name = l->api == DAT_API_1_2 ? DAT_V1_SHM_NAME : DAT_SHM_NAME;

	if (!hides_shm(l, name) && !line_named(l, name))
		put_built_in(l, name);
}

static void put_in_order(struct listing *l)
{
	put_rank(l, DAT_RANK_PORT);
	put_rank(l, DAT_RANK_CMA);
	for (size_t i = 0; i < l->ports.count && l->find_ports; i++) {
		const struct dat_port *port = &l->ports.port[i];

		if (!port->secondary && dat_port_usable(&l->ports, port) && !is_named(l, i))
			put_port(l, port);
	}
	put_rank(l, DAT_RANK_OTHER);
	put_built_in_shm(l);
	put_rank(l, DAT_RANK_ABSENT);
	put_rank(l, DAT_RANK_ALIAS);
}

static void put_as_written(struct listing *l)
{
	for (struct dat_entry *e = dat_entries_first(); e; e = e->next)
		if (e->rank != DAT_RANK_HIDDEN)
			e->rank = DAT_RANK_OTHER;
	put_rank(l, DAT_RANK_OTHER);
	if (l->list_shm == LIST_SHM_ALWAYS)
		put_built_in_shm(l);
}

static bool scan_ports(struct listing *l)
{
	if (!dat_builtin_scan(&l->ports))
		return false;
	l->named = calloc(l->ports.count + 1, sizeof(*l->named));
	if (!l->named) {
		dat_log(DAT_LOG_ERROR, "libdat2: out of memory for the list of RDMA ports");
		dat_ports_free(&l->ports);
	}
	for (size_t i = 0; i < l->ports.count; i++)
		l->any_usable |= dat_port_usable(&l->ports, &l->ports.port[i]);
	return l->named;
}

static void survey_host(struct listing *l)
{
	const char *witness;

	l->find_ports = dat_variable_read(VAR_DAT_FIND_PORTS).number;
	l->list_shm = dat_variable_read(VAR_DAT_LIST_SHM).number;
	witness = l->list_shm == LIST_SHM_IF_ALONE ? dat_job_spans_hosts() : NULL;
	if (witness) {
		dat_log(DAT_LOG_GENERAL, "libdat2: %s shows other hosts, so shm is not listed",
			witness);
		l->list_shm = LIST_SHM_NEVER;
	}
	/* Runtimes give up on any error, so without the ports the lines are still listed. */
	l->as_written = !scan_ports(l) || dat_entries_are_private();
}

static DAT_RETURN list_for(enum dat_api api, DAT_COUNT max, DAT_COUNT *count,
			   DAT_PROVIDER_INFO *list[])
{
	struct listing l = { .api = api, .list = list, .room = max };
	int cancel;

	if (!count)
		return DAT_FAIL(INVALID_PARAMETER, INVALID_ARG2);
	if (max <= 0)
		l.ret = DAT_FAIL(INVALID_PARAMETER, INVALID_ARG1);
	else if (!list)
		l.ret = DAT_FAIL(INVALID_PARAMETER, INVALID_ARG3);

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel);
	dat_entries_hold(api);
	survey_host(&l);
	dat_lock();
	rank_entries(&l);
	if (l.as_written)
		put_as_written(&l);
	else
		put_in_order(&l);
	dat_unlock(PTHREAD_CANCEL_DISABLE);
	dat_entries_release();
	free(l.named);
	dat_ports_free(&l.ports);
	dat_library_expect_sweep();
	pthread_setcancelstate(cancel, NULL);
	*count = l.count;
	return l.ret;
}

DAT_RETURN dat_registry_list_providers(DAT_COUNT max, DAT_COUNT *count, DAT_PROVIDER_INFO *list[])
{
	return list_for(DAT_API_2_0, max, count, list);
}

DAT_RETURN dat_list_providers_v1(DAT_COUNT max, DAT_COUNT *count, DAT_PROVIDER_INFO *list[])
{
	return list_for(DAT_API_1_2, max, count, list);
}
