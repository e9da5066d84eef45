/* SPDX-License-Identifier: BSD-2-Clause */
/* Writes an indented JSON document. */
#ifndef TOOLS_JSON_H
#define TOOLS_JSON_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* Set out and perhaps one_line, and zero the rest. */
struct json {
	FILE *out;
	bool one_line; /* nothing is indented, and a newline comes only after each document */
	int depth;
	bool has_members; /* of the innermost open object or array */
};

/* The key is NULL inside an array, and for the document itself. */
void json_begin_object(struct json *json, const char *key);
void json_end_object(struct json *json);
void json_begin_array(struct json *json, const char *key);
void json_end_array(struct json *json);

/* A byte that is not valid UTF-8 becomes U+FFFD. */
void json_string(struct json *json, const char *key, const char *value);
void json_uint(struct json *json, const char *key, uint64_t value);
/* An infinity or a NaN becomes null. */
void json_double(struct json *json, const char *key, double value);
void json_bool(struct json *json, const char *key, bool value);
void json_null(struct json *json, const char *key);

#endif
