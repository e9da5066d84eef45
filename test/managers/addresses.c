// SPDX-License-Identifier: BSD-2-Clause
/* Which addresses and qualifiers reach an adapter on scm or ucm, and from which other manager. */
#include <linux/capability.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "datstat.h"
#include "support.h"

enum {
	PORT_0 = 64536 /* the qualifier that dapl 2.1 maps to TCP port 0 */
};

static void connect_through_ip(struct pair p, const char *text, int bytes)
{
	const struct sockaddr_in address = ip_address(text, 0);

	connect_through(p, &address, bytes);
}

static void expect_address(const struct side *s, const char *text)
{
	const struct sockaddr_in address = ip_address(text, 0);

	ck_assert_mem_eq(s->attr.ia_address_ptr, &address, sizeof(address));
}

/* The host's address is that of its first interface, which is the first port's. */
TEST_EACH(scm_listens_on_the_hosts_address_and_on_the_ports, 2)
{
	struct pair p;

	if (_i)
		setenv("DAPL_SCM_NETDEV", "iwarp0", 1);
	p = pair_on("scm-1", "scm-1");
	expect_address(p.server, _i ? "203.0.113.1" : SECOND_PORT);
	connect_through_ip(p, _i ? "203.0.113.1" : FIRST_PORT, MAX_DATA);
	connect_through_ip(p, SECOND_PORT, MAX_DATA);
	pair_close(p);
}

static void run_ip(char *const argv[])
{
	const pid_t child = fork();

	if (!child) {
		execvp("ip", argv);
		_exit(EXIT_FAILURE);
	}
	command_finish(child);
}

#define IP(...) run_ip((char *[]){ "ip", __VA_ARGS__, NULL })

static void change_second_port(char *command)
{
	IP("address", command, (SECOND_PORT "/24"), "dev", "roce1");
}

static void connect_with_no_address(struct peer parent)
{
	struct pair p = pair_on("scm-1", "ucm-1");

	(void)parent;
	ck_assert_str_eq(side_attr(p.server, "DAT_IB_PROVIDER_NAME"), "SCM");
	expect_address(p.server, FIRST_PORT);
	connect_through(p, p.server->attr.ia_address_ptr, MAX_DATA);
	pair_close(p);
}

static void restore_second_port(void)
{
	change_second_port("add");
}

/* With no IPv4 address the port has no LID either, so there a ucm line is served by scm. */
TEST(scm_needs_no_ipv4_address_on_the_port)
{
	change_second_port("del");
	atexit(restore_second_port);
	peer_join(peer_start(connect_with_no_address));
}

/* No router answers, but the step at which the connect waits tells which manager has it. */
TEST_EACH(roce_peer_beyond_a_router_is_left_to_librdmacm_unless_a_gid_is_chosen, 2)
{
	const struct sockaddr_in far = ip_address("198.18.0.1", 0);
	struct side *s;

	if (_i)
		setenv("DAPL_IB_GID_INDEX", "1", 1);
	s = side_on("scm");
	IP("route", "replace", "198.18.0.0/24", "via", "192.0.2.254", "dev", "roce0");
	OK(connect_to(s, &far, 4000, 0));
	datstat_until(getpid(),
		      _i ? "waits for the TCP connection" : "waits for address resolution");
	side_close(s);
	IP("route", "del", "198.18.0.0/24");
}

TEST_EACH(adapter_and_one_on_librdmacm_connect_in_both_directions, 2)
{
	struct pair p = pair_on(managers[_i], "cma");
	const struct sockaddr_in address = ip_address(FIRST_PORT, 0);

	connect_through(p, &address, 56);
	side_listen(p.client);
	connect_through((struct pair){ p.server, p.client }, &address, 56);
	pair_close(p);
}

