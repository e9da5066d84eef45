// SPDX-License-Identifier: BSD-2-Clause
/*
 * The ways in which a dat.conf line can name an adapter.
 *
 * A process reads dat.conf once, so each test works out a line from the adapter under test, and
 * runs itself again in a new process that has only that line.
 */
#include <ifaddrs.h>
#include <link.h>
#include <net/if.h>
#include <netdb.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <unistd.h>

#include "teardown.h"

/* Set in the new process: the device that the line must lead to, and the address, if it is known.
 */
#define WANT_DEVICE "DAPL_TEST_WANT_DEVICE"
#define WANT_ADDRESS "DAPL_TEST_WANT_ADDRESS"

struct address_text {
	char text[NI_MAXHOST];
};

static struct address_text address_text(const struct sockaddr *address)
{
	struct address_text out;

	ck_assert_int_eq(getnameinfo(address, sizeof(struct sockaddr_in6), out.text,
				     sizeof(out.text), NULL, 0, NI_NUMERICHOST),
			 0);
	return out;
}

static int match_provider(struct dl_phdr_info *info, size_t size, void *path)
{
	(void)size;
	*(const char **)path = info->dlpi_name;
	return !!strstr(info->dlpi_name, "libdaplofa.so");
}

/* The file that the provider of an open IA was loaded from. */
static const char *provider_library(void)
{
	const char *path = NULL;

	ck_assert(dl_iterate_phdr(match_provider, (void *)&path));
	return path;
}

static void run_again(const char *name, const char *number, const char *device, const char *address)
{
	const int conf = memfd_create("dat.conf", 0);
	char path[32], what[256];

	ck_assert_int_ge(conf, 0);
	dprintf(conf, "named u2.0 nonthreadsafe default %s dapl.2.0 \"%s %s\" \"\"\n",
		provider_library(), name, number);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", conf);
	setenv("DAT_OVERRIDE", path, 1);
	setenv("DAPL_TEST_IA", "named", 1);
	setenv(WANT_DEVICE, device, 1);
	setenv(WANT_ADDRESS, address, 1);
	snprintf(what, sizeof(what), "with \"%s %s\"", name, number);
	rerun_test(what);
	close(conf);
}

static void expect_adapter(const char *device, const char *address)
{
	struct pair p = pair_connect();
	struct address_text got = address_text(p.server->attr.ia_address_ptr);

	ck_assert_pstr_eq(side_attr(p.server, "DAT_IB_DEVICE_NAME"), device);
	if (address && *address)
		ck_assert_str_eq(got.text, address);
	pair_ping(p);
	pair_close(p);
}

static void find_netdev(const struct side *s, char netdev[IF_NAMESIZE])
{
	struct ifaddrs *list;

	netdev[0] = '\0';
	ck_assert_int_eq(getifaddrs(&list), 0);
	for (const struct ifaddrs *i = list; i; i = i->ifa_next)
		if (same_address(i->ifa_addr, s->attr.ia_address_ptr))
			snprintf(netdev, IF_NAMESIZE, "%s", i->ifa_name);
	freeifaddrs(list);
	ck_assert_msg(netdev[0], "no interface has the adapter's address");
}

static void try_netdev(const struct side *s, const char *device)
{
	char netdev[IF_NAMESIZE];

	find_netdev(s, netdev);
	run_again(netdev, "0", device, "");
}

static void try_family(const struct side *s, const char *device, int family)
{
	struct address_text found = { "" };
	char netdev[IF_NAMESIZE];
	struct ifaddrs *list;

	find_netdev(s, netdev);
	ck_assert_int_eq(getifaddrs(&list), 0);
	for (const struct ifaddrs *i = list; i; i = i->ifa_next) {
		const struct sockaddr_in6 *in6 = (const struct sockaddr_in6 *)i->ifa_addr;

		if (!in6 || i->ifa_addr->sa_family != family || strcmp(i->ifa_name, netdev))
			continue;
		if (family == AF_INET || !IN6_IS_ADDR_LINKLOCAL(&in6->sin6_addr))
			found = address_text(i->ifa_addr);
	}
	freeifaddrs(list);
	if (!found.text[0])
		SKIP("the adapter's interface has no such address");
	run_again(found.text, "0", device, found.text);
}

static void try_ipv4(const struct side *s, const char *device)
{
	try_family(s, device, AF_INET);
}

static void try_ipv6(const struct side *s, const char *device)
{
	try_family(s, device, AF_INET6);
}

static void try_host_name(const struct side *s, const char *device)
{
	struct address_text address = address_text(s->attr.ia_address_ptr);
	char hosts[] = "/tmp/dapl-hosts-XXXXXX";
	int fd;

	if (!in_guest())
		SKIP("only a guest's /etc/hosts may be replaced");
	fd = mkstemp(hosts);
	ck_assert_int_ge(fd, 0);
	dprintf(fd, "%s adapter.test\n", address.text);
	close(fd);
	ck_assert_int_eq(unshare(CLONE_NEWNS), 0);
	ck_assert_int_eq(mount("none", "/", NULL, MS_REC | MS_PRIVATE, NULL), 0);
	ck_assert_int_eq(mount(hosts, "/etc/hosts", NULL, MS_BIND, NULL), 0);
	unlink(hosts);
	run_again("adapter.test", "0", device, address.text);
}

static void try_verbs_device(const struct side *s, const char *device)
{
	run_again(device, side_attr(s, "DAT_IB_PORT_NUMBER"), device, "");
}

static void check_form(void (*try_form)(const struct side *s, const char *device))
{
	const char *device = getenv(WANT_DEVICE);
	struct side *s;

	if (device) {
		expect_adapter(device, getenv(WANT_ADDRESS));
		return;
	}
	s = side_open();
	if (transport_is(s, "shm"))
		runner_skip("the adapter is not an RDMA port");
	else
		try_form(s, side_attr(s, "DAT_IB_DEVICE_NAME"));
	side_close(s);
}

TEST(netdev_finds_the_adapter)
{
	check_form(try_netdev);
}

TEST(ipv4_address_finds_the_adapter)
{
	check_form(try_ipv4);
}

TEST(ipv6_address_finds_the_adapter)
{
	check_form(try_ipv6);
}

TEST(host_name_finds_the_adapter)
{
	check_form(try_host_name);
}

TEST(verbs_device_and_port_finds_the_adapter)
{
	check_form(try_verbs_device);
}

TEST(absent_device_is_provider_not_found)
{
	DAT_EVD_HANDLE async_evd = DAT_HANDLE_NULL;
	DAT_IA_HANDLE ia;
	struct side *s;

	if (getenv(WANT_DEVICE)) {
		FAILS(dat_ia_open(test_ia_name(), 8, &async_evd, &ia), DAT_PROVIDER_NOT_FOUND);
		ck_assert_ptr_null(async_evd);
		return;
	}
	s = side_open();
	run_again("127.0.0.1", "0", "", "");
	/* A name that is nothing here is looked up in DNS, so try it only off the network. */
	if (in_guest())
		run_again("absent0", "0", "", "");
	side_close(s);
}
