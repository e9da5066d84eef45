// SPDX-License-Identifier: BSD-2-Clause
/* Finds dat.conf, and reads it without blocking on what is not a file. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "conf.h"
#include "variables.h"

static const char *const places[] = {
	(SYSCONFDIR "/dat.conf"),
	"/etc/dat.conf",
	"/etc/rdma/dat.conf",
	"/usr/local/etc/dat.conf",
	NULL,
};

const char *dat_conf_override(void)
{
	return dat_variable_read(VAR_DAT_OVERRIDE).text;
}

bool dat_conf_is_private(void)
{
	const char *override = dat_conf_override();
	struct stat named, st;

	if (!override || stat(override, &named))
		return override;
	for (const char *const *place = places; *place; place++)
		if (!stat(*place, &st) && st.st_dev == named.st_dev && st.st_ino == named.st_ino)
			return false;
	return true;
}

const char *dat_conf_path(void)
{
	const char *override = dat_conf_override();
	const char *const *place = places;
	struct stat st;

	if (override)
		return override;
	while (*place && stat(*place, &st))
		place++;
	return *place;
}

/* RHEL keeps the lines of compat-dapl apart. */
const char *dat_conf_compat_path(void)
{
	static const char path[] = "/etc/rdma/compat-dapl/dat.conf";
	struct stat st;

	return dat_conf_is_private() || stat(path, &st) ? NULL : path;
}

/* Returns null, or why the file cannot be read. */
static const char *parse_fd(int fd, const struct dat_conf_sink *sink)
{
	/* One byte more than the limit, so that the parser sees a file that exceeds it. */
	const size_t room = DAT_CONF_MAX_FILE + 1;
	const char *cause = NULL;
	size_t size = 0;
	struct stat st;
	ssize_t got;
	char *data;

	if (fstat(fd, &st))
		return strerror(errno);
	if (!S_ISREG(st.st_mode))
		return S_ISDIR(st.st_mode) ? "a directory, not a file" : "not a regular file";
	data = malloc(room);
	if (!data)
		return strerror(ENOMEM);
	do {
		got = TEMP_FAILURE_RETRY(read(fd, data + size, room - size));
	} while (got > 0 && (size += got) < room);

	if (got < 0)
		cause = strerror(errno);
	else
		dat_conf_parse(data, size, sink);
	free(data);
	return cause;
}

void dat_conf_read(const char *path, const struct dat_conf_sink *sink)
{
	const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
	const char *cause = fd < 0 ? strerror(errno) : parse_fd(fd, sink);

	if (fd >= 0)
		close(fd);
	if (cause)
		sink->error(sink->context, 0, cause);
}
