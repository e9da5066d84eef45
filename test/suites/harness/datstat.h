/* SPDX-License-Identifier: BSD-2-Clause */
/* Run this build's datstat. The test program must be in the build's directory test/. */
#ifndef TEST_DATSTAT_H
#define TEST_DATSTAT_H

#include "harness.h"

/* Short waits count as stuck, and a slow machine does not count as silent. */
#define QUICKLY "--interval 0.02 --timeout 20 "

struct report {
	int status;
	char text[32768]; /* the end of stdout and stderr */
};

/* The shell reads the arguments, so they may end in a pipe. */
__attribute__((format(printf, 1, 2))) const struct report *datstat(const char *format, ...);
/* Look into @pid until the report holds @words. */
const struct report *datstat_until(pid_t pid, const char *words);

#define expect_words(report, ...) expect_words_at(HERE, report, true, __VA_ARGS__)
#define expect_no_words(report, ...) expect_words_at(HERE, report, false, __VA_ARGS__)
__attribute__((format(printf, 5, 6))) void expect_words_at(const char *file, int line,
							   const struct report *report, bool wanted,
							   const char *format, ...);
#define expect_status(report, want)                                                       \
	ck_assert_msg((report)->status == (want), "status %d: %.2000s", (report)->status, \
		      (report)->text)

#endif
