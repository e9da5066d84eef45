// SPDX-License-Identifier: BSD-2-Clause
/* Runs the suite of the dat.conf reader and the registry, each test in its own process. */
#include <stdlib.h>

#include "suites.h"

int main(void)
{
	TCase *const cases[] = { reader_case(), registry_case(), threads_case() };
	Suite *suite = suite_create("registry");
	SRunner *runner = srunner_create(suite);
	int failed;

	for (int i = 0; i < COUNT(cases); i++) {
		tcase_set_timeout(cases[i], 120);
		suite_add_tcase(suite, cases[i]);
	}
	/* The registry reads dat.conf once in a process. */
	srunner_set_fork_status(runner, CK_FORK);
	srunner_run_all(runner, CK_ENV);
	failed = srunner_ntests_failed(runner);
	srunner_free(runner);
	return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
