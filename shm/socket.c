// SPDX-License-Identifier: BSD-2-Clause
/* The socket of a connection: its name, and the messages on it. */
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "shm/cm.h"

union control {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(SHM_FILES * sizeof(int))];
};

static int files_of(uint16_t type)
{
	return type == SHM_REQUEST ? SHM_FILES : type == SHM_ACCEPT ? SHM_FILE_RINGS : 0;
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
	return dapl_fd_above_stdio(
		socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
}

/* Not send(), which is a cancellation point. */
int shm_send_control(int socket, enum shm_message_type type)
{
	const struct shm_message message = { SHM_MAGIC, SHM_VERSION, (uint16_t)type, .port = 0 };

	if (syscall(SYS_sendto, socket, &message, SHM_SHORT_MESSAGE, MSG_NOSIGNAL, NULL, 0) < 0)
		return errno;
	return 0;
}

int shm_send_handshake(const struct shm_id *id, enum shm_message_type type)
{
	const struct shm_hca *hca = shm_hca_of(id->id.cm->hca);
	const int files[SHM_FILES] = { hca->files[SHM_FILE_KEYS], hca->files[SHM_FILE_DOORBELLS],
				       id->rings_fd };
	const size_t files_size = (size_t)files_of(type) * sizeof(*files);
	struct shm_message message;
	struct iovec iov = { &message, sizeof(message) };
	struct msghdr header = { .msg_iov = &iov, .msg_iovlen = 1 };
	union control control;

	memset(&message, 0, sizeof(message));
	message.magic = SHM_MAGIC;
	message.version = SHM_VERSION;
	message.type = (uint16_t)type;
	message.private_size = id->private_size;
	memcpy(message.private_data, id->private_data, id->private_size);
	if (files_size) {
		shm_qp_describe(shm_qp_of(id->id.qp), &message.qp);
		message.qp.thread = id->thread;
		message.port = id->port;
		memset(&control, 0, sizeof(control));
		control.header.cmsg_len = CMSG_LEN(files_size);
		control.header.cmsg_level = SOL_SOCKET;
		control.header.cmsg_type = SCM_RIGHTS;
		memcpy(CMSG_DATA(&control.header), files, files_size);
		header.msg_control = &control;
		header.msg_controllen = CMSG_SPACE(files_size);
	}
	return sendmsg(id->channel.socket, &header, MSG_NOSIGNAL) < 0 ? errno : 0;
}

void shm_delivery_close(const struct shm_delivery *delivery)
{
	for (int i = 0; i < delivery->file_count; i++)
		close(delivery->files[i]);
}

/* False if a descriptor was lost. */
static bool take_files(struct shm_delivery *delivery, const struct msghdr *header)
{
	const struct cmsghdr *control = CMSG_FIRSTHDR(header);
	int files[SHM_FILES];
	size_t count;

	if (!control || control->cmsg_level != SOL_SOCKET || control->cmsg_type != SCM_RIGHTS)
		return true;
	count = (control->cmsg_len - CMSG_LEN(0)) / sizeof(int);
	memcpy(files, CMSG_DATA(control), count * sizeof(int));
	for (size_t i = 0; i < count; i++) {
		const int fd = dapl_fd_above_stdio(files[i]);

		if (fd >= 0)
			delivery->files[delivery->file_count++] = fd;
	}
	return (size_t)delivery->file_count == count;
}

static int check(const struct shm_channel *channel, const struct shm_delivery *delivery,
		 size_t size, int flags)
{
	const struct shm_message *message = &delivery->message;

	if (size < SHM_SHORT_MESSAGE || message->magic != SHM_MAGIC)
		return EPROTO;
	if (message->version != SHM_VERSION) {
		dapl_error(
			"process %d speaks version %u of the shm protocol, and this one %u: use one release of the library",
			channel->pid, message->version, SHM_VERSION);
		return EPROTONOSUPPORT;
	}
	if ((flags & MSG_CTRUNC) && delivery->file_count < files_of(message->type))
		return EMFILE;
	if ((flags & (MSG_TRUNC | MSG_CTRUNC)) || delivery->file_count != files_of(message->type))
		return EPROTO;
	if (message->type >= SHM_READY)
		return size == SHM_SHORT_MESSAGE ? 0 : EPROTO;
	return size == sizeof(*message) && message->private_size <= DAPL_MAX_PRIVATE_DATA ? 0 :
											    EPROTO;
}

int shm_receive_message(const struct shm_channel *channel, struct shm_delivery *delivery)
{
	struct iovec iov = { &delivery->message, sizeof(delivery->message) };
	union control control;
	struct msghdr header = { .msg_iov = &iov,
				 .msg_iovlen = 1,
				 .msg_control = &control,
				 .msg_controllen = CMSG_LEN(sizeof(delivery->files)) };
	ssize_t size = recvmsg(channel->socket, &header, MSG_CMSG_CLOEXEC);

	/* A peer that closes with messages unread causes this once, ahead of its own last ones. */
	if (size < 0 && errno == ECONNRESET)
		size = recvmsg(channel->socket, &header, MSG_CMSG_CLOEXEC);
	delivery->file_count = 0;
	if (size < 0)
		return errno;
	if (!take_files(delivery, &header))
		return EMFILE;
	return size ? check(channel, delivery, (size_t)size, header.msg_flags) : EPIPE;
}
