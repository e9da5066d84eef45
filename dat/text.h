/* SPDX-License-Identifier: BSD-2-Clause */
/* Text as editors save it, read as lines of UTF-8 with plain blanks and quotes. */
#ifndef DAT_TEXT_H
#define DAT_TEXT_H

#include <stdbool.h>
#include <stddef.h>

struct dat_text {
	const unsigned char *next;
	const unsigned char *end;
	size_t unit; /* bytes in a code unit: 1, 2 or 4 */
	bool big_endian;
};

/* Fails if the data is not text. */
bool dat_text_init(struct dat_text *text, const void *data, size_t size);

static inline bool dat_text_at_end(const struct dat_text *text)
{
	return text->next == text->end;
}

/* Consumes one line. Fails if it does not fit in size bytes, with its terminator. */
bool dat_text_line(struct dat_text *text, char *line, size_t size);

#endif
