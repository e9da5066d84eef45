// SPDX-License-Identifier: BSD-2-Clause
/* Messages for people, on stderr or in syslog. */
#include <stdarg.h>
#include <stdio.h>
#include <sys/resource.h>
#include <syslog.h>
#include <unistd.h>

#include "dapl/backend/log.h"
#include "dapl/backend/wait.h"
#include "dat/stamp.h"

static atomic_uint log_types = DAPL_LOG_ERROR | DAPL_LOG_WARNING;
static atomic_uint log_destinations = DAPL_LOG_STDERR;
static atomic_bool overridden;
/* Read at each open: on the event thread, that would race with the consumer's setenv(). */
static atomic_int rank = -1;

void dapl_log_configure(unsigned int types, unsigned int destinations)
{
	if (!dapl_load(&overridden))
		dapl_store(&log_types, types);
	dapl_store(&log_destinations, destinations);
	dapl_store(&rank, dat_rank(environ));
}

int dapl_rank(void)
{
	return dapl_load(&rank);
}

void dapl_log_override(unsigned int types)
{
	dapl_store(&overridden, true);
	dapl_store(&log_types, types);
}

unsigned int dapl_log_types(void)
{
	return dapl_load(&log_types);
}

const char *dapl_event_name(DAT_EVENT_NUMBER number)
{
#define NAME(event)                               \
	{                                         \
		(DAT_EVENT_NUMBER)(event), #event \
	}
	static const struct {
		DAT_EVENT_NUMBER number;
		const char *name;
	} names[] = {
		NAME(DAT_DTO_COMPLETION_EVENT),
		NAME(DAT_RMR_BIND_COMPLETION_EVENT),
		NAME(DAT_CONNECTION_REQUEST_EVENT),
		NAME(DAT_CONNECTION_EVENT_ESTABLISHED),
		NAME(DAT_CONNECTION_EVENT_PEER_REJECTED),
		NAME(DAT_CONNECTION_EVENT_NON_PEER_REJECTED),
		NAME(DAT_CONNECTION_EVENT_ACCEPT_COMPLETION_ERROR),
		NAME(DAT_CONNECTION_EVENT_DISCONNECTED),
		NAME(DAT_CONNECTION_EVENT_BROKEN),
		NAME(DAT_CONNECTION_EVENT_TIMED_OUT),
		NAME(DAT_CONNECTION_EVENT_UNREACHABLE),
		NAME(DAT_ASYNC_ERROR_EVD_OVERFLOW),
		NAME(DAT_ASYNC_ERROR_IA_CATASTROPHIC),
		NAME(DAT_ASYNC_ERROR_EP_BROKEN),
		NAME(DAT_ASYNC_ERROR_TIMED_OUT),
		NAME(DAT_ASYNC_ERROR_PROVIDER_INTERNAL_ERROR),
		NAME(DAT_HA_DOWN_TO_1),
		NAME(DAT_HA_UP_TO_MULTI_PATH),
		NAME(DAT_SOFTWARE_EVENT),
		NAME(DAT_IB_DTO_EVENT),
		NAME(DAT_IB_UD_CONNECTION_REQUEST_EVENT),
		NAME(DAT_IB_UD_CONNECTION_EVENT_ESTABLISHED),
		NAME(DAT_IB_UD_CONNECTION_REJECT_EVENT),
		NAME(DAT_IB_UD_CONNECTION_ERROR_EVENT),
	};
#undef NAME

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (names[i].number == number)
			return names[i].name;
	return "of no known kind";
}

/* One write a line, so that the lines of many ranks do not interleave. */
__attribute__((format(printf, 2, 0))) static void emit(int priority, const char *format,
						       va_list args)
{
	const struct dapl_cancel cancel = dapl_cancel_disable();
	const unsigned int destinations = dapl_load(&log_destinations);
	const int error = errno;
	char text[512];
	char line[sizeof("dapl-ng[2147483647]: ") + sizeof(text) + sizeof(struct dat_stamp)];
	size_t length;

	vsnprintf(text, sizeof(text), format, args);
	length = (size_t)snprintf(line, sizeof(line), "dapl-ng[%d]: %s%s", getpid(), text,
				  dat_stamp(dapl_rank()).text);
	if (destinations & DAPL_LOG_SYSLOG)
		syslog(priority, "%s", line);
	if (destinations & DAPL_LOG_STDERR) {
		line[length] = '\n';
		dapl_write(STDERR_FILENO, line, length + 1);
	}
	dapl_cancel_restore(&cancel);
	errno = error;
}

void dapl_log(enum dapl_log_type type, const char *format, ...)
{
	va_list args;

	if (!(dapl_load(&log_types) & type))
		return;
	va_start(args, format);
	emit(type <= DAPL_LOG_WARNING ? LOG_WARNING : LOG_DEBUG, format, args);
	va_end(args);
}

void dapl_print(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	emit(LOG_INFO, format, args);
	va_end(args);
}

DAT_RETURN dapl_exhausted(DAT_RETURN_SUBTYPE resource, const char *what)
{
	struct rlimit limit;

	if ((errno == EMFILE || errno == ETOOMANYREFS) && !getrlimit(RLIMIT_NOFILE, &limit))
		dapl_error(
			"cannot %s: the limit of %llu open descriptors is reached (raise `ulimit -n`)",
			what, (unsigned long long)limit.rlim_cur);
	else if (errno == ENOMEM && !getrlimit(RLIMIT_AS, &limit) &&
		 limit.rlim_cur != RLIM_INFINITY)
		dapl_error("cannot %s: the memory limit is %llu KiB (raise `ulimit -v`)", what,
			   (unsigned long long)limit.rlim_cur / 1024);
	else if (errno == EFBIG && !getrlimit(RLIMIT_FSIZE, &limit))
		dapl_error("cannot %s: the file size limit is %llu KiB (raise `ulimit -f`)", what,
			   (unsigned long long)limit.rlim_cur / 1024);
	else if (errno == ENOMEM)
		dapl_error(
			"cannot %s: out of memory, or at a limit of the device or of vm.max_map_count",
			what);
	else
		dapl_error("cannot %s: %m", what);
	return DAPL_ERROR(DAT_INSUFFICIENT_RESOURCES, resource);
}

DAT_RETURN dapl_bad_memory(const void *address, size_t length)
{
	dapl_error(
		"cannot register %zu bytes at %p: they are not mapped, or not with the rights asked for",
		length, address);
	return DAPL_BAD_ARG(3);
}
