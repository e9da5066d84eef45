// SPDX-License-Identifier: BSD-2-Clause
/* Messages, chosen by DAT_DBG_TYPE and sent where DAT_DBG_DEST says. */
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <syslog.h>
#include <unistd.h>

#include "internal.h"
#include "stamp.h"
#include "variables.h"

enum {
	TO_STDERR = 0x1,
	TO_SYSLOG = 0x2,
};

void dat_log(enum dat_log_type type, const char *format, ...)
{
	char message[PATH_MAX + 512];
	unsigned int destination;
	struct dat_stamp stamp;
	va_list args;

	if (!(dat_variable_read(VAR_DAT_DBG_TYPE).number & type))
		return;
	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);

	stamp = dat_stamp(dat_rank(environ));
	destination = dat_variable_read(VAR_DAT_DBG_DEST).number;
	if (destination & TO_STDERR)
		fprintf(stderr, "%s%s\n", message, stamp.text);
	if (destination & TO_SYSLOG)
		syslog(LOG_USER | (type == DAT_LOG_ERROR ? LOG_ERR : LOG_DEBUG), "%s%s", message,
		       stamp.text);
}
