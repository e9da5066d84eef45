// SPDX-License-Identifier: BSD-2-Clause
/* Capture what the libraries print. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "teardown.h"

static const int streams[] = { STDOUT_FILENO, STDERR_FILENO };

void output_capture(struct output *out)
{
	out->fd = memfd_create("output", MFD_CLOEXEC);
	ck_assert_int_eq(fcntl(out->fd, F_SETFL, O_APPEND), 0);
	for (int i = 0; i < ARRAY_SIZE(streams); i++) {
		out->saved[i] = fcntl(streams[i], F_DUPFD_CLOEXEC, 0);
		ck_assert_int_eq(dup2(out->fd, streams[i]), streams[i]);
	}
}

void output_release(struct output *out)
{
	fflush(stdout);
	for (int i = 0; i < ARRAY_SIZE(streams); i++) {
		ck_assert_int_eq(dup2(out->saved[i], streams[i]), streams[i]);
		close(out->saved[i]);
	}
	memset(out->text, 0, sizeof(out->text));
	ck_assert_int_ge(pread(out->fd, out->text, sizeof(out->text) - 1, 0), 0);
	close(out->fd);
}

int output_count(const struct output *out, const char *words)
{
	int count = 0;

	for (const char *line = out->text; *line;) {
		const size_t length = strcspn(line, "\n");

		count += memmem(line, length, words, strlen(words)) != NULL;
		line += length + (line[length] != '\0');
	}
	return count;
}
