// SPDX-License-Identifier: BSD-2-Clause
/* Two scm managers on the loopback interface, and sockets that say anything to them. */
#include <unistd.h>

#include "core.h"
#include "openib_scm/scm.h"

enum {
	STRANGERS = 4
};

/* The other end of a manager's socket, and what it has yet to send of its last message. */
static struct stranger {
	int fd;
	uint8_t bytes[2 * SCM_MAX_MESSAGE];
	size_t sent, size;
	enum scm_op next;
} strangers[STRANGERS];

static int fake_server = -1;
static DAT_CONN_QUAL fake_qualifier;

static void open_fake_server(void)
{
	union dapl_address address = { .v4 = { AF_INET, 0, { htonl(INADDR_LOOPBACK) }, { 0 } } };
	socklen_t size = sizeof(address.v4);

	fake_server = scm_socket_open();
	REQUIRE(!bind(fake_server, &address.any, size) && !listen(fake_server, CONNS) &&
		!getsockname(fake_server, &address.any, &size));
	fake_qualifier = dapl_address_port(&address) - scm_port(0);
}

static void hang_up(struct stranger *stranger)
{
	if (stranger->fd >= 0)
		close(stranger->fd);
	*stranger = (struct stranger){ .fd = -1 };
}

static void pick_up(struct stranger *stranger)
{
	const struct node *node = &core.nodes[0];
	union dapl_address address = node->cm->address;

	stranger->fd = accept(fake_server, NULL, NULL);
	stranger->next = stranger->fd < 0 ? SCM_REQ : SCM_REP;
	if (stranger->fd >= 0)
		return;
	stranger->fd = scm_socket_open();
	dapl_address_set_port(&address, scm_port(node->listener->qualifier));
	REQUIRE(!connect(stranger->fd, &address.any, sizeof(address.v4)) || errno == EINPROGRESS);
}

static void speak(struct input *in, struct stranger *stranger)
{
	size_t size;

	if (stranger->sent == stranger->size) {
		const enum scm_op op = choose(in, 8) ? stranger->next : choose(in, SCM_OPS);

		size = core_forge(stranger->bytes, (struct scm_message){ .op = op });
		stranger->size = op == SCM_RTU ? SCM_RTU_SIZE : size;
		stranger->sent = 0;
		stranger->next = SCM_RTU;
	}
	size = stranger->size - stranger->sent;
	if (size && choose(in, 2))
		size = 1 + take(in, 1) % size;
	send(stranger->fd, stranger->bytes + stranger->sent, size, MSG_NOSIGNAL | MSG_DONTWAIT);
	stranger->sent += size;
}

static void step(struct input *in, bool lying)
{
	const unsigned int choice = choose(in, 16);
	struct stranger *stranger = &strangers[choose(in, STRANGERS)];
	const struct node *server = &core.nodes[0];

	if (choice == 0)
		core_connect(&core.nodes[1], &server->cm->address,
			     lying ? fake_qualifier : server->listener->qualifier);
	else if (choice == 1 && lying)
		choose(in, 2) ? hang_up(stranger) : (void)core_tick(100 * DAPL_SEC);
	else if (choice < 6 && lying)
		stranger->fd < 0 ? pick_up(stranger) : speak(in, stranger);
	else if (choice < 11)
		core_poll();
	else
		core_call();
}

static int lowest_free_descriptors(void)
{
	const int first = dup(fake_server), second = dup(fake_server);

	close(first);
	close(second);
	return first + second;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct dapl_settings settings = { .scm_netdev = "lo" };
	struct input in = { data, size };
	const bool lying = choose(&in, 4);
	int descriptors;

	if (fake_server < 0)
		open_fake_server();
	descriptors = lowest_free_descriptors();
	core_open(&in, &scm_cm_ops, &settings, 0);
	core.honest = !lying;
	for (int i = 0; i < STRANGERS; i++)
		strangers[i] = (struct stranger){ .fd = -1 };
	while (in.left)
		step(&in, lying);
	/* No input makes a manager spin. */
	for (int rounds = 0; core_poll(); rounds++)
		REQUIRE(rounds < 1000);
	core_close();
	for (int i = 0; i < STRANGERS; i++)
		hang_up(&strangers[i]);
	for (int fd; (fd = accept(fake_server, NULL, NULL)) >= 0;)
		close(fd);
	REQUIRE(lowest_free_descriptors() == descriptors);

	GOAL("a stranger's request", lying && core.seen[DAPL_CM_REQUEST]);
	GOAL("established with a stranger", lying && core.seen[DAPL_CM_ESTABLISHED]);
	GOAL("established with a manager", !lying && core.seen[DAPL_CM_ESTABLISHED]);
	GOAL("rejected", core.seen[DAPL_CM_REJECTED]);
	GOAL("refused or withdrawn", core.seen[DAPL_CM_REFUSED]);
	GOAL("closed in silence", core.seen[DAPL_CM_NO_LISTENER]);
	GOAL("asked to disconnect", core.seen[DAPL_CM_DISCONNECT_REQUEST]);
	GOAL("disconnected", core.seen[DAPL_CM_DISCONNECTED]);
	return 0;
}
