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
		.files = { mock_file(sizeof(struct shm_keys), true), mock_file(BELLS_SIZE, true),
			   mock_file(sizeof(struct shm_segment), true) },
		.hello = { SHM_MAGIC, SHM_VERSION, SHM_REQUEST, .probe_address = (uintptr_t)&probe,
			   .probe_value = probe, .domain = 1, .connection = 1 },
	};
	const uint64_t unarmed = SHM_ARMED_CANARY;

	ck_assert_int_eq(pwrite(m.files[SHM_FILE_BELLS], &unarmed, sizeof(unarmed), 0),
			 sizeof(unarmed));
	m.segment = map(m.files[SHM_FILE_SEGMENT], sizeof(*m.segment));
	m.out = &m.segment->lanes[SHM_ACTIVE];
	m.in = &m.segment->lanes[SHM_PASSIVE];
	m.out->sender.heat = SHM_HOT;
	m.in->receiver.heat = SHM_HOT;
	return m;
}

void mock_free(const struct mock *m)
{
	close(m->socket);
	for (int i = 0; i < SHM_FILES; i++)
		close(m->files[i]);
	munmap(m->segment, sizeof(*m->segment));
	if (m->bells)
		munmap(m->bells, BELLS_SIZE);
}

static socklen_t name(struct sockaddr_un *address, unsigned int port)
{
	*address = (struct sockaddr_un){ .sun_family = AF_UNIX };
	return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 +
			   snprintf(address->sun_path + 1, 32, SHM_SOCKET_NAME, port));
}

void mock_dial(const struct mock *m, const struct side *s)
{
	struct sockaddr_un address;
	const socklen_t size = name(&address, (unsigned int)s->qual);

	ck_assert_int_eq(connect(m->socket, (struct sockaddr *)&address, size), 0);
}

static void hear_hello(struct mock *m, enum shm_message_type type)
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
	m->bells = map(files[SHM_FILE_BELLS], BELLS_SIZE);
	ck_assert_msg(mmap(NULL, 1, PROT_WRITE, MAP_SHARED, files[SHM_FILE_KEYS], 0) == MAP_FAILED,
		      "a peer can write the table of keys");
	for (int i = 0; i < (type == SHM_REQUEST ? SHM_FILES : SHM_FILE_SEGMENT); i++)
		close(files[i]);
}

void mock_be_dialled(struct mock *m, const struct side *s)
{
	const int listener = m->socket;
	struct sockaddr_un address;
	unsigned int port = 20000;

	while (bind(listener, (struct sockaddr *)&address, name(&address, port)))
		ck_assert_uint_lt(++port, 30000);
	ck_assert_int_eq(listen(listener, 1), 0);
	OK(ep_connect(s->ep, s, port));
	m->socket = accept(listener, NULL, NULL);
	close(listener);
	hear_hello(m, SHM_REQUEST);
	m->hello.type = SHM_ACCEPT;
}

void mock_greet(const struct mock *m, size_t size, int files)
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
void mock_say(const struct mock *m, enum shm_message_type type)
{
	const struct shm_message message = { SHM_MAGIC, SHM_VERSION, (uint16_t)type, .port = 0 };

	send(m->socket, &message, offsetof(struct shm_message, probe_address), MSG_NOSIGNAL);
}

void mock_request(struct mock *m, struct side *s)
{
	if (!s->psp)
		side_listen(s);
	mock_dial(m, s);
	mock_greet(m, sizeof(m->hello), SHM_FILES);
	OK(dat_cr_accept(side_next_request(s), s->ep, 0, NULL));
}

struct mock mock_connect(struct side *s)
{
	struct mock m = mock_new();

	mock_request(&m, s);
	hear_hello(&m, SHM_ACCEPT);
	mock_say(&m, SHM_READY);
	expect_event(s->conn_evd, DAT_CONNECTION_EVENT_ESTABLISHED);
	return m;
}

void mock_ring(const struct mock *m)
{
	for (int i = 0; i < DAPL_DIRECTIONS; i++) {
		struct shm_bell *bell = &m->bells[m->answer.bell[i]];

		bell->words[m->answer.bit[i] / 64] |= UINT64_C(1) << m->answer.bit[i] % 64;
		bell->summary |= UINT64_C(1) << m->answer.bit[i] / 64;
	}
	mock_say(m, SHM_WAKE);
}

void mock_post(struct mock *m, const struct shm_slot *slot)
{
	struct shm_slot *shared = &m->out->slots[m->head % SHM_SLOTS];
	const size_t start = offsetof(struct shm_slot, op);

	memcpy((char *)shared + start, (const char *)slot + start, sizeof(*slot) - start);
	shared->lap = shm_lap(m->head++) + SHM_SLOTS;
	mock_ring(m);
}

void mock_expect_hangup(const struct mock *m)
{
	struct pollfd watch = { m->socket, POLLRDHUP, 0 };

	ck_assert_msg(poll(&watch, 1, PATIENCE_US / 1000) == 1, "the library does not hang up");
}
