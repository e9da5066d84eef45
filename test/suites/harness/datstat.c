// SPDX-License-Identifier: BSD-2-Clause
/* Run this build's datstat, and look for words in what it says. */
#include <libgen.h>
#include <limits.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/wait.h>
#include <unistd.h>

#include "datstat.h"

static int run_shell(char *command, int output)
{
	char *const argv[] = { "sh", "-c", command, NULL };
	posix_spawn_file_actions_t actions;
	int status = 0;
	pid_t pid;

	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
	posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
	ck_assert_int_eq(posix_spawn(&pid, "/bin/sh", &actions, NULL, argv, environ), 0);
	posix_spawn_file_actions_destroy(&actions);
	ck_assert_int_eq(waitpid(pid, &status, 0), pid);
	ck_assert_msg(WIFEXITED(status), "%s ended with wait status %#x", command, status);
	return WEXITSTATUS(status);
}

const struct report *datstat(const char *format, ...)
{
	static struct report report;
	const int output = memfd_create("datstat", MFD_CLOEXEC);
	char self[PATH_MAX] = "", arguments[1024], command[sizeof(self) + sizeof(arguments) + 32];
	const off_t room = sizeof(report.text) - 1;
	va_list args;

	va_start(args, format);
	vsnprintf(arguments, sizeof(arguments), format, args);
	va_end(args);
	ck_assert_int_gt(readlink("/proc/self/exe", self, sizeof(self) - 1), 0);
	snprintf(command, sizeof(command), "'%s/../.libs/datstat' %s", dirname(self), arguments);
	memset(&report, 0, sizeof(report));
	report.status = run_shell(command, output);
	ck_assert_int_ge(
		pread(output, report.text, room, MAX(lseek(output, 0, SEEK_END) - room, 0)), 0);
	close(output);
	return &report;
}

const struct report *datstat_until(pid_t pid, const char *words)
{
	const uint64_t since = now_us();
	const struct report *report;

	do
		report = datstat(QUICKLY "%d", pid);
	while (!strstr(report->text, words) && now_us() - since < PATIENCE_US);
	expect_words(report, "%s", words);
	return report;
}

void expect_words_at(const char *file, int line, const struct report *report, bool wanted,
		     const char *format, ...)
{
	char words[512];
	va_list args;

	va_start(args, format);
	vsnprintf(words, sizeof(words), format, args);
	va_end(args);
	if (!!strstr(report->text, words) == wanted)
		return;
	fputs(report->text, stdout);
	ck_abort_msg("%s:%d: datstat %s: %s", strrchr(file, '/') + 1, line,
		     wanted ? "did not say" : "said", words);
}
