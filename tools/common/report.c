// SPDX-License-Identifier: BSD-2-Clause
/* How the tools report errors, DAT's among them. */
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "dat/stamp.h"
#include "tools/common/report.h"

static const char *current_role;

void report_set_role(const char *role)
{
	current_role = role;
}

/* One write, so that the lines of two processes do not mix. */
__attribute__((format(printf, 1, 0))) static void vreport(const char *format, va_list args)
{
	char text[1024];

	vsnprintf(text, sizeof(text), format, args);
	fprintf(stderr, "%s%s%s: %s\n", program_invocation_short_name, current_role ? " " : "",
		current_role ? current_role : "", text);
}

void report(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vreport(format, args);
	va_end(args);
}

void fatal(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vreport(format, args);
	va_end(args);
	exit(EXIT_FAILURE);
}

void bad_usage(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vreport(format, args);
	va_end(args);
	fprintf(stderr, "Try '%s --help'.\n", program_invocation_short_name);
	exit(EXIT_USAGE);
}

void fatal_return(DAT_RETURN ret, const char *action)
{
	const struct return_text code = describe_return(ret);

	fatal("cannot %s: %s", action, code.text);
}

void flush_output(FILE *out)
{
	if (fflush(out) || ferror(out))
		fatal("cannot write the output: %s", strerror(errno));
}

FILE *reserve_stdout(void)
{
	const int fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	FILE *out = fd < 0 ? NULL : fdopen(fd, "w");

	if (!out || dup2(STDERR_FILENO, STDOUT_FILENO) < 0)
		fatal("cannot set up the output: %s", strerror(errno));
	return out;
}

struct return_text describe_return(DAT_RETURN ret)
{
	struct return_text out;

	snprintf(out.text, sizeof(out.text), "%s", dat_return_name(ret).text);
	return out;
}

const char *describe_event(DAT_EVENT_NUMBER number)
{
	switch (number) {
	case DAT_CONNECTION_EVENT_ESTABLISHED:
		return "connected (ESTABLISHED)";
	case DAT_CONNECTION_EVENT_PEER_REJECTED:
		return "the peer refused (PEER_REJECTED)";
	case DAT_CONNECTION_EVENT_NON_PEER_REJECTED:
		return "nothing listens there, or it is busy (NON_PEER_REJECTED)";
	case DAT_CONNECTION_EVENT_ACCEPT_COMPLETION_ERROR:
		return "the peer left before the accept (ACCEPT_COMPLETION_ERROR)";
	case DAT_CONNECTION_EVENT_DISCONNECTED:
		return "the peer disconnected (DISCONNECTED)";
	case DAT_CONNECTION_EVENT_BROKEN:
		return "the connection broke (BROKEN)";
	case DAT_CONNECTION_EVENT_TIMED_OUT:
		return "no answer in time (TIMED_OUT)";
	case DAT_CONNECTION_EVENT_UNREACHABLE:
		return "this adapter cannot reach that host (UNREACHABLE)";
	default:
		return "an unexpected event";
	}
}

const char *describe_status(DAT_DTO_COMPLETION_STATUS status)
{
#define NAME(value) [value] = #value
	static const char *const names[] = {
		NAME(DAT_DTO_SUCCESS),
		NAME(DAT_DTO_ERR_FLUSHED),
		NAME(DAT_DTO_ERR_LOCAL_LENGTH),
		NAME(DAT_DTO_ERR_LOCAL_EP),
		NAME(DAT_DTO_ERR_LOCAL_PROTECTION),
		NAME(DAT_DTO_ERR_BAD_RESPONSE),
		NAME(DAT_DTO_ERR_REMOTE_ACCESS),
		NAME(DAT_DTO_ERR_REMOTE_RESPONDER),
		NAME(DAT_DTO_ERR_TRANSPORT),
		NAME(DAT_DTO_ERR_RECEIVER_NOT_READY),
		NAME(DAT_DTO_ERR_PARTIAL_PACKET),
		NAME(DAT_RMR_OPERATION_FAILED),
		NAME(DAT_DTO_ERR_LOCAL_MM_ERROR),
	};
#undef NAME

	return (size_t)status < sizeof(names) / sizeof(*names) ? names[status] : "unknown status";
}
