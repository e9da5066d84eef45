// SPDX-License-Identifier: BSD-2-Clause
/* The host's ephemeral ports, which connections share with other programs. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "harness.h"

#define PORT_RANGE "/proc/sys/net/ipv4/ip_local_port_range"

enum {
	FIRST_PORT = 61000, /* above the usual range, so that no earlier test has used it */
	PORTS = 12,
	SHARED_PORT = FIRST_PORT + PORTS, /* with the next, a range of two */
	CONNECTIONS = 3,
};

static void set_port_range(const char *range)
{
	const int fd = open(PORT_RANGE, O_WRONLY | O_CLOEXEC);

	dprintf(fd, "%s", range);
	close(fd);
}

static void run_with_ports(void (*body)(struct peer parent), int first, int count)
{
	char usual_range[32] = "", range[32];
	struct peer child;
	int fd;

	fd = open(PORT_RANGE, O_RDONLY | O_CLOEXEC);
	ck_assert_int_gt(read(fd, usual_range, sizeof(usual_range) - 1), 0);
	close(fd);
	snprintf(range, sizeof(range), "%d %d", first, first + count - 1);
	set_port_range(range);
	child = peer_start(body);
	/* The child's end of the socket closes when it exits, whatever its verdict. */
	ck_assert_int_eq(read(child.fd, range, 1), 0);
	set_port_range(usual_range);
	peer_join(child);
}

static void listen_on_the_whole_range(struct peer parent)
{
	struct side *s = side_open();

	(void)parent;
	for (int i = 0; i < 10; i++)
		ep_create(s, NULL);
	for (int i = 0; i < PORTS; i++)
		OK(dat_psp_create(s->ia, FIRST_PORT + i, s->cr_evd, DAT_PSP_CONSUMER_FLAG,
				  &s->psp));
	side_close(s);
}

TEST(ia_and_unconnected_eps_hold_no_port_of_the_ephemeral_range)
{
	if (!in_guest())
		SKIP("only a guest's range of ports may be narrowed");
	run_with_ports(listen_on_the_whole_range, FIRST_PORT, PORTS);
}

/* The kernel never gives out one port twice in a row, so every other try meets the socket. */
static void connect_beside_a_tcp_socket(struct peer parent)
{
	const struct sockaddr_in taken = { .sin_family = AF_INET, .sin_port = htons(SHARED_PORT) };
	const int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
	struct side *s = side_open();

	(void)parent;
	ck_assert_int_eq(bind(fd, (const struct sockaddr *)&taken, sizeof(taken)), 0);
	for (int i = 0; i < CONNECTIONS; i++) {
		const DAT_CONN_QUAL qual = SHARED_PORT + 2 + i;

		OK(dat_psp_create(s->ia, qual, s->cr_evd, DAT_PSP_CONSUMER_FLAG, &s->psp));
		OK(ep_connect(ep_create(s, NULL), s, qual));
		s->ep = ep_create(s, NULL);
		side_accept(s);
		expect_event(s->conn_evd, DAT_CONNECTION_EVENT_ESTABLISHED);
	}
	side_close(s);
	close(fd);
}

TEST(connect_takes_another_port_if_tcp_has_the_first)
{
	struct side *s = side_open();
	const bool iwarp = transport_is(s, "iWARP");

	side_close(s);
	if (!iwarp)
		SKIP("its ports are not TCP's");
	if (!in_guest())
		SKIP("only a guest's range of ports may be narrowed");
	run_with_ports(connect_beside_a_tcp_socket, SHARED_PORT, 2);
}
