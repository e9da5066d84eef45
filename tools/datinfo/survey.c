// SPDX-License-Identifier: BSD-2-Clause
/* Gathers what this host has, with the registry's own reader and its search for ports. */
#include <stdlib.h>
#include <string.h>

#include "dat/variables.h"
#include "tools/common/report.h"
#include "tools/datinfo/survey.h"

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
	struct conf_line line = {
		.info = entry->info,
		.is_default = entry->is_default,
		.library = checked(strdup(entry->library)),
		.ia_params = checked(strdup(entry->ia_params)),
	};

	if (asprintf(&line.origin, "%s:%u", survey->path, entry->line) < 0)
		fatal("out of memory");
	survey->line = grow(survey->line, survey->lines, sizeof(line));
	survey->line[survey->lines++] = line;
}

static void on_error(void *context, unsigned int line, const char *cause)
{
	struct survey *survey = context;
	char *text;

	if ((line ? asprintf(&text, "%s:%u: %s", survey->path, line, cause) :
		    asprintf(&text, "%s: %s", survey->path, cause)) < 0)
		fatal("out of memory");
	survey->error = grow(survey->error, survey->errors, sizeof(text));
	survey->error[survey->errors++] = text;
}

static const struct adapter_name *find_name(const struct survey *survey, const char *text)
{
	for (size_t i = 0; i < survey->names; i++)
		if (!strcmp(survey->name[i].text, text))
			return &survey->name[i];
	return NULL;
}

bool survey_lists(const struct survey *survey, const char *name)
{
	const struct adapter_name *found = find_name(survey, name);

	return found && found->listed;
}

static void add_name(struct survey *survey, const char *text, bool listed)
{
	struct adapter_name name = { .listed = listed };

	if (find_name(survey, text))
		return;
	snprintf(name.text, sizeof(name.text), "%s", text);
	survey->name = grow(survey->name, survey->names, sizeof(name));
	survey->name[survey->names++] = name;
}

static void add_listed(struct survey *survey)
{
	DAT_PROVIDER_INFO *entries, **list;
	DAT_COUNT count = 0;

	/* With no room, this fails and gives the count. */
	dat_registry_list_providers(0, &count, NULL);
	if (count <= 0)
		return;
	entries = checked(calloc(count, sizeof(*entries)));
	list = checked(calloc(count, sizeof(DAT_PROVIDER_INFO *)));
	for (DAT_COUNT i = 0; i < count; i++)
		list[i] = &entries[i];
	must(dat_registry_list_providers(count, &count, list), "list the adapters");
	for (DAT_COUNT i = 0; i < count; i++)
		add_name(survey, entries[i].ia_name, true);
	free(list);
	free(entries);
}

static void add_unusable(struct survey *survey, const struct dat_port *port)
{
	struct dat_port_name own, found;

	for (unsigned int form = 0; form < DAT_PORT_NAME_FORMS; form++) {
		if (dat_port_name(&survey->ports, port, form, &own) &&
		    dat_port_of_name(&survey->ports, own.name, &found) == port) {
			add_name(survey, own.name, false);
			return;
		}
	}
}

void survey_take(struct survey *survey)
{
	const struct dat_conf_sink sink = { on_entry, on_error, survey };
	int error;

	*survey = (struct survey){
		.path = dat_conf_path(),
		.is_private = dat_conf_is_private(),
		.find_ports = dat_variable_read(VAR_DAT_FIND_PORTS).number,
	};
	if (survey->path)
		dat_conf_read(survey->path, &sink);
	error = dat_ports_scan(&survey->ports);
	if (error)
		fatal("cannot look for RDMA ports: %s", strerror(error));
	add_listed(survey);
	for (size_t i = 0; i < survey->lines; i++) {
		const struct conf_line *line = &survey->line[i];

		if (line->is_default && is_our_version(&line->info) &&
		    dat_params_are_shm(line->ia_params))
			add_name(survey, line->info.ia_name, false);
	}
	if (survey->is_private)
		return;
	for (size_t i = 0; i < survey->ports.count && survey->find_ports; i++) {
		const struct dat_port *port = &survey->ports.port[i];

		if (!port->secondary && !dat_port_usable(&survey->ports, port))
			add_unusable(survey, port);
	}
	add_name(survey, DAT_SHM_NAME, false);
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
	dat_ports_free(&survey->ports);
}