TEST(ucm_reads_16_bytes_of_an_address_and_holds_no_descriptor_for_a_connection)
{
	const size_t page = getpagesize();
	char *pages =
		mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct pair p = pair_on("ucm", "ucm");
	struct sockaddr *copy = (struct sockaddr *)(pages + page) - 1;
	const long descriptors = census_take().descriptors;
	DAT_CR_PARAM param;
	DAT_CR_HANDLE cr;

	ck_assert_int_eq(mprotect(pages + page, page, PROT_NONE), 0);
	*copy = *p.server->attr.ia_address_ptr;
	OK(connect_to(p.client, copy, p.server->qual, MAX_DATA));
	cr = expect_request_data(p.server, MAX_DATA);
	OK(dat_cr_query(cr, DAT_CR_FIELD_ALL, &param));
	ck_assert_mem_eq(param.remote_ia_address_ptr, p.client->attr.ia_address_ptr,
			 sizeof(struct sockaddr_in6));
	pair_accept(p, cr);
	pair_ping(p);
	ck_assert_int_eq(census_take().descriptors, descriptors);
	munmap(pages, 2 * page);
	pair_close(p);
}

TEST(ucm_takes_no_ipv6_address_for_its_own_and_has_a_csp_on_the_ports)
{
	const struct sockaddr_in6 v6 = { AF_INET6, htons(1), 0, IN6ADDR_LOOPBACK_INIT, 0 };
	struct sockaddr_in v4 = ip_address(FIRST_PORT, 7000);
	struct pair p = pair_on("ucm", "ucm");
	DAT_CSP_HANDLE csp;

	FAILS(connect_to(p.client, &v6, p.server->qual, 0), DAT_INVALID_ADDRESS);
	OK(dat_csp_create(p.server->ia, &(DAT_COMM){ 0 }, (struct sockaddr *)&v4, p.server->cr_evd,
			  &csp));
	OK(dat_ep_common_connect(p.client->ep, (struct sockaddr *)&v4, PATIENCE_US, 0, NULL));
	pair_accept(p, side_next_request(p.server));
	pair_close(p);
}

TEST(ucm_adapters_of_one_port_each_have_the_same_qualifier)
{
	struct pair p = pair_on("ucm", "ucm");

	listen_at(p.client, p.server->qual);
	connect_through(p, p.server->attr.ia_address_ptr, 0);
	connect_through((struct pair){ p.server, p.client }, p.client->attr.ia_address_ptr, 0);
	pair_close(p);
}

static void lose_privileged_ports(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct caps[_LINUX_CAPABILITY_U32S_3] = { 0 };

	ck_assert_int_eq(syscall(SYS_capget, &header, caps), 0);
	caps[0].effective &= ~CAP_TO_MASK(CAP_NET_BIND_SERVICE);
	ck_assert_int_eq(syscall(SYS_capset, &header, caps), 0);
}

TEST(privileged_port_and_its_stand_in_are_one_listeners)
{
	const DAT_CONN_QUAL low = PORT_0 + 64, high = low - IPPORT_RESERVED;
	struct pair p = pair_on("scm", "scm");
	DAT_PSP_HANDLE psp;

	listen_at(p.server, low);
	RETURNS(dat_psp_create(p.client->ia, high, p.client->cr_evd, DAT_PSP_CONSUMER_FLAG, &psp),
		DAT_CONN_QUAL_IN_USE);
	pair_close(p);
}

/* MPI runtimes take their process id for a qualifier, so any may come up. */
TEST_EACH(any_qualifier_serves_root_and_an_ordinary_user, 4)
{
	static const DAT_CONN_QUAL quals[] = { 1, PORT_0, PORT_0 + 22, 65536 };
	struct pair p;

	if (_i / 2)
		lose_privileged_ports();
	p = pair_on(managers[_i % 2], managers[_i % 2]);
	for (int i = 0; i < ARRAY_SIZE(quals); i++) {
		listen_at(p.server, quals[i]);
		connect_through(p, p.server->attr.ia_address_ptr, MAX_DATA);
	}
	pair_close(p);
}
