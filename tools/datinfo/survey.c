// SPDX-License-Identifier: BSD-2-Clause
/* Gathers what this host has, with the registry's own reader and its search for ports. */
#include <stdlib.h>
#include <string.h>

#include "dat/variables.h"
#include "tools/common/report.h"
#include "tools/datinfo/survey.h"

const struct dat_calls *v1_calls;

static void *checked(void *memory)
{
	if (!memory)
		fatal("out of memory");
	return memory;
}

/* Makes room for one more. The array doubles each time that its count is a power of two. */
static void *grow(void *array, size_t count, size_t size)
{
	return count & (count - 1) ? array : checked(realloc(array, (2 * count + 1) * size));
}

static void on_entry(void *context, const struct dat_conf_entry *entry)
{
	struct survey *survey = context;
	struct conf_line line = { .info = entry->info, .is_default = entry->is_default };

	if (survey->reading != survey->path && dat_api_of(&entry->info) != DAT_API_1_2)
		return;
	line.library = checked(strdup(entry->library));
	line.ia_params = checked(strdup(entry->ia_params));
	if (asprintf(&line.origin, "%s:%u", survey->reading, entry->line) < 0)
		fatal("out of memory");
	survey->line = grow(survey->line, survey->lines, sizeof(line));
	survey->line[survey->lines++] = line;
}

static void on_error(void *context, unsigned int line, const char *cause)
{
	struct survey *survey = context;
	char *text;

	if ((line ? asprintf(&text, "%s:%u: %s", survey->reading, line, cause) :
		    asprintf(&text, "%s: %s", survey->reading, cause)) < 0)
		fatal("out of memory");
	survey->error = grow(survey->error, survey->errors, sizeof(text));
	survey->error[survey->errors++] = text;
}

static const struct adapter_name *find_name(const struct survey *survey, const char *text,
					    enum dat_api api)
{
	for (size_t i = 0; i < survey->names; i++)
		if (survey->name[i].api == api && !strcmp(survey->name[i].text, text))
			return &survey->name[i];
	return NULL;
}

bool survey_lists(const struct survey *survey, const char *name, enum dat_api api)
{
	const struct adapter_name *found = find_name(survey, name, api);

	if (api == DAT_API_2_0)
		return found && found->listed;
	for (size_t i = 0; i < survey->v1_listed; i++)
		if (!strcmp(survey->v1_listing[i].ia_name, name))
			return true;
	return false;
}

enum dat_api survey_api_of(const struct survey *survey, const char *name)
{
	bool v1 = dat_name_api(name) == DAT_API_1_2;

	for (size_t i = 0; i < survey->lines; i++) {
		const DAT_PROVIDER_INFO *info = &survey->line[i].info;

		if (strcmp(info->ia_name, name))
			continue;
		if (dat_api_of(info) == DAT_API_2_0)
			return DAT_API_2_0;
		v1 |= dat_api_of(info) == DAT_API_1_2;
	}
	return v1 ? DAT_API_1_2 : DAT_API_2_0;
}

static void add_name(struct survey *survey, const char *text, enum dat_api api, bool listed)
{
	struct adapter_name name = { .api = api, .listed = listed };

	if (find_name(survey, text, api))
		return;
	snprintf(name.text, sizeof(name.text), "%s", text);
	survey->name = grow(survey->name, survey->names, sizeof(name));
	survey->name[survey->names++] = name;
}

/* The caller frees *entries. */
static size_t take_listing(__typeof__(dat_registry_list_providers) *list_providers,
			   DAT_PROVIDER_INFO **entries)
{
	DAT_PROVIDER_INFO **list;
	DAT_COUNT count = 0;

	/* With no room, this fails and gives the count. */
	list_providers(0, &count, NULL);
	*entries = NULL;
	if (count <= 0)
		return 0;
	*entries = checked(calloc(count, sizeof(**entries)));
	list = checked(calloc(count, sizeof(DAT_PROVIDER_INFO *)));
	for (DAT_COUNT i = 0; i < count; i++)
		list[i] = &(*entries)[i];
	must(list_providers(count, &count, list), "list the adapters");
	free(list);
	return count;
}

/* The lines for 1.2 are left for add_v1_lines(). */
static void add_listed(struct survey *survey)
{
	DAT_PROVIDER_INFO *entries;
	const size_t count = take_listing(dat_registry_list_providers, &entries);

	for (size_t i = 0; i < count; i++)
		if (dat_api_of(&entries[i]) != DAT_API_1_2)
			add_name(survey, entries[i].ia_name, DAT_API_2_0, true);
	free(entries);
}

static void add_v1_lines(struct survey *survey)
{
	survey->v1_listed = take_listing(v1_calls->list_providers, &survey->v1_listing);
	for (size_t i = 0; i < survey->lines; i++) {
		const struct conf_line *line = &survey->line[i];

		if (line->is_default && dat_api_of(&line->info) == DAT_API_1_2)
			add_name(survey, line->info.ia_name, DAT_API_1_2, false);
	}
}

static void add_unusable(struct survey *survey, const struct dat_port *port)
{
	struct dat_port_name own, found;

	for (unsigned int form = 0; form < DAT_PORT_NAME_FORMS; form++) {
		if (dat_port_name(&survey->ports, port, form, &own) &&
		    dat_port_of_name(&survey->ports, own.name, &found) == port) {
			add_name(survey, own.name, DAT_API_2_0, false);
			return;
		}
	}
}

static void add_unlisted(struct survey *survey)
{
	for (size_t i = 0; i < survey->ports.count && survey->find_ports; i++) {
		const struct dat_port *port = &survey->ports.port[i];

		if (!port->secondary && !dat_port_usable(&survey->ports, port))
			add_unusable(survey, port);
	}
	add_name(survey, DAT_SHM_NAME, DAT_API_2_0, false);
}

static void read_file(struct survey *survey, const char *path)
{
	const struct dat_conf_sink sink = { on_entry, on_error, survey };

	survey->reading = path;
	if (path)
		dat_conf_read(path, &sink);
}

void survey_take(struct survey *survey)
{
	int error;

	*survey = (struct survey){
		.path = dat_conf_path(),
		.is_private = dat_conf_is_private(),
		.find_ports = dat_variable_read(VAR_DAT_FIND_PORTS).number,
	};
	read_file(survey, survey->path);
	read_file(survey, dat_conf_compat_path());
	error = dat_ports_scan(&survey->ports);
	if (error)
		fatal("cannot look for RDMA ports: %s", strerror(error));
	add_listed(survey);
	for (size_t i = 0; i < survey->lines; i++) {
		const struct conf_line *line = &survey->line[i];

		if (line->is_default && dat_api_of(&line->info) == DAT_API_2_0 &&
		    dat_params_are_shm(line->ia_params))
			add_name(survey, line->info.ia_name, DAT_API_2_0, false);
	}
	if (!survey->is_private)
		add_unlisted(survey);
	add_v1_lines(survey);
}

void survey_free(struct survey *survey)
{
	for (size_t i = 0; i < survey->lines; i++) {
		free(survey->line[i].library);
		free(survey->line[i].ia_params);
		free(survey->line[i].origin);
	}
	for (size_t i = 0; i < survey->errors; i++)
		free(survey->error[i]);
	free(survey->line);
	free(survey->error);
	free(survey->name);
	free(survey->v1_listing);
	dat_ports_free(&survey->ports);
}
