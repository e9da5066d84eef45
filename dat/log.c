// SPDX-License-Identifier: BSD-2-Clause
/* Messages, chosen by DAT_DBG_TYPE and sent where DAT_DBG_DEST says. */
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <syslog.h>

#include "internal.h"

enum {
	TO_STDERR = 0x1,
	TO_SYSLOG = 0x2,
};

static unsigned long setting(const char *name, unsigned long fallback)
{
	const char *text = secure_getenv(name);
	unsigned long value;
	char *end;

	if (!text)
		return fallback;
	value = strtoul(text, &end, 0);
	return end == text ? fallback : value;
}

void dat_log(enum dat_log_type type, const char *format, ...)
{
	char message[PATH_MAX + 512];
	unsigned long destination;
	va_list args;

	if (!(setting("DAT_DBG_TYPE", DAT_LOG_ERROR) & type))
		return;
	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);

	destination = setting("DAT_DBG_DEST", TO_STDERR);
	if (destination & TO_STDERR)
		fprintf(stderr, "%s\n", message);
	if (destination & TO_SYSLOG)
		syslog(LOG_USER | (type == DAT_LOG_ERROR ? LOG_ERR : LOG_DEBUG), "%s", message);
}
