// SPDX-License-Identifier: BSD-2-Clause
/* Shows the adapters: what each one is, or why it does not open. */
#include <stdlib.h>
#include <string.h>

#include "dat/job.h"
#include "tools/common/report.h"
#include "tools/datinfo/commands.h"

enum {
	SUMMARY_KEY_WIDTH = 11
};

/* The names that this port has with no line. A line may have given one of them away. */
static bool has_name(const struct survey *survey, const struct dat_port *port, const char *name)
{
	struct dat_port_name found;

	for (size_t i = 0; i < survey->lines; i++) {
		const struct conf_line *line = &survey->line[i];
		const struct dat_port *other;

		if (strcmp(line->info.ia_name, name) ||
		    dat_api_of(&line->info) != dat_name_api(name))
			continue;
		other = dat_port_of_params(&survey->ports, line->ia_params);
		if (!line->is_default || (other && other != port) ||
		    dat_params_are_shm(line->ia_params) ||
		    dat_library_kind(line->library) == DAT_LIBRARY_FOREIGN)
			return false;
	}
	return dat_port_of_name(&survey->ports, name, &found) == port;
}

/* The address tells a port's interfaces apart, but that of scm or ucm need not be the port's. */
static const struct dat_port *port_of_probe(const struct survey *survey, const struct probe *probe)
{
	const struct dat_port *port,
		*by_address = dat_port_of_params(&survey->ports, probe->address);
	char params[DAT_NAME_MAX_LENGTH];

	snprintf(params, sizeof(params), "%s %s", probe_attribute(probe, "DAT_IB_DEVICE_NAME"),
		 probe_attribute(probe, "DAT_IB_PORT_NUMBER"));
	port = dat_port_of_params(&survey->ports, params);
	if (port && by_address && port->number == by_address->number &&
	    !strcmp(port->device, by_address->device))
		return by_address;
	return port;
}

static void put_aliases(struct output *out, const struct survey *survey, const struct probe *probe)
{
	const struct dat_port *port = survey->find_ports ? port_of_probe(survey, probe) : NULL;
	struct dat_port_name alias, previous = { .name = "" };
	const char *key = "aliases";

	begin_array(out, key);
	for (unsigned int form = 0; port && form < DAT_PORT_NAME_FORMS; form++) {
		if (!dat_port_name(&survey->ports, port, form, &alias))
			continue;
		if (probe->api == DAT_API_1_2)
			dat_name_to_v1(alias.name);
		if (!strcmp(alias.name, probe->name) || !strcmp(alias.name, previous.name) ||
		    !has_name(survey, port, alias.name))
			continue;
		put_text(out, out->is_json ? NULL : key, alias.name);
		previous = alias;
		key = "";
	}
	end_array(out);
}

/* The best name that a DAT 1.2 program can open this adapter's port by, with no line. */
static void put_v1_name(struct output *out, const struct survey *survey, const struct probe *probe)
{
	const struct dat_port *port = survey->find_ports ? port_of_probe(survey, probe) : NULL;
	struct dat_port_name own;

	if (!strcmp(probe->name, DAT_SHM_NAME))
		put_text(out, "dat1_name", DAT_V1_SHM_NAME);
	for (unsigned int form = 0; port && form < DAT_PORT_NAME_FORMS; form++) {
		if (!dat_port_name(&survey->ports, port, form, &own) ||
		    !dat_port_serves(&survey->ports, port, dat_library_manager(own.library)))
			continue;
		dat_name_to_v1(own.name);
		if (has_name(survey, port, own.name)) {
			put_text(out, "dat1_name", own.name);
			return;
		}
	}
}

