// SPDX-License-Identifier: BSD-2-Clause
/* Parses the contents of a dat.conf into entries and errors. */
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "conf.h"
#include "text.h"

enum field {
	NAME,
	API_VERSION,
	THREAD_SAFETY,
	DEFAULT,
	LIBRARY,
	PROVIDER_VERSION,
	IA_PARAMS,
	PLATFORM_PARAMS,
	FIELDS,
};

struct parser {
	const struct dat_conf_sink *sink;
	unsigned int number;
	char line[DAT_CONF_MAX_LINE + 1];
	char store[DAT_CONF_MAX_LINE + FIELDS + 1]; /* the fields, each with a terminator */
	char *field[FIELDS];
	int count;
};

/* Reports the current line. Returns false, for its caller to return. */
__attribute__((format(printf, 2, 3))) static bool refuse(const struct parser *p, const char *format,
							 ...)
{
	char cause[256];
	va_list args;

	va_start(args, format);
	vsnprintf(cause, sizeof(cause), format, args);
	va_end(args);
	p->sink->error(p->sink->context, p->number, cause);
	return false;
}

static bool is_number(const char *text, size_t length)
{
	return length && strspn(text, "0123456789") >= length;
}

/* Copies the field at *from to *to, without its quotes, and moves both past it. */
static bool copy_field(const struct parser *p, const char **from, char **to)
{
	const char *in = *from;
	char *out = *to;
	char quote = '\0';

	if (*in == '"' || *in == '\'')
		quote = *in++;
	for (; quote ? *in != quote : *in && *in != ' ' && *in != '#'; in++) {
		if (quote && *in == '\\')
			in++;
		if (!*in)
			return refuse(p, "a quote is left open");
		if (!quote && *in == '"')
			return refuse(p, "a quote inside a word: is a blank or a quote missing?");
		if ((unsigned char)*in < ' ' || *in == 0x7f)
			return refuse(p, "control character 0x%02x", (unsigned int)*in);
		*out++ = *in;
	}
	*out++ = '\0';
	*from = quote ? in + 1 : in;
	*to = out;
	return true;
}

static bool split(struct parser *p)
{
	const char *in = p->line;
	char *out = p->store;
	bool bare_params = false;

	p->count = 0;
	while (*(in += strspn(in, " ")) && *in != '#') {
		if (in[0] == '\\' && !in[1 + strspn(in + 1, " ")])
			return refuse(p, "an entry cannot continue on the next line");
		if (p->count == FIELDS)
			return refuse(p, "more than %d fields: check the quotes", FIELDS);
		if (bare_params && is_number(in, strcspn(in, " #")))
			out[-1] = ' '; /* ia_params without quotes: this is its port */
		else
			p->field[p->count++] = out;
		bare_params = p->field[IA_PARAMS] == out && *in != '"' && *in != '\'';
		if (!copy_field(p, &in, &out))
			return false;
	}
	return true;
}

/* Reads a decimal number that ends at the character stop. Returns what follows, or null. */
static const char *parse_number(const char *text, char stop, DAT_UINT32 *value)
{
	const size_t digits = strspn(text, "0123456789");

	if (!digits || digits > 9 || text[digits] != stop)
		return NULL;
	*value = 0;
	for (size_t i = 0; i < digits; i++)
		*value = *value * 10 + (text[i] - '0');
	return text + digits + 1;
}

static bool parse_version(const char *text, DAT_UINT32 *major, DAT_UINT32 *minor)
{
	text = parse_number(text, '.', major);
	return text && parse_number(text, '\0', minor);
}

static bool is_provider_version(const char *text)
{
	DAT_UINT32 major, minor;

	for (text = strchr(text, '.'); text; text = strchr(text + 1, '.'))
		if (parse_version(text + 1, &major, &minor))
			return true;
	return false;
}

