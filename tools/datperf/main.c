// SPDX-License-Identifier: BSD-2-Clause
/* datperf measures a DAT adapter. This file plays the client, the server, or starts both. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "tools/datperf/child.h"
#include "tools/datperf/control.h"
#include "tools/datperf/sweep.h"

/* With --json, the real standard output. */
static FILE *json_out;

/* Where a client finds its server. */
struct rendezvous {
	char adapter[DAT_NAME_MAX_LENGTH];
	struct sockaddr_storage address; /* on ucm, each open of an adapter has its own */
	uint16_t port;
};

static void tell_person(const struct link *link)
{
	const struct address_text address = describe_address(link->adapter.attr.ia_address_ptr);

	printf("Listening on %s, address %s, port %u\n", link->adapter.name, address.text,
	       (unsigned int)link->port);
	flush_output(stdout);
}

static void tell_parent(const struct link *link, int fd)
{
	const struct sockaddr *address = link->adapter.attr.ia_address_ptr;
	struct rendezvous where = { .port = link->port };

	memcpy(&where.address, address, address_length(address));
	memcpy(where.adapter, link->adapter.name, sizeof(where.adapter));
	if (write(fd, &where, sizeof(where)) != sizeof(where))
		fatal("cannot tell the client where to connect: %s", strerror(errno));
	close(fd);
}

/* parent_fd is -1 in a server that was started by itself. */
static void run_server(const struct options *options, int parent_fd)
{
	struct batch batch;
	struct link link;

	link_open(&link, options->adapter, options->server_cpu);
	link_listen(&link, options->port);
	report_set_role("server");
	if (parent_fd < 0)
		tell_person(&link);
	else
		tell_parent(&link, parent_fd);
	control_adopt(&link);
	while (control_next_batch(&link, &batch))
		batch_serve(&link, &batch);
	link_close(&link);
}

/* @child is null if the server was started by itself. */
static void run_client(const struct options *options, const struct rendezvous *child)
{
	static struct result results[MAX_RESULTS];
	struct link link;
	size_t count;

	link_open(&link, child ? child->adapter : options->adapter, options->client_cpu);
	if (child)
		link.server = child->address;
	else
		adapter_resolve(&link.adapter, options->host, &link.server);
	link_aim(&link, child ? child->port : options->port, options->timeout_ns);
	count = sweep(&link, options, results);
	link_close(&link);
	if (child)
		child_join();
	if (options->json)
		print_json(json_out, &link, results, count);
}

/* An open adapter does not survive a fork, so the fork comes first. */
static void run_both(const struct options *options)
{
	struct rendezvous where;
	int fds[2];

	if (pipe2(fds, O_CLOEXEC))
		fatal("cannot make a pipe: %s", strerror(errno));
	if (child_start()) {
		close(fds[0]);
		run_server(options, fds[1]);
		return;
	}
	close(fds[1]);
	if (read(fds[0], &where, sizeof(where)) != sizeof(where)) {
		child_join();
		fatal("the server did not start");
	}
	close(fds[0]);
	run_client(options, &where);
}

/* A connection can cost descriptors. */
static void raise_descriptor_limit(void)
{
	struct rlimit limit;

	if (!getrlimit(RLIMIT_NOFILE, &limit)) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}

int main(int argc, char **argv)
{
	struct options options;

	options_parse(&options, argc, argv);
	if (options.json)
		json_out = reserve_stdout();
	raise_descriptor_limit();
	if (options.server)
		run_server(&options, -1);
	else if (options.host)
		run_client(&options, NULL);
	else
		run_both(&options);
	return EXIT_SUCCESS;
}
