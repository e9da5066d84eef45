// SPDX-License-Identifier: BSD-2-Clause
/* Keeps our descriptors off the numbers of stdin, stdout and stderr. */
#include <fcntl.h>
#include <unistd.h>

#include "dapl/backend/loop.h"

int dapl_fd_above_stdio(int fd)
{
	int copy;
	int error;

	if (fd < 0 || fd > STDERR_FILENO)
		return fd;
	copy = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	/* A limit that leaves no such number gives EINVAL. */
	error = errno == EINVAL ? EMFILE : errno;
	close(fd);
	errno = error;
	return copy;
}
