// SPDX-License-Identifier: BSD-2-Clause
/* Run one end of a connection in a child process. */
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "harness.h"

struct peer peer_start(void (*body)(struct peer parent))
{
	int fds[2];
	pid_t pid;

	ck_assert_int_eq(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, fds), 0);
	pid = fork();
	if (!pid) {
		close(fds[0]);
		body((struct peer){ getppid(), fds[1] });
		_exit(EXIT_SUCCESS);
	}
	ck_assert_int_gt(pid, 0);
	close(fds[1]);
	return (struct peer){ pid, fds[0] };
}

void peer_tell(struct peer to, const void *bytes, size_t size)
{
	if (send(to.fd, bytes, size, MSG_NOSIGNAL) != (ssize_t)size)
		ck_abort_msg("the other process has gone");
}

void peer_hear(struct peer from, void *bytes, size_t size)
{
	if (recv(from.fd, bytes, size, MSG_WAITALL) != (ssize_t)size)
		ck_abort_msg("the other process has gone");
}

void peer_signal(struct peer to)
{
	peer_tell(to, "", 1);
}

void peer_await(struct peer from)
{
	peer_hear(from, &(char){ 0 }, 1);
}

void peer_invite(struct peer client, struct side *s)
{
	const struct sockaddr *address = s->attr.ia_address_ptr;
	struct invitation listener = { 0 };

	if (!s->qual)
		side_listen(s);
	listener.qual = s->qual;
	memcpy(&listener.address, address,
	       address->sa_family == AF_INET6 ? sizeof(struct sockaddr_in6) :
						sizeof(struct sockaddr_in));
	peer_tell(client, &listener, sizeof(listener));
}

void peer_serve(struct peer client, struct side *s)
{
	peer_invite(client, s);
	side_accept(s);
}

struct invitation peer_invitation(struct peer server)
{
	struct invitation invitation;

	peer_hear(server, &invitation, sizeof(invitation));
	return invitation;
}

void ep_dial(DAT_EP_HANDLE ep, struct invitation to, DAT_TIMEOUT timeout)
{
	OK(dat_ep_connect(ep, (struct sockaddr *)&to.address, to.qual, timeout, 0, NULL,
			  DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG));
}

void peer_connect(struct peer server, const struct side *s)
{
	ep_dial(s->ep, peer_invitation(server), PATIENCE_US);
	expect_event(s->conn_evd, DAT_CONNECTION_EVENT_ESTABLISHED);
}

static int reap(struct peer child)
{
	int status = 0;

	ck_assert_int_eq(waitpid(child.pid, &status, 0), child.pid);
	close(child.fd);
	return status;
}

void peer_join(struct peer child)
{
	int status = reap(child);

	ck_assert_msg(!status, "the child ended with wait status %#x", status);
}

void peer_kill(struct peer child)
{
	int status;

	ck_assert_int_eq(kill(child.pid, SIGKILL), 0);
	status = reap(child);
	ck_assert_msg(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL,
		      "the child had already ended, with wait status %#x", status);
}

void shorten_timeouts(void)
{
	setenv("DAPL_ACK_TIMER", "17", 1);
	setenv("DAPL_UCM_REP_TIME", "500", 1);
	setenv("DAPL_UCM_RTU_TIME", "500", 1);
	setenv("DAPL_UCM_RETRY", "5", 1);
}

struct side *side_open_impatient(void)
{
	shorten_timeouts();
	return side_open();
}

int probe_dead_peer(const struct side *s, uint64_t id)
{
	if (!manager_is(s, "UCM"))
		return 0;
	OK(post_send(s, 0, 1, id));
	return 1;
}

void peer_freeze(struct peer child)
{
	int status = 0;

	ck_assert_int_eq(kill(child.pid, SIGSTOP), 0);
	ck_assert_int_eq(waitpid(child.pid, &status, WUNTRACED), child.pid);
	ck_assert_msg(WIFSTOPPED(status), "the child ended with wait status %#x", status);
}

void peer_thaw(struct peer child)
{
	ck_assert_int_eq(kill(child.pid, SIGCONT), 0);
}
