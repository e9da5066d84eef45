// SPDX-License-Identifier: BSD-2-Clause
/* The links between the two machines: their addresses, their adapters, and their faults. */
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cable.h"

enum {
	NETWORK = 198U << 24 | 18 << 16,
	MEETING_PORT = 7000
};

bool is_near(void)
{
	const char *end = getenv("DAPL_CABLE_END");

	ck_assert_msg(end && in_guest(), "test/cable/run starts this, in two guests");
	return !strcmp(end, "near");
}

bool is_patient(void)
{
	const char *value = getenv("DAPL_CABLE_PATIENT");

	return value && !strcmp(value, "1");
}

struct sockaddr_in link_address(int link, enum host host)
{
	return (struct sockaddr_in){ .sin_family = AF_INET,
				     .sin_addr = { htonl(NETWORK | link << 8 | host) } };
}

static int answer(const struct sockaddr_in *address)
{
	const int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
	int fd;

	ck_assert(!setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)));
	ck_assert(!bind(listener, (const struct sockaddr *)address, sizeof(*address)));
	ck_assert(!listen(listener, 1));
	fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
	close(listener);
	return fd;
}

/* Check's time limit ends this if the other end never listens. */
static int call(const struct sockaddr_in *address)
{
	for (;; usleep(BRIEF_US)) {
		const int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

		if (!connect(fd, (const struct sockaddr *)address, sizeof(*address)))
			return fd;
		close(fd);
	}
}

struct peer meet(void)
{
	struct sockaddr_in address = link_address(LINKS, HOST_FAR);
	char mine[128] = "", theirs[sizeof(mine)];
	struct peer other = { 0 };

	address.sin_port = htons(MEETING_PORT);
	other.fd = is_near() ? call(&address) : answer(&address);
	snprintf(mine, sizeof(mine), "%s", tcase_name());
	peer_tell(other, mine, sizeof(mine));
	peer_hear(other, theirs, sizeof(theirs));
	ck_assert_str_eq(mine, theirs);
	return other;
}

void keep_step(struct peer other)
{
	char token = 0;

	peer_tell(other, &token, 1);
	peer_hear(other, &token, 1);
}

struct side *link_open(int link)
{
	char name[32];

	snprintf(name, sizeof(name), "ofa-v2-eth%d", link);
	return side_open_named(name);
}

void link_establish(struct peer other, struct side *s)
{
	if (is_near())
		peer_connect(other, s);
	else
		peer_serve(other, s);
}

static bool shell(char *command)
{
	char *const words[] = { "sh", "-c", command, NULL };
	int status = -1;
	pid_t pid;

	ck_assert(!posix_spawnp(&pid, words[0], NULL, NULL, words, environ));
	ck_assert_int_eq(waitpid(pid, &status, 0), pid);
	return !status;
}

static void set_queues(const char *discipline, const char *options)
{
	char command[256];

	snprintf(command, sizeof(command),
		 "printf 'qdisc replace dev eth%%d root %s %s\\n' %d %d | tc -batch -", discipline,
		 options, LINK_RXE, LINK_SIW);
	ck_assert_msg(shell(command), "failed: %s", command);
}

void links_impair(const char *netem)
{
	set_queues("netem", netem);
}

void links_mend(void)
{
	set_queues("pfifo", "");
}

bool link_has_dropped(int link)
{
	char command[128];

	snprintf(command, sizeof(command), "tc -s qdisc show dev eth%d | grep -q 'dropped [1-9]'",
		 link);
	return shell(command);
}