/* A field that is either "word" or "nonword". */
static bool parse_flag(const struct parser *p, enum field field, const char *word, bool *value)
{
	const char *text = p->field[field];

	*value = strncasecmp(text, "non", 3) != 0;
	if (!*value)
		text += text[3] == '-' ? 4 : 3;
	return !strcasecmp(text, word) || refuse(p, "field %d is \"%.40s\": write %s or non%s",
						 field + 1, p->field[field], word, word);
}

/* Providers expect one blank between the words, and a port. out has room for " 0". */
static void normalise_params(const char *in, char *out)
{
	int words = 0;

	while (*(in += strspn(in, " "))) {
		const size_t length = strcspn(in, " ");

		if (words++)
			*out++ = ' ';
		out = mempcpy(out, in, length);
		in += length;
	}
	stpcpy(out, words == 1 ? " 0" : "");
}

static bool parse_entry(const struct parser *p, struct dat_conf_entry *entry)
{
	const char *name = p->field[NAME];
	const char *api = p->field[API_VERSION];
	DAT_PROVIDER_INFO *info = &entry->info;
	bool thread_safe;

	if (p->count <= IA_PARAMS)
		return refuse(
			p, "only %d of %d fields: expected %s", p->count, FIELDS,
			"NAME u2.0 nonthreadsafe default LIBRARY dapl.2.0 \"DEVICE PORT\" \"\"");
	if (!*name || strlen(name) >= sizeof(info->ia_name))
		return refuse(p, "the name must have 1 to %zu bytes", sizeof(info->ia_name) - 1);
	if (!*api || !strchr("uUkK", *api) ||
	    !parse_version(api + 1, &info->dapl_version_major, &info->dapl_version_minor))
		return refuse(p, "the API version is \"%.40s\": write it like u2.0", api);
	if (!parse_flag(p, THREAD_SAFETY, "threadsafe", &thread_safe) ||
	    !parse_flag(p, DEFAULT, "default", &entry->is_default))
		return false;
	if (!*p->field[LIBRARY])
		return refuse(p, "the library is empty");
	if (!is_provider_version(p->field[PROVIDER_VERSION]))
		return refuse(p, "the provider version is \"%.40s\": write it like dapl.2.0",
			      p->field[PROVIDER_VERSION]);

	memcpy(info->ia_name, name, strlen(name) + 1);
	info->is_thread_safe = thread_safe ? DAT_TRUE : DAT_FALSE;
	entry->library = p->field[LIBRARY];
	/* Entries for the kernel API are not ours. */
	return *api == 'u' || *api == 'U';
}

static void parse_line(struct parser *p)
{
	char params[DAT_CONF_MAX_LINE + sizeof(" 0")];
	struct dat_conf_entry entry = { .line = p->number, .ia_params = params };

	memset(p->field, 0, sizeof(p->field));
	if (!split(p) || !p->count || !parse_entry(p, &entry))
		return;
	normalise_params(p->field[IA_PARAMS], params);
	p->sink->entry(p->sink->context, &entry);
}

void dat_conf_parse(const void *data, size_t size, const struct dat_conf_sink *sink)
{
	struct parser p = { .sink = sink };
	struct dat_text text;
	int error;

	if (size > DAT_CONF_MAX_FILE) {
		refuse(&p, "larger than %d KiB", DAT_CONF_MAX_FILE / 1024);
		return;
	}
	error = dat_text_init(&text, data, size);
	if (error == EILSEQ)
		refuse(&p, "not a text file");
	else if (error == EINVAL)
		refuse(&p, "it is %s, which this system's iconv lacks: save it as UTF-8",
		       text.encoding);
	else if (error)
		refuse(&p, "out of memory");
	if (error)
		return;

	while (!dat_text_at_end(&text)) {
		p.number++;
		if (dat_text_line(&text, p.line, sizeof(p.line)))
			parse_line(&p);
		else
			refuse(&p, "the line is longer than %d bytes", DAT_CONF_MAX_LINE);
	}
	dat_text_fini(&text);
}
