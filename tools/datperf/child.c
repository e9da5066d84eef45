// SPDX-License-Identifier: BSD-2-Clause
/* The server as a child process, which never outlives its parent. */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tools/common/report.h"
#include "tools/datperf/child.h"

static volatile sig_atomic_t child;

static void kill_child(void)
{
	const pid_t pid = child;

	child = 0;
	if (pid > 0) {
		kill(pid, SIGKILL);
		waitpid(pid, NULL, 0);
	}
}

static void die_with_child(int number)
{
	kill_child();
	raise(number);
}

/* The child would die anyway, but this way it is gone by the time that we are. */
static void reap_on(int number)
{
	const struct sigaction action = { .sa_handler = die_with_child, .sa_flags = SA_RESETHAND };
	struct sigaction old;

	if (!sigaction(number, NULL, &old) && old.sa_handler != SIG_IGN)
		sigaction(number, &action, NULL);
}

bool child_start(void)
{
	const pid_t parent = getpid();

	/* If it came to us ignored, the child's status would be lost. */
	signal(SIGCHLD, SIG_DFL);
	child = fork();
	if (child < 0)
		fatal("cannot start the server: %s", strerror(errno));
	if (!child) {
		if (prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != parent)
			fatal("cannot tie the server's life to the client's");
		return true;
	}
	atexit(kill_child);
	reap_on(SIGHUP);
	reap_on(SIGINT);
	reap_on(SIGPIPE);
	reap_on(SIGTERM);
	return false;
}

void child_join(void)
{
	int status;

	if (waitpid(child, &status, 0) < 0)
		fatal("cannot wait for the server: %s", strerror(errno));
	child = 0;
	if (WIFSIGNALED(status))
		fatal("lost the other end: %s", strsignal(WTERMSIG(status)));
	/* It has said why. */
	if (WEXITSTATUS(status))
		exit(EXIT_FAILURE);
}
