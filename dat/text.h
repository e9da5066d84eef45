/* SPDX-License-Identifier: BSD-2-Clause */
/* Text as editors save it, read as lines of UTF-8 with plain blanks and quotes. */
#ifndef DAT_TEXT_H
#define DAT_TEXT_H

#include <stdbool.h>
#include <stddef.h>

struct dat_text {
	char *utf8;
	const char *next;
	char *end;
	const char *encoding; /* of the data, as iconv names it */
};

/* Returns 0, ENOMEM, EILSEQ if the data is not text, or EINVAL if iconv lacks its encoding. */
int dat_text_init(struct dat_text *text, const void *data, size_t size);
void dat_text_fini(struct dat_text *text);

static inline bool dat_text_at_end(const struct dat_text *text)
{
	return text->next == text->end;
}

/* Consumes one line. Fails if it does not fit in size bytes, with its terminator. */
bool dat_text_line(struct dat_text *text, char *line, size_t size);

#endif
