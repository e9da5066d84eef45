// SPDX-License-Identifier: BSD-2-Clause
/* Run a program, or the test itself, in a new process: some settings are read only at the start. */
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "teardown.h"

void run_program(const char *what, char *const argv[])
{
	struct output out;
	int status = -1;
	pid_t pid;

	output_capture(&out);
	if (!posix_spawn(&pid, argv[0], NULL, NULL, argv, environ))
		waitpid(pid, &status, 0);
	output_release(&out);
	ck_assert_msg(!status, "%s: wait status %#x: %.1000s", what, status, out.text);
}

void rerun_test(const char *what)
{
	setenv("CK_RUN_CASE", tcase_name(), 1);
	setenv("CK_VERBOSITY", "normal", 1);
	run_program(what, (char *const[]){ "/proc/self/exe", NULL });
}
