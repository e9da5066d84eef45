/* SPDX-License-Identifier: BSD-2-Clause */
/* The cases that make up the registry's suite. */
#ifndef TEST_REGISTRY_SUITES_H
#define TEST_REGISTRY_SUITES_H

#include <check.h>

#define COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))
#define ck_assert_contains(text, part) \
	ck_assert_msg(strstr(text, part), "\"%s\" lacks \"%s\"", text, part)

TCase *reader_case(void);
TCase *registry_case(void);
TCase *threads_case(void);

#endif
