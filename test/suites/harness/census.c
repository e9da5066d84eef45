// SPDX-License-Identifier: BSD-2-Clause
/* Count descriptors, threads, mappings, pinned pages and heap. */
#include <dlfcn.h>
#include <err.h>
#include <fcntl.h>
#include <glob.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "census.h"

enum {
	PF_EXITING = 4,
	FIELDS_BEFORE_FLAGS = 7 /* in /proc/PID/stat, from the name on */
};

static long count_files(const char *pattern, bool (*counts)(const char *path))
{
	glob_t found;
	long count = 0;

	if (glob(pattern, GLOB_NOSORT, NULL, &found))
		errx(EXIT_FAILURE, "cannot list %s", pattern);
	for (size_t i = 0; i < found.gl_pathc; i++)
		count += !counts || counts(found.gl_pathv[i]);
	globfree(&found);
	return count;
}

/* A thread stays in /proc for a moment after it is joined, but is marked by then. */
static bool is_running(const char *path)
{
	const int fd = open(path, O_RDONLY | O_CLOEXEC);
	char line[256] = "";
	const char *field;

	if (fd < 0)
		return false;
	field = read(fd, line, sizeof(line) - 1) > 0 ? strrchr(line, ')') : NULL;
	close(fd);
	for (int i = 0; field && i < FIELDS_BEFORE_FLAGS; i++)
		field = strchr(field + 1, ' ');
	return field && !(strtoul(field, NULL, 10) & PF_EXITING);
}

/* Under qemu-user a joined thread runs on for a moment, unmarked. */
static long count_threads(void)
{
	return getenv("DAPL_TEST_EMULATED") ? 0 : count_files("/proc/self/task/*/stat", is_running);
}

static long sum_lines(const char *path, long (*value)(const char *line))
{
	FILE *file = fopen(path, "re");
	char line[1024];
	long sum = 0;

	if (!file)
		err(EXIT_FAILURE, "%s", path);
	while (fgets(line, sizeof(line), file))
		sum += value(line);
	fclose(file);
	return sum;
}

static long is_shared(const char *line)
{
	return strstr(line, " rw-s ") || strstr(line, " r--s ");
}

static long pinned_kib(const char *line)
{
	return strncmp(line, "VmPin:", 6) ? 0 : strtol(line + 6, NULL, 10);
}

struct census census_take(void)
{
	return (struct census){
		.descriptors = count_files("/proc/self/fd/*", NULL),
		.threads = count_threads(),
		.shared_mappings = sum_lines("/proc/self/maps", is_shared),
		.pinned_kib = sum_lines("/proc/self/status", pinned_kib),
	};
}

bool census_equal(struct census a, struct census b)
{
	return !memcmp(&a, &b, sizeof(a));
}

struct census_text census_format(struct census census)
{
	struct census_text out;

	snprintf(out.text, sizeof(out.text),
		 "%ld descriptors, %ld threads, %ld shared mappings, %ld KiB pinned",
		 census.descriptors, census.threads, census.shared_mappings, census.pinned_kib);
	return out;
}

bool heap_is_uncached(void)
{
	const char *tunables = getenv("GLIBC_TUNABLES");

	return tunables && !strcmp(tunables, HEAP_UNCACHED);
}

size_t heap_in_use(void)
{
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
	size_t (*const allocated)(void) =
		(size_t(*)(void))dlsym(RTLD_DEFAULT, "__sanitizer_get_current_allocated_bytes");

	return allocated();
#else
	const struct mallinfo2 info = mallinfo2();

	return info.uordblks + info.hblkhd;
#endif
}
