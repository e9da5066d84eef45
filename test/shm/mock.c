// SPDX-License-Identifier: BSD-2-Clause
/* A peer that speaks the wire protocol by hand, and so can get it wrong. */
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/un.h>
#include <unistd.h>

#include "mock.h"

union control {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(SHM_FILES * sizeof(int))];
};

static uint64_t probe = 0x70726f6265;

int mock_file(size_t size, bool sealed)
{
	const int fd = memfd_create("mock", MFD_ALLOW_SEALING);

	ck_assert_int_eq(ftruncate(fd, (off_t)size), 0);
	if (sealed)
		ck_assert_int_eq(fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW), 0);
	return fd;
}

static void *map(int fd, size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	ck_assert_ptr_ne(memory, MAP_FAILED);
	return memory;
}

struct mock mock_new(void)
{
	struct mock m = {
		.socket = socket(AF_UNIX, SOCK_SEQPACKET, 0),
		.files = { mock_file(sizeof(struct shm_keys), true),
			   mock_file(sizeof(struct shm_doorbells), true),
			   mock_file(sizeof(struct shm_rings), true) },
		.hello = { SHM_MAGIC, SHM_VERSION, SHM_REQUEST,
			   .qp = { .probe_address = (uintptr_t)&probe,
				   .probe_value = probe,
				   .thread = (uint32_t)getpid(),
				   .domain = 1,
				   .qp_number = 1 } },
	};
	const uint64_t unarmed = SHM_ARMED_CANARY;

	ck_assert_int_eq(pwrite(m.files[SHM_FILE_DOORBELLS], &unarmed, sizeof(unarmed), 0),
			 sizeof(unarmed));
	m.rings = map(m.files[SHM_FILE_RINGS], sizeof(*m.rings));
	m.out = &m.rings->ring[SHM_ACTIVE];
	m.in = &m.rings->ring[SHM_PASSIVE];
	m.out->sender.polling = SHM_POLLED;
	m.in->receiver.polling = SHM_POLLED;
	return m;
}

void mock_free(const struct mock *m)
{
	close(m->socket);
	for (int i = 0; i < SHM_FILES; i++)
		close(m->files[i]);
	munmap(m->rings, sizeof(*m->rings));
	if (m->doorbells)
		munmap(m->doorbells, sizeof(struct shm_doorbells));
}

static socklen_t name(struct sockaddr_un *address, unsigned int port)
{
	*address = (struct sockaddr_un){ .sun_family = AF_UNIX };
	return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 +
			   snprintf(address->sun_path + 1, 32, SHM_SOCKET_NAME, port));
}

void mock_connect_socket(const struct mock *m, const struct side *s)
{
	struct sockaddr_un address;
	const socklen_t size = name(&address, (unsigned int)s->qual);

	ck_assert_int_eq(connect(m->socket, (struct sockaddr *)&address, size), 0);
}

static void receive_hello(struct mock *m, enum shm_message_type type)
{
	struct iovec iov = { &m->answer, sizeof(m->answer) };
	union control control = { 0 };
	struct msghdr header = { .msg_iov = &iov,
				 .msg_iovlen = 1,
				 .msg_control = &control,
				 .msg_controllen = sizeof(control) };
	int files[SHM_FILES];

	ck_assert_int_eq(recvmsg(m->socket, &header, 0), sizeof(m->answer));
	ck_assert_int_eq(m->answer.type, type);
	memcpy(files, CMSG_DATA(&control.header), sizeof(files));
	m->doorbells = map(files[SHM_FILE_DOORBELLS], sizeof(struct shm_doorbells));
	ck_assert_msg(mmap(NULL, 1, PROT_WRITE, MAP_SHARED, files[SHM_FILE_KEYS], 0) == MAP_FAILED,
		      "a peer can write the table of keys");
	for (int i = 0; i < (type == SHM_REQUEST ? SHM_FILES : SHM_FILE_RINGS); i++)
		close(files[i]);
}

