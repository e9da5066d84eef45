// SPDX-License-Identifier: BSD-2-Clause
/* Whether the process at the other end of a Unix socket is our own user's. */
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "dapl/backend/address.h"

enum {
	DEFAULT_OVERFLOW_UID = 65534
};

/* The number at @position, from 0, in the file at @path. */
static unsigned long read_number(const char *path, int position, unsigned long otherwise)
{
	const int fd = open(path, O_RDONLY | O_CLOEXEC);
	unsigned long number = otherwise;
	char text[64] = "";
	char *next = text;

	if (fd < 0)
		return otherwise;
	if (read(fd, text, sizeof(text) - 1) > 0)
		for (int i = 0; i <= position; i++)
			number = strtoul(next, &next, 10);
	close(fd);
	return number;
}

/* In a user namespace, one uid stands for every user that the namespace does not map. */
static bool uid_is_ambiguous(uid_t uid)
{
	return uid == read_number("/proc/sys/kernel/overflowuid", 0, DEFAULT_OVERFLOW_UID) &&
	       read_number("/proc/self/uid_map", 2, 0) != UINT32_MAX;
}

/* To allow a signal, the kernel compares the real users behind the namespaces' numbers. */
bool dapl_is_our_user(const struct ucred *peer)
{
	return peer->uid == geteuid() &&
	       ((peer->pid > 0 && !kill(peer->pid, 0)) || !uid_is_ambiguous(peer->uid));
}
