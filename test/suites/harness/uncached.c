// SPDX-License-Identifier: BSD-2-Clause
/* Run what measures the heap in a process in which glibc caches nothing. */
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "teardown.h"

void run_uncached(char *const argv[])
{
	struct output out;
	int status = -1;
	pid_t pid;

	setenv("GLIBC_TUNABLES", HEAP_UNCACHED, 1);
	output_capture(&out);
	if (!posix_spawn(&pid, argv[0], NULL, NULL, argv, environ))
		waitpid(pid, &status, 0);
	output_release(&out);
	ck_assert_msg(!status, "%s ended with wait status %#x: %.1000s", argv[0], status, out.text);
}

bool rerun_uncached(void)
{
	if (heap_is_uncached())
		return false;
	setenv("CK_RUN_CASE", tcase_name(), 1);
	run_uncached((char *const[]){ "/proc/self/exe", NULL });
	return true;
}
