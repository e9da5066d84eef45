// SPDX-License-Identifier: BSD-2-Clause
/* Converts text to UTF-8 with iconv, and undoes what word processors do to it. */
#include <errno.h>
#include <iconv.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "text.h"

struct encoding {
	const char *name;
	size_t unit;	 /* bytes in a code unit */
	size_t low_byte; /* which of them holds an ASCII character */
	const char *mark;
};

/* The characters from first to last, which are equally long, are read as plain. */
struct lookalike {
	const char *first, *last, *plain;
};

static const struct lookalike in_utf8[] = {
	{ "\t", "\t", " " },
	{ "\v", "\f", " " },
	{ "\x1a", "\x1a", "" },		 /* the end-of-file mark of DOS */
	{ "\xc2\x91", "\xc2\x92", "'" }, /* Windows-1252 that was taken for Latin-1 */
	{ "\xc2\x93", "\xc2\x94", "\"" },
	{ "\u00a0", "\u00a0", " " },
	{ "\u00ab", "\u00ab", "\"" },
	{ "\u00ad", "\u00ad", "" },
	{ "\u00bb", "\u00bb", "\"" },
	{ "\u2000", "\u200a", " " },
	{ "\u200b", "\u200f", "" },
	{ "\u2010", "\u2011", "-" },
	{ "\u2018", "\u201b", "'" },
	{ "\u201c", "\u201f", "\"" },
	{ "\u2028", "\u2029", "\n" },
	{ "\u202f", "\u202f", " " },
	{ "\u2033", "\u2033", "\"" },
	{ "\u2060", "\u2060", "" },
	{ "\u3000", "\u3000", " " },
	{ "\ufeff", "\ufeff", "" }, /* a byte-order mark anywhere: files get concatenated */
	{ 0 },
};

static const struct lookalike in_windows_1252[] = {
	{ "\x91", "\x92", "'" },
	{ "\x93", "\x94", "\"" },
	{ "\xa0", "\xa0", " " },
	{ "\xab", "\xab", "\"" },
	{ "\xad", "\xad", "" },
	{ "\xbb", "\xbb", "\"" },
	{ 0 },
};

/* Copies a lookalike's plain form, or else one byte. Returns how many bytes that has used up. */
static size_t copy_plain(const struct lookalike *table, const char *in, size_t left, char **out)
{
	for (; table->first && (unsigned char)*in >= (unsigned char)*table->first; table++) {
		const size_t length = strlen(table->first);

		if (length <= left && memcmp(in, table->first, length) >= 0 &&
		    memcmp(in, table->last, length) <= 0) {
			*out = mempcpy(*out, table->plain, strlen(table->plain));
			return length;
		}
	}
	*(*out)++ = *in;
	return 1;
}

/* Wide text begins with a byte-order mark, or else with an ASCII character. */
static const struct encoding *encoding_of(const char *data, size_t size)
{
	static const struct encoding encodings[] = {
		{ "UTF-32LE", 4, 0, "\xff\xfe\0\0" },
		{ "UTF-32BE", 4, 3, "\0\0\xfe\xff" },
		{ "UTF-16LE", 2, 0, "\xff\xfe" },
		{ "UTF-16BE", 2, 1, "\xfe\xff" },
		{ "UTF-8", 1, 0, "" }, /* built into glibc: it needs no gconv module */
	};
	const struct encoding *e;

	for (e = encodings; e->unit > 1; e++) {
		char ascii[4] = "";

		if (size < e->unit)
			continue;
		ascii[e->low_byte] = (char)(data[e->low_byte] & 0x7f);
		if (!memcmp(data, e->mark, e->unit) ||
		    (ascii[e->low_byte] && !memcmp(data, ascii, e->unit)))
			break;
	}
	return e;
}

/* What does not convert costs no entry: it is usually in a comment, or is a pasted quote. */
static int convert(struct dat_text *text, const struct encoding *from, char *in, size_t left)
{
	size_t room = 2 * left;
	iconv_t converter = iconv_open("UTF-8", from->name);

	if ((intptr_t)converter == -1)
		return errno == EINVAL ? EINVAL : ENOMEM;
	while (iconv(converter, &in, &left, &text->end, &room) == (size_t)-1) {
		if (from->unit == 1)
			copy_plain(in_windows_1252, in, 1, &text->end);
		else
			*text->end++ = '?';
		in += from->unit;
		left -= from->unit;
		room--;
	}
	iconv_close(converter);
	return 0;
}

/* Zeros after a word are padding. Before one, or alone, they mean binary data. */
static bool is_binary(const char *at, const char *end)
{
	bool only_zeros = at < end;

	for (; at < end; at++) {
		if (!*at && at + 1 < end && (unsigned char)at[1] > ' ')
			return true;
		only_zeros = only_zeros && !*at;
	}
	return only_zeros;
}

int dat_text_init(struct dat_text *text, const void *data, size_t size)
{
	const struct encoding *from = encoding_of(data, size);
	char *utf8 = malloc(2 * size + 1), *out = utf8;
	int error;

	*text = (struct dat_text){ utf8, utf8, utf8, from->name };
	error = utf8 ? convert(text, from, (char *)data, size - size % from->unit) : ENOMEM;
	if (!error && is_binary(utf8, text->end))
		error = EILSEQ;
	if (error) {
		free(utf8);
		return error;
	}
	for (const char *in = utf8; in < text->end;)
		in += copy_plain(in_utf8, in, text->end - in, &out);
	text->end = out;
	*out = '\0';
	return 0;
}

void dat_text_fini(struct dat_text *text)
{
	free(text->utf8);
}

bool dat_text_line(struct dat_text *text, char *line, size_t size)
{
	size_t length = 0;

	for (; !dat_text_at_end(text) && *text->next != '\r' && *text->next != '\n'; text->next++)
		if (++length < size)
			line[length - 1] = (char)(*text->next ? *text->next : ' ');
	line[length < size ? length : 0] = '\0';

	/* Converting a file to CRLF twice doubles the CR. */
	if (!strncmp(text->next, "\r\r\n", 3))
		text->next += 3;
	else if (!strncmp(text->next, "\r\n", 2))
		text->next += 2;
	else if (!dat_text_at_end(text))
		text->next++;
	return length < size;
}
