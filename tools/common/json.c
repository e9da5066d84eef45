// SPDX-License-Identifier: BSD-2-Clause
/* Writes an indented JSON document. */
#include <inttypes.h>
#include <math.h>

#include "tools/common/json.h"

/* The length of the multibyte UTF-8 character at s, or 0 if there is none. */
static int multibyte_length(const unsigned char *s)
{
	static const uint32_t least[] = { [2] = 0x80, [3] = 0x800, [4] = 0x10000 };
	const int length = *s >= 0xf0 ? 4 : *s >= 0xe0 ? 3 : 2;
	uint32_t code = *s & (0x7f >> length);

	if (*s < 0xc0 || *s >= 0xf8)
		return 0;
	for (int i = 1; i < length; i++) {
		if ((s[i] & 0xc0) != 0x80)
			return 0;
		code = code << 6 | (s[i] & 0x3f);
	}
	if (code < least[length] || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
		return 0;
	return length;
}

static void put_string(FILE *out, const char *text)
{
	const unsigned char *s = (const unsigned char *)text;

	fputc('"', out);
	while (*s) {
		const int length = multibyte_length(s);

		if (length)
			fwrite(s, 1, length, out);
		else if (*s >= 0x80)
			fputs("\\ufffd", out);
		else if (*s < ' ')
			fprintf(out, "\\u%04x", *s);
		else if (*s == '"' || *s == '\\')
			fprintf(out, "\\%c", *s);
		else
			fputc(*s, out);
		s += length ? length : 1;
	}
	fputc('"', out);
}

static void new_line(const struct json *json)
{
	if (!json->one_line)
		fprintf(json->out, "\n%*s", 2 * json->depth, "");
}

static void begin_member(struct json *json, const char *key)
{
	if (json->has_members)
		fputc(',', json->out);
	json->has_members = true;
	if (json->depth)
		new_line(json);
	if (key) {
		put_string(json->out, key);
		fputs(": ", json->out);
	}
}

static void begin(struct json *json, const char *key, char bracket)
{
	begin_member(json, key);
	fputc(bracket, json->out);
	json->depth++;
	json->has_members = false;
}

static void end(struct json *json, char bracket)
{
	json->depth--;
	if (json->has_members)
		new_line(json);
	fputc(bracket, json->out);
	json->has_members = true;
	if (!json->depth)
		fputc('\n', json->out);
}

void json_begin_object(struct json *json, const char *key)
{
	begin(json, key, '{');
}

void json_end_object(struct json *json)
{
	end(json, '}');
}

void json_begin_array(struct json *json, const char *key)
{
	begin(json, key, '[');
}

void json_end_array(struct json *json)
{
	end(json, ']');
}

void json_string(struct json *json, const char *key, const char *value)
{
	begin_member(json, key);
	put_string(json->out, value);
}

void json_uint(struct json *json, const char *key, uint64_t value)
{
	begin_member(json, key);
	fprintf(json->out, "%" PRIu64, value);
}

void json_double(struct json *json, const char *key, double value)
{
	begin_member(json, key);
	if (isfinite(value))
		fprintf(json->out, "%.9g", value);
	else
		fputs("null", json->out);
}

void json_bool(struct json *json, const char *key, bool value)
{
	begin_member(json, key);
	fputs(value ? "true" : "false", json->out);
}

void json_null(struct json *json, const char *key)
{
	begin_member(json, key);
	fputs("null", json->out);
}
