// SPDX-License-Identifier: BSD-2-Clause
/* Lists the settings in force, from the table that the libraries parse them with. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "dat/variables.h"
#include "tools/common/report.h"
#include "tools/datinfo/commands.h"

struct number_text {
	char text[16];
};

static struct number_text format_number(const struct dat_variable *variable, unsigned int number)
{
	struct number_text out;

	snprintf(out.text, sizeof(out.text), variable->type == DAT_VARIABLE_MASK ? "0x%x" : "%u",
		 number);
	return out;
}

static void put_variable(struct output *out, const struct dat_variable *variable,
			 const struct dat_value *value)
{
	static const char *const types[] = {
		[DAT_VARIABLE_NUMBER] = "number",
		[DAT_VARIABLE_MASK] = "mask",
		[DAT_VARIABLE_PATH] = "path",
		[DAT_VARIABLE_NAME] = "name",
	};
	static const char *const sources[] = {
		[DAT_VALUE_DEFAULT] = "default",
		[DAT_VALUE_SET] = "set",
		[DAT_VALUE_CLAMPED] = "clamped",
		[DAT_VALUE_MALFORMED] = "malformed",
	};

	begin_object(out, NULL);
	put_text(out, "name", variable->name);
	put_text(out, "type", types[variable->type]);
	put_text(out, "source", sources[value->source]);
	put_text(out, "text", value->text ? value->text : "");
	if (!dat_variable_is_text(variable)) {
		put_number(out, "value", value->number);
		put_number(out, "default", variable->preset);
		put_number(out, "min", variable->min);
		put_number(out, "max", variable->max);
	}
	put_text(out, "meaning", variable->meaning);
	end_object(out);
}

static void print_variable(const struct output *out, const struct dat_variable *variable,
			   const struct dat_value *value)
{
	const struct number_text number = format_number(variable, value->number);
	const struct number_text preset = format_number(variable, variable->preset);
	const struct number_text max = format_number(variable, variable->max);
	const char *name = variable->name;

	if (dat_variable_is_text(variable))
		print_line(out, "%s%s%s", name, value->text ? "=" : " is unset",
			   value->text ? value->text : "");
	else if (value->source == DAT_VALUE_DEFAULT)
		print_line(out, "%s=%s (default; %u to %s)", name, number.text, variable->min,
			   max.text);
	else if (value->source == DAT_VALUE_SET)
		print_line(out, "%s=%s (set; default %s; %u to %s)", name, number.text, preset.text,
			   variable->min, max.text);
	else
		print_line(out, "%s=%s (set to \"%s\", which is %s; default %s; %u to %s)", name,
			   number.text, value->text,
			   value->source == DAT_VALUE_CLAMPED ? "out of range" : "not a number",
			   preset.text, variable->min, max.text);
	print_line(out, "    %s", variable->meaning);
}

static bool is_ignored(const char *name)
{
	for (int id = 0; id < DAT_VARIABLES; id++)
		if (!strcmp(name, dat_variables[id].name))
			return false;
	return !strncmp(name, "DAPL_", strlen("DAPL_")) || !strncmp(name, "DAT_", strlen("DAT_"));
}

static void put_ignored(struct output *out)
{
	begin_array(out, "ignored");
	for (char **entry = environ; *entry; entry++) {
		char *name = strndup(*entry, strcspn(*entry, "="));

		if (!name)
			fatal("out of memory");
		if (is_ignored(name)) {
			print_line(out, "%s (set, but has no effect)", *entry);
			if (out->is_json)
				put_text(out, NULL, name);
		}
		free(name);
	}
	end_array(out);
}

bool show_environment(struct output *out)
{
	begin_array(out, "settings");
	for (enum dat_variable_id id = 0; id < DAT_VARIABLES; id++) {
		const struct dat_value value = dat_variable_read(id);

		if (out->is_json)
			put_variable(out, &dat_variables[id], &value);
		else
			print_variable(out, &dat_variables[id], &value);
	}
	end_array(out);
	put_ignored(out);
	return true;
}
