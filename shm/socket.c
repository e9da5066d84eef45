// SPDX-License-Identifier: BSD-2-Clause
/* The socket of a connection: its name, its owner, and the messages on it. */
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "shm/shm.h"

#define SHORT_MESSAGE offsetof(struct shm_message, probe_address)

union control {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(SHM_FILES * sizeof(int))];
};

static int files_of(uint16_t type)
{
	return type == SHM_REQUEST ? SHM_FILES : type == SHM_ACCEPT ? SHM_FILE_SEGMENT : 0;
}

socklen_t shm_socket_address(struct sockaddr_un *address, uint16_t port)
{
	*address = (struct sockaddr_un){ .sun_family = AF_UNIX };
	return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 +
			   (size_t)snprintf(address->sun_path + 1, sizeof(address->sun_path) - 1,
					    SHM_SOCKET_NAME, port));
}

int shm_socket_open(void)
{
	return socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
}

bool shm_socket_identify(struct shm_conn *conn)
{
	struct ucred peer = { .uid = (uid_t)-1 };
	socklen_t size = sizeof(peer);

	getsockopt(conn->socket, SOL_SOCKET, SO_PEERCRED, &peer, &size);
	conn->pid = peer.pid;
	if (peer.uid == geteuid())
		return true;
	dapl_warn("refused process %d of user %u: shm connects only processes of one user",
		  peer.pid, peer.uid);
	return false;
}

/* Not send(), which is a cancellation point. */
int shm_say(const struct shm_conn *conn, enum shm_message_type type)
{
	const struct shm_message message = { SHM_MAGIC, SHM_VERSION, (uint16_t)type, .port = 0 };

	return syscall(SYS_sendto, conn->socket, &message, SHORT_MESSAGE, MSG_NOSIGNAL, NULL, 0) <
			       0 ?
		       errno :
		       0;
}

static void introduce(const struct shm_conn *conn, struct shm_message *message)
{
	const struct shm_hca *hca = shm_hca_of(conn->conn.hca);
	const struct shm_port *ports[] = {
		[DAPL_RECEIVES] = &conn->rx.port, [DAPL_REQUESTS] = &conn->tx.port
	};

	if (hca->hca.settings.shm_direct) {
		message->probe_address = (uintptr_t)&hca->probe;
		message->probe_value = hca->probe;
	}
	message->domain = conn->domain;
	message->connection = conn->id;
	message->port = conn->conn.local_port;
	for (int i = 0; i < DAPL_DIRECTIONS; i++) {
		message->bell[i] = (uint32_t)(ports[i]->cq->bell - hca->bells);
		message->bit[i] = ports[i]->index % SHM_BELL_BITS;
	}
}

int shm_say_more(struct shm_conn *conn, enum shm_message_type type, struct dapl_private_data data)
{
	const struct shm_hca *hca = shm_hca_of(conn->conn.hca);
	const int files[SHM_FILES] = { hca->files[SHM_FILE_KEYS], hca->files[SHM_FILE_BELLS],
				       conn->segment_fd };
	const size_t files_size = (size_t)files_of(type) * sizeof(*files);
	struct shm_message message;
	struct iovec iov = { &message, sizeof(message) };
	struct msghdr header = { .msg_iov = &iov, .msg_iovlen = 1 };
	union control control;

	memset(&message, 0, sizeof(message));
	message.magic = SHM_MAGIC;
	message.version = SHM_VERSION;
	message.type = (uint16_t)type;
	message.private_size = (uint16_t)data.size;
	memcpy(message.private_data, data.data, data.size);
	if (files_size) {
		introduce(conn, &message);
		memset(&control, 0, sizeof(control));
		control.header.cmsg_len = CMSG_LEN(files_size);
		control.header.cmsg_level = SOL_SOCKET;
		control.header.cmsg_type = SCM_RIGHTS;
		memcpy(CMSG_DATA(&control.header), files, files_size);
		header.msg_control = &control;
		header.msg_controllen = CMSG_SPACE(files_size);
	}
	return sendmsg(conn->socket, &header, MSG_NOSIGNAL) < 0 ? errno : 0;
}

void shm_delivery_close(const struct shm_delivery *delivery)
{
	for (int i = 0; i < delivery->file_count; i++)
		close(delivery->files[i]);
}

static void take_files(struct shm_delivery *delivery, const struct msghdr *header)
{
	const struct cmsghdr *control = CMSG_FIRSTHDR(header);

	if (!control || control->cmsg_level != SOL_SOCKET || control->cmsg_type != SCM_RIGHTS)
		return;
	delivery->file_count = (int)((control->cmsg_len - CMSG_LEN(0)) / sizeof(int));
	memcpy(delivery->files, CMSG_DATA(control), (size_t)delivery->file_count * sizeof(int));
}

static int check(const struct shm_conn *conn, const struct shm_delivery *delivery, size_t size,
		 int flags)
{
	const struct shm_message *message = &delivery->message;

	if (size < SHORT_MESSAGE || message->magic != SHM_MAGIC)
		return EPROTO;
	if (message->version != SHM_VERSION) {
		dapl_error(
			"process %d speaks version %u of the shm protocol, and this one %u: use one release of the library",
			conn->pid, message->version, SHM_VERSION);
		return EPROTONOSUPPORT;
	}
	if ((flags & MSG_CTRUNC) && delivery->file_count < files_of(message->type))
		return EMFILE;
	if ((flags & (MSG_TRUNC | MSG_CTRUNC)) || delivery->file_count != files_of(message->type))
		return EPROTO;
	if (message->type >= SHM_READY)
		return size == SHORT_MESSAGE ? 0 : EPROTO;
	return size == sizeof(*message) && message->private_size <= DAPL_MAX_PRIVATE_DATA ? 0 :
											    EPROTO;
}

/* End of file is EPIPE. Whatever this returns, the delivery needs closing. */
int shm_hear(const struct shm_conn *conn, struct shm_delivery *delivery)
{
	struct iovec iov = { &delivery->message, sizeof(delivery->message) };
	union control control;
	struct msghdr header = { .msg_iov = &iov,
				 .msg_iovlen = 1,
				 .msg_control = &control,
				 .msg_controllen = CMSG_LEN(sizeof(delivery->files)) };
	ssize_t size = recvmsg(conn->socket, &header, MSG_CMSG_CLOEXEC);

	/* A peer that closes with messages unread causes this once, ahead of its own last ones. */
	if (size < 0 && errno == ECONNRESET)
		size = recvmsg(conn->socket, &header, MSG_CMSG_CLOEXEC);
	delivery->file_count = 0;
	if (size < 0)
		return errno;
	take_files(delivery, &header);
	return size ? check(conn, delivery, (size_t)size, header.msg_flags) : EPIPE;
}
