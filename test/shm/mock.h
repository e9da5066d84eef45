/* SPDX-License-Identifier: BSD-2-Clause */
/* A peer that speaks the wire protocol by hand, and so can get it wrong. */
#ifndef TEST_SHM_MOCK_H
#define TEST_SHM_MOCK_H

#include "shm/wire.h"
#undef ARRAY_SIZE
#include "support.h"

#define BELLS_SIZE (SHM_BELLS * sizeof(struct shm_bell))

struct mock {
	int socket;
	int files[SHM_FILES];
	struct shm_message hello; /* a good request, until a test changes it */
	struct shm_segment *segment;
	struct shm_lane *out, *in;
	uint32_t head;

	struct shm_message answer;
	struct shm_bell *bells; /* the library's */
};

int mock_file(size_t size, bool sealed);
/* With its files, and a socket that is not connected. */
struct mock mock_new(void);
void mock_free(const struct mock *m);
void mock_dial(const struct mock *m, const struct side *s);
/* Have @s connect to the mock, which hears the request. */
void mock_be_dialled(struct mock *m, const struct side *s);
/* Send the first @size bytes of the hello, with the first @files files. */
void mock_greet(const struct mock *m, size_t size, int files);
void mock_say(const struct mock *m, enum shm_message_type type);
/* Dial, and go through the handshake as far as the side's accept; or all of it. */
void mock_request(struct mock *m, struct side *s);
struct mock mock_connect(struct side *s);
/* Tell the library of news in both lanes. */
void mock_ring(const struct mock *m);
void mock_post(struct mock *m, const struct shm_slot *slot);
void mock_expect_hangup(const struct mock *m);

#endif
