// SPDX-License-Identifier: BSD-2-Clause
/* The peer in the shm fuzzers: its files, its socket, and messages that follow the protocol. */
#include <string.h>
#include <unistd.h>

#include "rig.h"

struct peer peer = { .socket = -1, .files[SHM_FILE_RINGS] = -1, .probe = 0x70726f6265 };

void peer_open(void)
{
	struct sockaddr_un address;
	socklen_t size;

	peer.keys = shm_file_create(SHM_FILE_KEYS, &peer.files[SHM_FILE_KEYS]);
	peer.doorbells = shm_file_create(SHM_FILE_DOORBELLS, &peer.files[SHM_FILE_DOORBELLS]);
	peer.listener = shm_socket_open();
	REQUIRE(peer.keys && peer.doorbells && peer.listener >= 0);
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

	peer.rings = shm_file_create(SHM_FILE_RINGS, &peer.files[SHM_FILE_RINGS]);
	peer.socket = shm_socket_open();
	REQUIRE(peer.rings && !connect(peer.socket, (struct sockaddr *)&address, size));
}

void peer_accept(void)
{
	struct shm_delivery request;

	peer.socket = accept4(peer.listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
	REQUIRE(peer_receive(&request) && request.message.type == SHM_REQUEST_TO_SEND);
	peer_send_good(SHM_CLEAR_TO_SEND);
	REQUIRE(poll(&(struct pollfd){ peer.socket, POLLIN, 0 }, 1, PATIENCE_US / 1000) == 1);
	REQUIRE(peer_receive(&request) && request.message.type == SHM_REQUEST);
	peer.files[SHM_FILE_RINGS] = request.files[--request.file_count];
	peer.rings = shm_file_map(SHM_FILE_RINGS, peer.files[SHM_FILE_RINGS]);
	REQUIRE(peer.rings);
	shm_delivery_close(&request);
}

size_t peer_compose(struct shm_message *message, uint16_t type)
{
	memset(message, 0, sizeof(*message));
	message->magic = SHM_MAGIC;
	message->version = SHM_VERSION;
	message->type = type;
	message->qp.probe_address = (uintptr_t)&peer.probe;
	message->qp.probe_value = peer.probe;
	message->qp.domain = PEER_DOMAIN;
	message->qp.qp_number = 1;
	message->qp.thread = (uint32_t)getpid();
	message->port = peer.port;
	return type < SHM_READY ? sizeof(*message) : SHM_SHORT_MESSAGE;
}

size_t peer_file_count(uint16_t type)
{
	return type == SHM_REQUEST ? SHM_FILES : type == SHM_ACCEPT ? SHM_FILE_RINGS : 0;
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

void peer_send_good(enum shm_message_type type)
{
	struct shm_message message;
	const size_t size = peer_compose(&message, (uint16_t)type);

	peer_send(&message, size, peer.files, peer_file_count((uint16_t)type));
}

bool peer_receive(struct shm_delivery *delivery)
{
	const struct shm_channel channel = { .socket = peer.socket };
	int error;

	error = shm_receive_message(&channel, delivery);
	REQUIRE(!error || error == EAGAIN || error == EPIPE);
	return !error;
}

void peer_hang_up(void)
{
	REQUIRE(!close(peer.socket) && !close(peer.files[SHM_FILE_RINGS]));
	shm_file_unmap(SHM_FILE_RINGS, peer.rings);
}
