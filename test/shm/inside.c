// SPDX-License-Identifier: BSD-2-Clause
/* Stand between the library and the system calls by which it copies directly. */
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "inside.h"

struct direct_calls direct_calls;

static ssize_t call(long number, pid_t pid, const struct iovec *local, unsigned long local_count,
		    const struct iovec *remote, unsigned long remote_count)
{
	const struct iovec *(*hook)(const struct iovec *) =
		atomic_exchange(&direct_calls.before_next, NULL);
	const ssize_t moved = syscall(number, pid, local, local_count, hook ? hook(remote) : remote,
				      remote_count, 0);

	direct_calls.count++;
	if (moved < 0)
		direct_calls.last_errno = errno;
	else if ((size_t)moved > direct_calls.largest)
		direct_calls.largest = (size_t)moved;
	return moved;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
ssize_t process_vm_readv(pid_t pid, const struct iovec *local, unsigned long local_count,
			 const struct iovec *remote, unsigned long remote_count,
			 unsigned long flags)
{
	(void)flags;
	return call(SYS_process_vm_readv, pid, local, local_count, remote, remote_count);
}

ssize_t process_vm_writev(pid_t pid, const struct iovec *local, unsigned long local_count,
			  const struct iovec *remote, unsigned long remote_count,
			  unsigned long flags)
{
	(void)flags;
	return call(SYS_process_vm_writev, pid, local, local_count, remote, remote_count);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

bool direct_access_works(void)
{
	char byte = 0;
	const struct iovec iov = { &byte, 1 };
	const pid_t child = fork();
	bool works;

	ck_assert_int_ge(child, 0);
	if (!child) {
		pause();
		_exit(EXIT_FAILURE);
	}
	works = syscall(SYS_process_vm_writev, child, &iov, 1, &iov, 1, 0) == 1;
	kill(child, SIGKILL);
	waitpid(child, NULL, 0);
	return works;
}
