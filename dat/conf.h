/* SPDX-License-Identifier: BSD-2-Clause */
/* The dat.conf reader. It keeps no state and prints nothing: results go to a sink. */
#ifndef DAT_CONF_H
#define DAT_CONF_H

#include <stdbool.h>
#include <stddef.h>

#include "api.h"

/* The versions of the API that our libraries serve. */
enum dat_api {
	DAT_API_OTHER,
	DAT_API_1_2,
	DAT_API_2_0,
};

static inline enum dat_api dat_api_of(const DAT_PROVIDER_INFO *info)
{
	if (info->dapl_version_major == 1 && info->dapl_version_minor == 2)
		return DAT_API_1_2;
	return info->dapl_version_major == 2 && !info->dapl_version_minor ? DAT_API_2_0 :
									    DAT_API_OTHER;
}

enum {
	DAT_CONF_MAX_FILE = 1024 * 1024,
	DAT_CONF_MAX_LINE = 4096,
};

/* One user-level entry. Its strings last until the sink returns. */
struct dat_conf_entry {
	DAT_PROVIDER_INFO info;
	bool is_default;
	const char *library;
	const char *ia_params; /* "name number", or empty */
	unsigned int line;
};

struct dat_conf_sink {
	void (*entry)(void *context, const struct dat_conf_entry *entry);
	/* Line 0 means that the whole file is refused. */
	void (*error)(void *context, unsigned int line, const char *cause);
	void *context;
};

/* Takes any bytes, in time linear in size. */
void dat_conf_parse(const void *data, size_t size, const struct dat_conf_sink *sink);

/* The file that DAT_OVERRIDE names, or null. */
const char *dat_conf_override(void);
/* Is it set, and to a file other than those that are looked for without it? */
bool dat_conf_is_private(void);
/* The file in force, or null if there is none. */
const char *dat_conf_path(void);
/* A further file, whose lines for DAT 1.2 count too, or null. */
const char *dat_conf_compat_path(void);
void dat_conf_read(const char *path, const struct dat_conf_sink *sink);

#endif
