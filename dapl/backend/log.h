/* SPDX-License-Identifier: BSD-2-Clause */
/* Messages for people, on stderr or in syslog. */
#ifndef DAPL_BACKEND_LOG_H
#define DAPL_BACKEND_LOG_H

#include "dapl/backend/base.h"

/* The bits of DAPL_DBG_TYPE. */
enum dapl_log_type {
	DAPL_LOG_ERROR = 0x1,
	DAPL_LOG_WARNING = 0x2,
	DAPL_LOG_EVD = 0x4,
	DAPL_LOG_CM = 0x8,
	DAPL_LOG_EP = 0x10,
	DAPL_LOG_UTILITY = 0x20,
	DAPL_LOG_API = 0x100,
};

/* The bits of DAPL_DBG_DEST. */
enum dapl_log_destination {
	DAPL_LOG_STDERR = 0x1,
	DAPL_LOG_SYSLOG = 0x2
};

void dapl_log_configure(unsigned int types, unsigned int destinations);
/* For datstat: log these types from now on, whatever a later open reads in the environment. */
void dapl_log_override(unsigned int types);
unsigned int dapl_log_types(void);
/* What the launcher gave this process, or -1. */
int dapl_rank(void);
const char *dapl_event_name(DAT_EVENT_NUMBER number);

/* Both keep errno. dapl_print() ignores DAPL_DBG_TYPE: it is for what the consumer asked to see. */
__attribute__((cold, format(printf, 2, 3))) void dapl_log(enum dapl_log_type type,
							  const char *format, ...);
__attribute__((cold, format(printf, 1, 2))) void dapl_print(const char *format, ...);

#define dapl_error(...) dapl_log(DAPL_LOG_ERROR, __VA_ARGS__)
#define dapl_warn(...) dapl_log(DAPL_LOG_WARNING, __VA_ARGS__)

/* Say that we cannot do @what, with errno's cause and the limit to raise. Returns the DAT code. */
DAPL_COLD DAT_RETURN dapl_exhausted(DAT_RETURN_SUBTYPE resource, const char *what);

/* Say that a range cannot be registered because of how it is mapped. Returns the DAT code. */
DAPL_COLD DAT_RETURN dapl_bad_memory(const void *address, size_t length);

static inline DAT_RETURN dapl_no_memory(const char *what)
{
	errno = ENOMEM;
	dapl_exhausted(DAT_RESOURCE_MEMORY, what);
	return DAPL_NO_RESOURCE(MEMORY);
}

#endif
