// SPDX-License-Identifier: BSD-2-Clause
/* The peer in the shm fuzzers: its files, its socket, and messages that follow the protocol. */
#include <string.h>
#include <unistd.h>

#include "rig.h"

struct peer peer = { .socket = -1, .files[SHM_FILE_SEGMENT] = -1, .probe = 0x70726f6265 };

void peer_open(void)
{
	struct sockaddr_un address;
	socklen_t size;

	peer.keys = shm_file_create(SHM_FILE_KEYS, &peer.files[SHM_FILE_KEYS]);
	peer.bells = shm_file_create(SHM_FILE_BELLS, &peer.files[SHM_FILE_BELLS]);
	peer.listener = shm_socket_open();
	REQUIRE(peer.keys && peer.bells && peer.listener >= 0);
	peer.port = (uint16_t)consumer.qual;
	do {
		REQUIRE(++peer.port);
		size = shm_socket_address(&address, peer.port);
	} while (bind(peer.listener, (struct sockaddr *)&address, size));
	REQUIRE(!listen(peer.listener, 1));
}

void peer_connect(void)
{
	struct sockaddr_un address;
	const socklen_t size = shm_socket_address(&address, (uint16_t)consumer.qual);

	peer.segment = shm_file_create(SHM_FILE_SEGMENT, &peer.files[SHM_FILE_SEGMENT]);
	peer.socket = shm_socket_open();
	REQUIRE(peer.segment && !connect(peer.socket, (struct sockaddr *)&address, size));
}

void peer_accept(void)
{
	struct shm_delivery request;

	peer.socket = accept4(peer.listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
	REQUIRE(peer_hear(&request) && request.message.type == SHM_REQUEST);
	peer.files[SHM_FILE_SEGMENT] = request.files[--request.file_count];
	peer.segment = shm_file_map(SHM_FILE_SEGMENT, peer.files[SHM_FILE_SEGMENT]);
	REQUIRE(peer.segment);
	shm_delivery_close(&request);
}

size_t peer_compose(struct shm_message *message, uint16_t type)
{
	memset(message, 0, sizeof(*message));
	message->magic = SHM_MAGIC;
	message->version = SHM_VERSION;
	message->type = type;
	message->probe_address = (uintptr_t)&peer.probe;
	message->probe_value = peer.probe;
	message->domain = PEER_DOMAIN;
	message->connection = 1;
	message->port = peer.port;
	return type < SHM_READY ? sizeof(*message) : offsetof(struct shm_message, probe_address);
}

size_t peer_file_count(uint16_t type)
{
	return type == SHM_REQUEST ? SHM_FILES : type == SHM_ACCEPT ? SHM_FILE_SEGMENT : 0;
}

void peer_send(const void *bytes, size_t size, const int *files, size_t count)
{
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(PEER_MAX_FILES * sizeof(int))];
	} control = { .header = { .cmsg_len = CMSG_LEN(count * sizeof(int)),
				  .cmsg_level = SOL_SOCKET,
				  .cmsg_type = SCM_RIGHTS } };
	struct iovec iov = { (void *)bytes, size };
	const struct msghdr header = {
		.msg_iov = &iov,
		.msg_iovlen = 1,
		.msg_control = &control,
		.msg_controllen = count ? CMSG_SPACE(count * sizeof(int)) : 0,
	};

	memcpy(CMSG_DATA(&control.header), files, count * sizeof(int));
	REQUIRE(sendmsg(peer.socket, &header, MSG_NOSIGNAL) >= 0 || errno == EPIPE ||
		errno == ECONNRESET || errno == EAGAIN);
}

void peer_say(enum shm_message_type type)
{
	struct shm_message message;
	const size_t size = peer_compose(&message, (uint16_t)type);

	peer_send(&message, size, peer.files, peer_file_count((uint16_t)type));
}

bool peer_hear(struct shm_delivery *delivery)
{
	static struct shm_conn conn;
	int error;

	conn.socket = peer.socket;
	error = shm_hear(&conn, delivery);
	REQUIRE(!error || error == EAGAIN || error == EPIPE);
	return !error;
}

void peer_hang_up(void)
{
	REQUIRE(!close(peer.socket) && !close(peer.files[SHM_FILE_SEGMENT]));
	shm_file_unmap(SHM_FILE_SEGMENT, peer.segment);
}
