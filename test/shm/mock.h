/* SPDX-License-Identifier: BSD-2-Clause */
/* A peer that speaks the wire protocol by hand, and so can get it wrong. */
#ifndef TEST_SHM_MOCK_H
#define TEST_SHM_MOCK_H

#include "shm/wire.h"
#undef ARRAY_SIZE
#include "support.h"

struct mock {
	int socket;
	int files[SHM_FILES];
	struct shm_message hello; /* a good request, until a test changes it */
	struct shm_rings *rings;
	struct shm_ring *out, *in;
	uint32_t head;

	struct shm_message answer;
	struct shm_doorbells *doorbells; /* the library's */
};

int mock_file(size_t size, bool sealed);
/* With its files, and a socket that is not connected. */
struct mock mock_new(void);
void mock_free(const struct mock *m);
void mock_connect_socket(const struct mock *m, const struct side *s);
/* Make the socket listen, with room for @backlog clients and one more. Returns the port. */
unsigned int mock_listen(const struct mock *m, int backlog);
/* Accept a client of the library's, and receive its request. */
void mock_accept(struct mock *m);
/* Have @s connect to the mock, which receives the request. */
void mock_take_request(struct mock *m, const struct side *s);
/* Send the first @size bytes of the hello, with the first @files files. */
void mock_send_hello(const struct mock *m, size_t size, int files);
void mock_send_control(const struct mock *m, enum shm_message_type type);
/* Connect, and go through the handshake as far as the side's accept; or all of it. */
void mock_request(struct mock *m, struct side *s);
struct mock mock_connect(struct side *s);
/* Tell the library of news in both rings. */
void mock_notify(const struct mock *m);
void mock_post(struct mock *m, const struct shm_slot *slot);
void mock_expect_hangup(const struct mock *m);

#endif