unsigned int mock_listen(const struct mock *m, int backlog)
{
	struct sockaddr_un address;
	unsigned int port = 20000;

	while (bind(m->socket, (struct sockaddr *)&address, name(&address, port)))
		ck_assert_uint_lt(++port, 30000);
	ck_assert_int_eq(listen(m->socket, backlog), 0);
	return port;
}

void mock_accept(struct mock *m)
{
	const int listener = m->socket;

	m->socket = accept(listener, NULL, NULL);
	close(listener);
	ck_assert_int_eq(recv(m->socket, &m->answer, sizeof(m->answer), 0), SHM_SHORT_MESSAGE);
	ck_assert_int_eq(m->answer.type, SHM_REQUEST_TO_SEND);
	mock_send_control(m, SHM_CLEAR_TO_SEND);
	receive_hello(m, SHM_REQUEST);
	m->hello.type = SHM_ACCEPT;
}

void mock_take_request(struct mock *m, const struct side *s)
{
	OK(ep_connect(s->ep, s, mock_listen(m, 1)));
	mock_accept(m);
}

void mock_send_hello(const struct mock *m, size_t size, int files)
{
	const size_t files_size = (size_t)files * sizeof(int);
	struct iovec iov = { (void *)&m->hello, size };
	union control control = { .header = { .cmsg_len = CMSG_LEN(files_size),
					      .cmsg_level = SOL_SOCKET,
					      .cmsg_type = SCM_RIGHTS } };
	const struct msghdr header = { .msg_iov = &iov,
				       .msg_iovlen = 1,
				       .msg_control = &control,
				       .msg_controllen = files ? CMSG_SPACE(files_size) : 0 };

	memcpy(CMSG_DATA(&control.header), m->files, files_size);
	ck_assert_int_eq(sendmsg(m->socket, &header, MSG_NOSIGNAL), size);
}

/* The library may have hung up already. */
void mock_send_control(const struct mock *m, enum shm_message_type type)
{
	const struct shm_message message = { SHM_MAGIC, SHM_VERSION, (uint16_t)type, .port = 0 };

	send(m->socket, &message, SHM_SHORT_MESSAGE, MSG_NOSIGNAL);
}

void mock_request(struct mock *m, struct side *s)
{
	if (!s->psp)
		side_listen(s);
	mock_connect_socket(m, s);
	mock_send_hello(m, sizeof(m->hello), SHM_FILES);
	OK(dat_cr_accept(side_next_request(s), s->ep, 0, NULL));
}

struct mock mock_connect(struct side *s)
{
	struct mock m = mock_new();

	mock_request(&m, s);
	receive_hello(&m, SHM_ACCEPT);
	mock_send_control(&m, SHM_READY);
	expect_event(s->conn_evd, DAT_CONNECTION_EVENT_ESTABLISHED);
	return m;
}

void mock_notify(const struct mock *m)
{
	for (int i = 0; i < DAPL_DIRECTIONS; i++) {
		struct shm_doorbell *doorbell = &m->doorbells->doorbell[m->answer.qp.doorbell[i]];

		doorbell->words[m->answer.qp.bit[i] / 64] |= UINT64_C(1)
							     << m->answer.qp.bit[i] % 64;
		doorbell->summary |= UINT64_C(1) << m->answer.qp.bit[i] / 64;
	}
	mock_send_control(m, SHM_WAKE);
}

void mock_post(struct mock *m, const struct shm_slot *slot)
{
	struct shm_slot *shared = &m->out->slots[m->head % SHM_SLOTS];
	const size_t start = offsetof(struct shm_slot, op);

	memcpy((char *)shared + start, (const char *)slot + start, sizeof(*slot) - start);
	shared->lap = shm_lap(m->head++) + SHM_SLOTS;
	mock_notify(m);
}

void mock_expect_hangup(const struct mock *m)
{
	struct pollfd watch = { m->socket, POLLRDHUP, 0 };

	ck_assert_msg(poll(&watch, 1, PATIENCE_US / 1000) == 1, "the library does not hang up");
}
