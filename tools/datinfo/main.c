// SPDX-License-Identifier: BSD-2-Clause
/* datinfo: shows the DAT adapters of this host, and says what is wrong with them. */
#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include "config.h"
#include "tools/common/report.h"
#include "tools/datinfo/commands.h"

struct options {
	bool check, env, json, selftest;
	const char *name;
};

static const char help[] =
	"Usage: datinfo [--json] [NAME]\n"
	"       datinfo [--json] --check [NAME]\n"
	"       datinfo [--json] --selftest NAME\n"
	"       datinfo [--json] --env\n"
	"Show the DAT adapters of this host, and why any of them does not open.\n"
	"With NAME, show that adapter's attributes and limits.\n"
	"\n"
	"  -c, --check    check dat.conf, the locked-memory limit, the device files and\n"
	"                 cross-memory access, and move data through each adapter, or NAME\n"
	"  -s, --selftest use each feature and limit that NAME advertises, and tear down\n"
	"                 under traffic: the output is a report to attach to a bug\n"
	"  -e, --env      list the DAT_* and DAPL_* settings in force\n"
	"  -j, --json     write one JSON object in place of text\n"
	"  -h, --help     show this help\n"
	"  -V, --version  show the version\n"
	"\n"
	"Exit status: 0 if all is well; 1 if no adapter opens, NAME does not, or a check\n"
	"or trial fails; 2 for bad usage.\n";

__attribute__((noreturn)) static void print_and_exit(const char *text)
{
	fputs(text, stdout);
	flush_output(stdout);
	exit(EXIT_SUCCESS);
}

static struct options parse_options(int argc, char **argv)
{
	static const struct option long_options[] = {
		{ "check", no_argument, NULL, 'c' },
		{ "env", no_argument, NULL, 'e' },
		{ "json", no_argument, NULL, 'j' },
		{ "help", no_argument, NULL, 'h' },
		{ "version", no_argument, NULL, 'V' },
		{ "selftest", no_argument, NULL, 's' },
		{ NULL, 0, NULL, 0 },
	};
	struct options options = { 0 };
	int letter;

	opterr = 0;
	while ((letter = getopt_long(argc, argv, "cejshV", long_options, NULL)) != -1) {
		if (letter == 'c')
			options.check = true;
		else if (letter == 'e')
			options.env = true;
		else if (letter == 'j')
			options.json = true;
		else if (letter == 's')
			options.selftest = true;
		else if (letter == 'h')
			print_and_exit(help);
		else if (letter == 'V')
			print_and_exit("datinfo (" PACKAGE_NAME ") " PACKAGE_VERSION "\n");
		else if (optopt && !strchr("cejshV", optopt))
			bad_usage("unknown option '-%c'", optopt);
		else
			bad_usage("unknown option '%s'", argv[optind - 1]);
	}
	if (argc - optind > 1)
		bad_usage("name one adapter at most");
	options.name = argv[optind];
	if (options.env && (options.check || options.name))
		bad_usage("--env goes with neither --check nor an adapter's name");
	if (options.selftest && (options.check || !options.name))
		bad_usage("--selftest takes an adapter's name, and no other command");
	return options;
}

static bool examine(struct output *out, const struct options *options)
{
	char complaint[SENTENCE_SIZE];
	struct survey survey;
	bool good;

	probe_prepare();
	if (options->check) {
		DAT_COUNT count;

		/* The registry complains of dat.conf at its first call, and so does the check. */
		capture_begin();
		v1_calls->list_providers(0, &count, NULL);
		capture_end(complaint);
	}
	survey_take(&survey);
	if (options->check)
		good = run_checks(out, &survey, options->name);
	else if (options->selftest)
		good = run_selftest(out, &survey, options->name);
	else if (options->name)
		good = show_adapter(out, &survey, options->name);
	else
		good = show_adapters(out, &survey);
	survey_free(&survey);
	return good;
}

int main(int argc, char **argv)
{
	const struct options options = parse_options(argc, argv);
	FILE *file = reserve_stdout();
	struct output out = { .file = file, .is_json = options.json, .json = { .out = file } };
	bool good;

	begin_object(&out, NULL);
	good = options.env ? show_environment(&out) : examine(&out, &options);
	end_object(&out);
	flush_output(file);
	fclose(file);
	return good ? EXIT_SUCCESS : EXIT_FAILURE;
}