static void put_summary(struct output *out, const struct survey *survey, const struct probe *probe)
{
	static const char *const states[] = {
		[ADAPTER_OPENS] = "opens",
		[ADAPTER_ABSENT] = "absent",
		[ADAPTER_UNREADY] = "unready",
		[ADAPTER_BROKEN] = "broken",
	};
	const char *number = probe_attribute(probe, "DAT_IB_PORT_NUMBER");

	out->key_width = SUMMARY_KEY_WIDTH;
	print_line(out, "%s", probe->name);
	if (out->is_json) {
		put_text(out, "name", probe->name);
		put_text(out, "state", states[probe->state]);
	}
	put_text(out, "origin", probe->origin);
	put_text(out, "api", probe->api == DAT_API_1_2 ? "1.2" : "2.0");
	put_flag(out, "listed", survey_lists(survey, probe->name, probe->api));
	put_flag(out, "opens", probe->state == ADAPTER_OPENS);
	if (probe->state != ADAPTER_OPENS) {
		put_text(out, "why", probe->why);
		put_text(out, "remedy", probe->remedy);
		return;
	}
	if (probe->api == DAT_API_2_0)
		put_v1_name(out, survey, probe);
	put_text(out, "provider", probe->provider.provider_name);
	put_text(out, "transport", probe_attribute(probe, "DAT_TRANSPORT"));
	put_text(out, "manager", probe_attribute(probe, "DAT_IB_PROVIDER_NAME"));
	put_text(out, "device", probe_attribute(probe, "DAT_IB_DEVICE_NAME"));
	if (*number)
		put_number(out, "port", strtoul(number, NULL, 10));
	put_text(out, "port_status", probe_attribute(probe, "DAT_IB_PORT_STATUS"));
	put_text(out, "address", probe->address);
	put_aliases(out, survey, probe);
}

/* A stock dat.conf has dozens of these, so each gets one line, and each remedy is given once. */
static void print_absent(const struct output *out, const struct probe *absent, size_t count)
{
	bool *done = calloc(count + 1, sizeof(*done));

	if (!done)
		fatal("out of memory");
	for (size_t first = 0; first < count; first++) {
		if (done[first])
			continue;
		print_line(out, "%s", "");
		print_line(out, "Not on this host (%s):", absent[first].remedy);
		for (size_t i = first; i < count; i++) {
			if (strcmp(absent[i].remedy, absent[first].remedy))
				continue;
			print_line(out, "    %-24s %s: %s", absent[i].name, absent[i].origin,
				   absent[i].why);
			done[i] = true;
		}
	}
	free(done);
}

static void put_source(struct output *out, const struct survey *survey)
{
	const char *witness = dat_job_spans_hosts();

	if (out->is_json) {
		put_text(out, "dat_conf", survey->path ? survey->path : "");
		put_flag(out, "overridden", dat_conf_override());
		put_flag(out, "job_spans_hosts", witness);
	} else if (survey->is_private) {
		print_line(out, "DAT_OVERRIDE is set: only the entries of %s are listed.",
			   survey->path);
	} else if (survey->path) {
		print_line(out, "dat.conf is %s.", survey->path);
	} else {
		print_line(out, "There is no dat.conf, and none is needed.");
	}
	if (witness)
		print_line(out, "%s shows that this job spans hosts, which shm cannot serve.",
			   witness);
}

bool show_adapters(struct output *out, const struct survey *survey)
{
	struct probe *probes = calloc(survey->names + 1, sizeof(*probes));
	size_t absent = 0;
	bool any = false;

	if (!probes)
		fatal("out of memory");
	put_source(out, survey);
	begin_array(out, "adapters");
	for (size_t i = 0; i < survey->names; i++) {
		struct probe *probe = &probes[absent];

		probe_open(probe, survey, survey->name[i].text, survey->name[i].api);
		if (probe->state == ADAPTER_ABSENT && !out->is_json) {
			absent++;
			continue;
		}
		any |= probe->state == ADAPTER_OPENS;
		print_line(out, "%s", "");
		begin_object(out, NULL);
		put_summary(out, survey, probe);
		end_object(out);
		probe_close(probe);
	}
	end_array(out);
	print_absent(out, probes, absent);
	if (!any) {
		print_line(out, "%s", "");
		print_line(out, "No adapter opens.");
	}
	free(probes);
	return any;
}

bool show_adapter(struct output *out, const struct survey *survey, const char *name)
{
	struct probe probe;

	probe_open(&probe, survey, name, survey_api_of(survey, name));
	put_summary(out, survey, &probe);
	if (probe.state == ADAPTER_OPENS)
		put_attributes(out, &probe);
	probe_close(&probe);
	return probe.state == ADAPTER_OPENS;
}
