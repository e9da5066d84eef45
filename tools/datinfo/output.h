/* SPDX-License-Identifier: BSD-2-Clause */
/* Writes named values, as aligned text or as JSON. */
#ifndef DATINFO_OUTPUT_H
#define DATINFO_OUTPUT_H

#include "tools/common/json.h"

struct output {
	FILE *file;
	bool is_json;
	struct json json;
	int key_width; /* of the text */
};

/* This prints nothing in JSON, and the next four nothing in text. */
void print_line(const struct output *out, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

void begin_object(struct output *out, const char *key);
void end_object(struct output *out);
void begin_array(struct output *out, const char *key);
void end_array(struct output *out);

/* In text, an empty value is left out. */
void put_text(struct output *out, const char *key, const char *value);
void put_number(struct output *out, const char *key, uint64_t value);
void put_flag(struct output *out, const char *key, bool value);

#endif
