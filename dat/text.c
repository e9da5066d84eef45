// SPDX-License-Identifier: BSD-2-Clause
/* Decodes text in any usual encoding, and undoes what word processors do to it. */
#include <stdint.h>
#include <string.h>

#include "text.h"

enum {
	DROP = 0,
	BYTE_ORDER_MARK = 0xfeff,
	MAX_UTF8 = 4,
};

static const struct {
	uint32_t first, last;
	char plain;
} lookalikes[] = {
	{ 0, 0, ' ' },
	{ '\t', '\t', ' ' },
	{ '\v', '\f', ' ' },
	{ 0x1a, 0x1a, DROP }, /* the end-of-file mark of DOS */
	{ 0x91, 0x92, '\'' }, /* Windows-1252 */
	{ 0x93, 0x94, '"' },
	{ 0xa0, 0xa0, ' ' },
	{ 0xab, 0xab, '"' },
	{ 0xad, 0xad, DROP },
	{ 0xbb, 0xbb, '"' },
	{ 0x2000, 0x200a, ' ' },
	{ 0x200b, 0x200f, DROP },
	{ 0x2010, 0x2011, '-' },
	{ 0x2018, 0x201b, '\'' },
	{ 0x201c, 0x201f, '"' },
	{ 0x2028, 0x2029, '\n' },
	{ 0x202f, 0x202f, ' ' },
	{ 0x2033, 0x2033, '"' },
	{ 0x2060, 0x2060, DROP },
	{ 0x3000, 0x3000, ' ' },
	{ BYTE_ORDER_MARK, BYTE_ORDER_MARK, DROP }, /* anywhere: files get concatenated */
};

struct character {
	uint32_t code;
	size_t length;
	char bytes[MAX_UTF8];
};

static uint32_t unit_at(const struct dat_text *text, const unsigned char *at)
{
	uint32_t value = 0;

	for (size_t i = 0; i < text->unit; i++)
		value = value << 8 | at[text->big_endian ? i : text->unit - 1 - i];
	return value;
}

/* A byte that is not part of a UTF-8 sequence stands for itself, and is kept. */
static struct character read_narrow(struct dat_text *text)
{
	const unsigned char *at = text->next;
	size_t length = at[0] >= 0xf0 ? 4 : at[0] >= 0xe0 ? 3 : at[0] >= 0xc2 ? 2 : 1;
	struct character c = { .code = at[0], .length = 1 };
	uint32_t code = at[0] & (0x7fU >> length);
	size_t i;

	for (i = 1; i < length && at + i < text->end && (at[i] & 0xc0) == 0x80; i++)
		code = code << 6 | (at[i] & 0x3f);
	if (length > 1 && i == length && code >= 0x80) {
		c.code = code;
		c.length = length;
	}
	memcpy(c.bytes, at, c.length);
	text->next += c.length;
	return c;
}

static struct character read_wide(struct dat_text *text)
{
	static const unsigned char lead[MAX_UTF8 + 1] = { 0, 0, 0xc0, 0xe0, 0xf0 };
	uint32_t code = unit_at(text, text->next);
	struct character c = { 0 };

	text->next += text->unit;
	if ((code & ~0x3ffU) == 0xd800 && !dat_text_at_end(text) &&
	    (unit_at(text, text->next) & ~0x3ffU) == 0xdc00) {
		code = 0x10000 + ((code & 0x3ff) << 10 | (unit_at(text, text->next) & 0x3ff));
		text->next += text->unit;
	}
	c.code = code;
	c.length = code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
	for (size_t i = c.length - 1; i; i--, code >>= 6)
		c.bytes[i] = (char)(0x80 | (code & 0x3f));
	c.bytes[0] = (char)(lead[c.length] | code);
	return c;
}

static struct character read_plain(struct dat_text *text)
{
	struct character c = text->unit == 1 ? read_narrow(text) : read_wide(text);

	for (size_t i = 0; i < sizeof(lookalikes) / sizeof(lookalikes[0]); i++) {
		const char plain = lookalikes[i].plain;

		if (c.code < lookalikes[i].first)
			break;
		if (c.code <= lookalikes[i].last)
			return (struct character){ plain, plain != DROP, { plain } };
	}
	return c;
}

/* Wide text begins with a byte-order mark, or else with an ASCII character. */
static void detect_encoding(struct dat_text *text, size_t size)
{
	for (text->unit = 4; text->unit > 1; text->unit /= 2) {
		for (int big = 0; big < 2 && size >= text->unit; big++) {
			uint32_t first;

			text->big_endian = big;
			first = unit_at(text, text->next);
			if (first == BYTE_ORDER_MARK || (first && first < 0x80))
				return;
		}
	}
}

bool dat_text_init(struct dat_text *text, const void *data, size_t size)
{
	uint32_t previous = ' ', any = 0;

	*text = (struct dat_text){ .next = data };
	detect_encoding(text, size);
	size -= size % text->unit;
	text->end = text->next + size;

	/* Zeros after a word are padding. Before one, or alone, they mean binary data. */
	for (const unsigned char *at = text->next; at < text->end; at += text->unit) {
		const uint32_t unit = unit_at(text, at);

		if (!previous && unit > ' ')
			return false;
		any |= unit;
		previous = unit;
	}
	return any || !size;
}

/* After a CR: takes the LF, and the further CRs that repeated conversion puts before it. */
static void finish_crlf(struct dat_text *text)
{
	const unsigned char *at = text->next;

	if (at < text->end && unit_at(text, at) == '\r')
		at += text->unit;
	if (at < text->end && unit_at(text, at) == '\n')
		text->next = at + text->unit;
}

bool dat_text_line(struct dat_text *text, char *line, size_t size)
{
	size_t used = 0;
	bool fits = true;

	while (!dat_text_at_end(text)) {
		const struct character c = read_plain(text);

		if (c.code == '\r')
			finish_crlf(text);
		if (c.code == '\r' || c.code == '\n')
			break;
		fits = fits && used + c.length < size;
		if (fits) {
			memcpy(line + used, c.bytes, c.length);
			used += c.length;
		}
	}
	line[used] = '\0';
	return fits;
}
