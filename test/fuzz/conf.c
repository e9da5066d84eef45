// SPDX-License-Identifier: BSD-2-Clause
/* Fuzz the dat.conf reader: the input is the file. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "dat/conf.h"
#include "fuzz.h"

static int file;
static char path[64];

struct reading {
	size_t size;
	unsigned int line;
	unsigned int entries;
	bool refused;
};

static bool is_printable(const char *text)
{
	for (; *text; text++)
		if ((unsigned char)*text < ' ' || *text == 0x7f)
			return false;
	return true;
}

/* Each line gets one verdict at most, in order, and a file that is refused gets no other. */
static void note_line(struct reading *reading, unsigned int line)
{
	REQUIRE(!reading->refused);
	REQUIRE(line ? line > reading->line && line <= reading->size : !reading->line);
	reading->line = line;
	reading->refused = !line;
}

static void on_entry(void *context, const struct dat_conf_entry *entry)
{
	const char *name = entry->info.ia_name;
	const char *params = entry->ia_params;
	struct reading *reading = context;

	REQUIRE(entry->line);
	note_line(reading, entry->line);
	reading->entries++;
	REQUIRE(*name && memchr(name, '\0', sizeof(entry->info.ia_name)) && is_printable(name));
	REQUIRE(*entry->library && is_printable(entry->library));
	REQUIRE(is_printable(params) && !strstr(params, "  "));
	REQUIRE(!*params || (*params != ' ' && strchr(params, ' ') && strrchr(params, ' ')[1]));
}

static void on_error(void *context, unsigned int line, const char *cause)
{
	note_line(context, line);
	REQUIRE(*cause && is_printable(cause));
	GOAL("a file that is not text", !line);
	GOAL("a line that is too long", strstr(cause, "longer than"));
	GOAL("a fault in the last field that is checked", strstr(cause, "provider version"));
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	(void)argc, (void)argv;
	file = memfd_create("dat.conf", MFD_CLOEXEC);
	REQUIRE(file >= 0);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", file);
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct reading parsed = { .size = size };
	struct reading read = parsed;

	/* The file's buffer is larger than its contents, so only this sees a read past the end. */
	dat_conf_parse(data, size, &(struct dat_conf_sink){ on_entry, on_error, &parsed });
	GOAL("an entry", parsed.entries);
	GOAL("an entry in wide characters", parsed.entries && !(data[2] && data[3]));

	/* That buffer is slow to allocate under AddressSanitizer. */
	if (size % 16)
		return 0;
	REQUIRE(!ftruncate(file, 0) && pwrite(file, data, size, 0) == (ssize_t)size);
	dat_conf_read(path, &(struct dat_conf_sink){ on_entry, on_error, &read });
	REQUIRE(read.entries == parsed.entries && read.line == parsed.line);
	GOAL("an entry from a file", read.entries);
	return 0;
}
