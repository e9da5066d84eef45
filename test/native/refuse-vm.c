// SPDX-License-Identifier: BSD-2-Clause
/* Runs a command under a seccomp filter that refuses cross-memory access, as containers do. */
#include <err.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

static void install_filter(void)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_writev, 2, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 1, 0),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
	};
	const struct sock_fprog program = { sizeof(code) / sizeof(code[0]), code };

	if (prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) ||
	    prctl(PR_SET_SECCOMP, (long)SECCOMP_MODE_FILTER, &program))
		err(1, "cannot install the seccomp filter");
}

/* The kernel lets any process at its own memory, so only a filter can refuse these. */
static void prove_filter(void)
{
	char one = 1, other = 2;
	const struct iovec local = { &one, 1 }, remote = { &other, 1 };

	if (process_vm_writev(getpid(), &local, 1, &remote, 1, 0) != -1 || errno != EPERM)
		errx(1, "the filter does not refuse process_vm_writev");
	if (process_vm_readv(getpid(), &local, 1, &remote, 1, 0) != -1 || errno != EPERM)
		errx(1, "the filter does not refuse process_vm_readv");
}

int main(int argc, char **argv)
{
	if (argc < 2)
		errx(2, "usage: refuse-vm COMMAND [ARG...]");
	install_filter();
	prove_filter();
	execvp(argv[1], argv + 1);
	err(127, "%s", argv[1]);
}
