// SPDX-License-Identifier: BSD-2-Clause
/* Meet the kernel's limit on the descriptors that a user has in flight. */
#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "harness.h"
#include "in_flight.h"

#define DESCRIPTORS 200

void become_ordinary_user(void)
{
	const struct rlimit limit = { DESCRIPTORS, DESCRIPTORS };

	ck_assert_int_eq(setrlimit(RLIMIT_NOFILE, &limit), 0);
	if (!geteuid())
		ck_assert_int_eq(setuid(100000 + (uid_t)getpgrp()), 0);
}

int fill_the_kernel(void)
{
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(64 * sizeof(int))];
	} control = { .header = { .cmsg_len = CMSG_LEN(64 * sizeof(int)),
				  .cmsg_level = SOL_SOCKET,
				  .cmsg_type = SCM_RIGHTS } };
	struct iovec iov = { "", 1 };
	const struct msghdr message = { .msg_iov = &iov,
					.msg_iovlen = 1,
					.msg_control = &control,
					.msg_controllen = sizeof(control) };
	const int file = open("/dev/null", O_RDONLY | O_CLOEXEC);
	int ends[2];

	for (size_t i = 0; i < 64; i++)
		memcpy(CMSG_DATA(&control.header) + i * sizeof(file), &file, sizeof(file));
	ck_assert_int_eq(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, ends), 0);
	while (sendmsg(ends[0], &message, 0) > 0)
		;
	ck_assert_int_eq(errno, ETOOMANYREFS);
	close(file);
	close(ends[0]);
	return ends[1];
}
