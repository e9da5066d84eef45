// SPDX-License-Identifier: BSD-2-Clause
/* A dat.conf of the test's own, and RDMA devices that it may break. */
#include <arpa/inet.h>
#include <link.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "teardown.h"

#define SILENT_HOST ".99"

static struct scratch_link links[MAX_SCRATCH_LINKS];
static void (*scratch_body)(struct scratch_link *links);

/* The library that a line names is loaded before any that it needs. */
static int match_provider(struct dl_phdr_info *info, size_t size, void *arg)
{
	struct adapter_facts *facts = arg;

	(void)size;
	snprintf(facts->provider, sizeof(facts->provider), "%s", info->dlpi_name);
	return !!strstr(info->dlpi_name, "/libdaplo");
}

static void tell_facts(struct peer parent)
{
	struct side *s = side_open();
	const char *device = side_attr(s, "DAT_IB_DEVICE_NAME");
	struct adapter_facts facts = { 0 };

	ck_assert(dl_iterate_phdr(match_provider, &facts));
	/* A literal has the same address in the parent. */
	if (!strncmp(device, "rxe", 3))
		facts.driver = "rxe";
	else if (!strncmp(device, "siw", 3))
		facts.driver = "siw";
	side_close(s);
	peer_tell(parent, &facts, sizeof(facts));
}

/* A process reads dat.conf once, so another one finds out. */
struct adapter_facts adapter_facts(void)
{
	const struct peer child = peer_start(tell_facts);
	struct adapter_facts facts;

	peer_hear(child, &facts, sizeof(facts));
	peer_join(child);
	return facts;
}

int conf_replace(void)
{
	const int conf = memfd_create("dat.conf", MFD_CLOEXEC);
	char path[32];

	ck_assert_int_ge(conf, 0);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", conf);
	setenv("DAT_OVERRIDE", path, 1);
	return conf;
}

void conf_add(int conf, const struct adapter_facts *facts, const char *name, const char *params)
{
	dprintf(conf, "%s u2.0 nonthreadsafe default %s dapl.2.0 \"%s\" \"\"\n", name,
		facts->provider, params);
}

/* Start ip or rdma on a batch of commands. */
__attribute__((format(printf, 2, 3))) static pid_t start_batch(char *tool, const char *format, ...)
{
	char *const argv[] = { tool, "-b", "/dev/stdin", NULL };
	const int batch = memfd_create("batch", MFD_CLOEXEC);
	posix_spawn_file_actions_t actions;
	va_list args;
	pid_t pid;

	ck_assert_int_ge(batch, 0);
	va_start(args, format);
	vdprintf(batch, format, args);
	va_end(args);
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, batch, STDIN_FILENO);
	ck_assert_int_eq(posix_spawnp(&pid, tool, &actions, NULL, argv, environ), 0);
	posix_spawn_file_actions_destroy(&actions);
	close(batch);
	return pid;
}

void command_finish(pid_t pid)
{
	int status = 0;

	ck_assert_int_eq(waitpid(pid, &status, 0), pid);
	ck_assert_msg(!status, "a command ended with wait status %#x", status);
}

void link_set(const struct scratch_link *link, const char *up_or_down)
{
	command_finish(start_batch("ip", "link set %s %s\n", link->name, up_or_down));
}

void link_add_device(const struct scratch_link *link)
{
	command_finish(start_batch("rdma", "link add %s type %s netdev %s\n", link->name,
				   link->driver, link->name));
}

pid_t link_remove_device(const struct scratch_link *link)
{
	return start_batch("rdma", "link delete %s\n", link->name);
}

void link_prolong_arp(const struct scratch_link *link)
{
	command_finish(start_batch("ip", "ntable change name arp_cache dev %s mcast_probes 60\n",
				   link->name));
}

struct sockaddr_in link_silent_host(const struct scratch_link *link, bool resolves)
{
	struct sockaddr_in address = { .sin_family = AF_INET };
	char text[32];

	snprintf(text, sizeof(text), "%s" SILENT_HOST, link->subnet);
	ck_assert_int_eq(inet_pton(AF_INET, text, &address.sin_addr), 1);
	if (resolves)
		command_finish(start_batch("ip",
					   "neigh replace %s lladdr 02:00:00:00:00:99 dev %s\n",
					   text, link->name));
	return address;
}

/* Named for this process, so that one which a failed test leaves behind is in nobody's way. */
static void link_create(struct scratch_link *link, int index, const char *driver)
{
	const unsigned int id = (unsigned int)(getpid() * MAX_SCRATCH_LINKS + index) & 0xffff;
	const char *name = link->name;

	snprintf(link->name, sizeof(link->name), "scratch%u", id);
	snprintf(link->subnet, sizeof(link->subnet), "10.%u.%u", id >> 8, id & 0xff);
	link->driver = driver;
	command_finish(start_batch("ip",
				   "link add %s mtu 9000 up type dummy\nlink set %s arp on\n"
				   "addr add %s.1/24 dev %s\n",
				   name, name, link->subnet, name));
	link_add_device(link);
}

static void run_body(struct peer parent)
{
	(void)parent;
	scratch_body(links);
}

/* librdmacm keeps a device open until exit, which would hold its deletion up. Hence the child. */
void with_scratch_links(int count, void (*body)(struct scratch_link *links))
{
	struct adapter_facts facts;
	int conf;

	if (!in_guest())
		SKIP("only a guest's links may be changed");
	facts = adapter_facts();
	if (!facts.driver)
		SKIP("the adapter is neither rxe nor siw");
	conf = conf_replace();
	for (int i = 0; i < count; i++) {
		link_create(&links[i], i, facts.driver);
		conf_add(conf, &facts, links[i].name, links[i].name);
	}
	setenv("DAPL_TEST_IA", links[0].name, 1);
	scratch_body = body;
	peer_join(peer_start(run_body));
	for (int i = 0; i < count; i++)
		command_finish(start_batch("ip", "link delete %s\n", links[i].name));
	close(conf);
}
