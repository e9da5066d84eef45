/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Declare tests, and run them. A program that links runner.c gets its main().
 *
 * Each source file is a suite, named for the file. Each TEST() in it is a Check test case of the
 * same name, and runs in a process of its own. Linking the file is all it takes to add them.
 *
 *   --list              print the names of the suites
 *   CK_RUN_SUITE=evd    run one suite
 *   CK_RUN_CASE=name    run one test
 *   CK_INCLUDE_TAGS     run these suites and tests, with blanks between them
 *   CK_EXCLUDE_TAGS     leave these out
 *
 * The last line of output is "N passed, N failed, N skipped". Each skip has a line too, by which
 * scripts/test looks it up in test/expected-skips.
 */
#ifndef TEST_RUNNER_H
#define TEST_RUNNER_H

#include <check.h>

#define ARRAY_SIZE(array) ((int)(sizeof(array) / sizeof((array)[0])))

/* A test that runs @count times, with _i counting up from 0. No END_TEST follows. */
#define TEST_EACH(name, count)                                    \
	static const TTest *name;                                 \
	__attribute__((constructor)) static void name##_add(void) \
	{                                                         \
		runner_add(__FILE__, name, count);                \
	}                                                         \
	START_TEST(name)

#define TEST(name) TEST_EACH(name, 1)

/* Leave a test that does not apply to this adapter or machine. */
#define SKIP(reason)                 \
	do {                         \
		runner_skip(reason); \
		return;              \
	} while (0)

void runner_add(const char *file, const TTest *test, int count);
void runner_skip(const char *reason);

#endif
