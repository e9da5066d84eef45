/* SPDX-License-Identifier: BSD-2-Clause */
/* How the tools report errors, DAT's among them. */
#ifndef TOOLS_REPORT_H
#define TOOLS_REPORT_H

#include <stdio.h>

#include <dat2/udat.h>

enum {
	EXIT_USAGE = 2
};

struct return_text {
	char text[128];
};

/* Puts a word after the program's name in each later message. */
void report_set_role(const char *role);

/* Each writes one line to stderr. fatal() exits with EXIT_FAILURE, bad_usage() with EXIT_USAGE. */
void report(const char *format, ...) __attribute__((format(printf, 1, 2)));
void fatal(const char *format, ...) __attribute__((format(printf, 1, 2), noreturn, cold));
void bad_usage(const char *format, ...) __attribute__((format(printf, 1, 2), noreturn, cold));
void fatal_return(DAT_RETURN ret, const char *action) __attribute__((noreturn, cold));

/* Ends the program with "cannot ACTION: CODE" unless a DAT call succeeded. */
static inline void must(DAT_RETURN ret, const char *action)
{
	if (ret != DAT_SUCCESS)
		fatal_return(ret, action);
}

/* Fatal if anything written to the stream was lost. */
void flush_output(FILE *out);
/* Returns the standard output, and points stdout at stderr: some providers print their errors. */
FILE *reserve_stdout(void);

struct return_text describe_return(DAT_RETURN ret);
const char *describe_event(DAT_EVENT_NUMBER number);
const char *describe_status(DAT_DTO_COMPLETION_STATUS status);

#endif
