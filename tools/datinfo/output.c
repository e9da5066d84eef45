// SPDX-License-Identifier: BSD-2-Clause
/* Writes named values, as aligned text or as JSON. */
#include <ctype.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>

#include "tools/common/report.h"
#include "tools/datinfo/output.h"

void print_line(const struct output *out, const char *format, ...)
{
	va_list args;
	char *line;
	int length;

	if (out->is_json)
		return;
	va_start(args, format);
	length = vasprintf(&line, format, args);
	va_end(args);
	if (length < 0)
		fatal("out of memory");
	/* A stray carriage return in a variable would otherwise hide itself. */
	for (const char *c = line; *c; c++) {
		if (iscntrl((unsigned char)*c))
			fprintf(out->file, "\\x%02x", (unsigned int)*c);
		else
			fputc(*c, out->file);
	}
	fputc('\n', out->file);
	free(line);
}

void begin_object(struct output *out, const char *key)
{
	if (out->is_json)
		json_begin_object(&out->json, key);
}

void end_object(struct output *out)
{
	if (out->is_json)
		json_end_object(&out->json);
}

void begin_array(struct output *out, const char *key)
{
	if (out->is_json)
		json_begin_array(&out->json, key);
}

void end_array(struct output *out)
{
	if (out->is_json)
		json_end_array(&out->json);
}

void put_text(struct output *out, const char *key, const char *value)
{
	if (out->is_json)
		json_string(&out->json, key, value);
	else if (*value)
		print_line(out, "    %-*s %s", out->key_width, key, value);
}

void put_number(struct output *out, const char *key, uint64_t value)
{
	if (out->is_json)
		json_uint(&out->json, key, value);
	else
		print_line(out, "    %-*s %" PRIu64, out->key_width, key, value);
}

void put_flag(struct output *out, const char *key, bool value)
{
	if (out->is_json)
		json_bool(&out->json, key, value);
	else
		put_text(out, key, value ? "yes" : "no");
}
