// SPDX-License-Identifier: BSD-2-Clause
/* What /proc and /sys say, which needs no answer from the process. */
#include <errno.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "dat/stamp.h"
#include "tools/common/report.h"
#include "tools/datstat/datstat.h"

enum {
	LISTENING = 0x10000 /* among a socket's flags */
};

static bool parse_socket(const char *line, struct socket_name *name)
{
	const char *start = strstr(line, " @" STAT_SOCKET_PREFIX);
	char flags[16];
	char *next;

	if (!start || sscanf(line, "%*s %*s %*s %15s", flags) != 1 ||
	    !(strtoul(flags, NULL, 16) & LISTENING))
		return false;
	start += strlen(" @");
	snprintf(name->text, sizeof(name->text), "%.*s", (int)strcspn(start, "\n"), start);
	name->uid = (uid_t)strtoul(start + strlen(STAT_SOCKET_PREFIX), &next, 10);
	name->pid = *next == '.' ? (pid_t)strtol(next + 1, NULL, 10) : 0;
	return name->pid > 0;
}

static int by_name(const void *a, const void *b)
{
	return strcmp(((const struct socket_name *)a)->text, ((const struct socket_name *)b)->text);
}

/* A process's sockets come in the order in which it opened its adapters. */
struct socket_names find_sockets(void)
{
	FILE *file = fopen("/proc/net/unix", "re");
	struct socket_names found = { { NULL, 0 } };
	struct socket_name name;
	char line[256];

	if (!file) {
		report("cannot read /proc/net/unix: %s", strerror(errno));
		exit(EXIT_UNSEEN);
	}
	while (fgets(line, sizeof(line), file))
		if (parse_socket(line, &name))
			*ARRAY_ADD(found.names) = name;
	fclose(file);
	if (found.names.count)
		qsort(found.names.items, found.names.count, sizeof(name), by_name);
	return found;
}

static FILE *open_proc(pid_t pid, const char *name)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
	return fopen(path, "re");
}

/* A process that is stopped cannot say its rank. */
static int read_rank(pid_t pid)
{
	FILE *file = open_proc(pid, "environ");
	ARRAY(char *) variables = { NULL, 0 };
	char *text = NULL;
	size_t size = 0;
	int rank;

	if (!file)
		return -1;
	while (getdelim(&text, &size, '\0', file) > 0)
		*ARRAY_ADD(variables) = strdup(text);
	*ARRAY_ADD(variables) = NULL;
	free(text);
	fclose(file);
	rank = dat_rank(variables.items);
	FOR_EACH(variable, variables)
		free(*variable);
	free(variables.items);
	return rank;
}

static const char *field(const char *line, const char *name)
{
	return strncmp(line, name, strlen(name)) ? NULL : line + strlen(name);
}

static void parse_status(struct process *process, const char *line)
{
	const char *value;

	if ((value = field(line, "Name:\t")))
		snprintf(process->command, sizeof(process->command), "%.*s",
			 (int)strcspn(value, "\n"), value);
	else if ((value = field(line, "State:\t")))
		process->state = *value;
	else if ((value = field(line, "Uid:\t")) && strchr(value, '\t'))
		process->uid = (uid_t)strtoul(strchr(value, '\t'), NULL, 10);
	else if (field(line, "NSpid:\t"))
		process->own_pid = (pid_t)strtol(strrchr(line, '\t'), NULL, 10);
	else if ((value = field(line, "VmPin:")))
		process->pinned = strtoull(value, NULL, 10) * 1024;
}

bool read_process(struct process *process)
{
	FILE *file = open_proc(process->pid, "status");
	char line[256];

	process->own_pid = process->pid;
	process->rank = -1;
	if (!file)
		return false;
	while (fgets(line, sizeof(line), file))
		parse_status(process, line);
	fclose(file);
	process->rank = read_rank(process->pid);
	return true;
}

bool shares_our_network(pid_t pid)
{
	struct stat ours, its;
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/ns/net", pid);
	return stat("/proc/self/ns/net", &ours) || stat(path, &its) || ours.st_ino == its.st_ino;
}

/* Each driver names its own counters. These words pick the ones for retries and errors. */
static bool tells_of_trouble(const char *name)
{
	static const char *const words[] = {
		"err",	   "retr",    "rnr",	   "nak",     "out_of",
		"timeout", "discard", "duplicate", "dropped", "downed"
	};

	for (size_t i = 0; i < sizeof(words) / sizeof(*words); i++)
		if (strcasestr(name, words[i]))
			return true;
	return false;
}

static void read_counter(struct adapter *adapter, const char *path)
{
	const char *name = strrchr(path, '/') + 1;
	FILE *file = tells_of_trouble(name) ? fopen(path, "re") : NULL;
	char text[32];

	if (!file)
		return;
	if (fgets(text, sizeof(text), file)) {
		struct counter *counter = ARRAY_ADD(adapter->counters);

		snprintf(counter->name, sizeof(counter->name), "%s", name);
		counter->value = strtoull(text, NULL, 10);
	}
	fclose(file);
}

void read_counters(struct adapter *adapter)
{
	char pattern[160];
	glob_t found;

	snprintf(pattern, sizeof(pattern), "/sys/class/infiniband/%s/ports/%u/*counters/*",
		 adapter->is.device, adapter->is.port);
	if (adapter->is.link == STAT_SHM || glob(pattern, 0, NULL, &found))
		return;
	for (size_t i = 0; i < found.gl_pathc; i++)
		read_counter(adapter, found.gl_pathv[i]);
	globfree(&found);
}
