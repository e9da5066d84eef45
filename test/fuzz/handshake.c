// SPDX-License-Identifier: BSD-2-Clause
/* Fuzz the shm handshake: the input says what the peer sends, and what the consumer does. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "rig.h"

enum {
	MAX_STEPS = 24,
	WRONG_KINDS = 7
};

/* For each file of the protocol, descriptors that must not pass for it. */
static int wrong_files[SHM_FILES][WRONG_KINDS];

static struct {
	bool listening; /* the consumer is */
	unsigned int messages;
	bool first_was_wrong;
	struct shm_message first;
	DAT_CR_HANDLE cr;
	bool requested;
} talk;

static int make_file(off_t size, int seals)
{
	const int fd = memfd_create("wrong", MFD_CLOEXEC | MFD_ALLOW_SEALING);

	REQUIRE(fd >= 0 && !ftruncate(fd, size) && !fcntl(fd, F_ADD_SEALS, seals));
	return fd;
}

static int reopen(int fd, int flags)
{
	char path[64];
	int again;

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	again = open(path, flags | O_CLOEXEC);
	REQUIRE(again >= 0 && !close(fd));
	return again;
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	static const off_t sizes[SHM_FILES] = { sizeof(struct shm_keys),
						sizeof(struct shm_doorbells),
						sizeof(struct shm_rings) };
	int pipe_ends[2];

	(void)argc, (void)argv;
	consumer_open();
	peer_open();
	REQUIRE(!pipe2(pipe_ends, O_CLOEXEC));
	for (int kind = 0; kind < SHM_FILES; kind++) {
		const int files[WRONG_KINDS] = {
			pipe_ends[0],
			peer.listener,
			make_file(sizes[kind], 0),
			make_file(sizes[kind] - 1, F_SEAL_SHRINK),
			make_file(0, F_SEAL_SHRINK),
			reopen(make_file(sizes[kind], F_SEAL_SHRINK), O_WRONLY),
			reopen(make_file(sizes[kind], F_SEAL_SHRINK), O_PATH),
		};

		memcpy(wrong_files[kind], files, sizeof(files));
	}
	return 0;
}

static uint16_t expected_type(void)
{
	if (!talk.messages)
		return talk.listening ? SHM_REQUEST : SHM_ACCEPT;
	return talk.listening && talk.messages == 1 ? SHM_READY : SHM_WAKE;
}

/* Returns whether one of them is wrong. */
static bool choose_files(struct input *in, int *files, size_t count)
{
	bool wrong = false;

	for (size_t i = 0; i < count; i++) {
		const unsigned int choice = choose(in, 64) - 1;

		files[i] = peer.files[i % SHM_FILES];
		if (choice < WRONG_KINDS)
			files[i] = wrong_files[i % SHM_FILES][choice];
		else if (choice == WRONG_KINDS)
			files[i] = peer.files[(i + 1) % SHM_FILES];
		wrong |= choice <= WRONG_KINDS;
	}
	return wrong;
}

static bool is_good_first_message(const struct shm_message *message)
{
	for (int i = 0; i < DAPL_DIRECTIONS; i++)
		if (message->qp.doorbell[i] >= SHM_DOORBELLS ||
		    message->qp.bit[i] >= SHM_DOORBELL_BITS)
			return false;
	return message->magic == SHM_MAGIC && message->version == SHM_VERSION &&
	       message->type == expected_type() && message->private_size <= DAPL_MAX_PRIVATE_DATA;
}

static void send_message(struct input *in, uint16_t type)
{
	union {
		struct shm_message message;
		uint8_t bytes[2 * sizeof(struct shm_message)];
	} sent = { .bytes = { 0 } };
	struct shm_message *message = &sent.message;
	const size_t size = spoil(in, peer_compose(message, type)) % sizeof(sent);
	const size_t count = spoil(in, peer_file_count(type)) % PEER_MAX_FILES;
	int files[PEER_MAX_FILES];
	const bool wrong_file = choose_files(in, files, count);

	message->private_size = (uint16_t)spoil(in, take(in, 1) % 2 * DAPL_MAX_PRIVATE_DATA);
	memset(message->private_data, (int)take(in, 1), sizeof(message->private_data));
	message->qp.doorbell[choose(in, DAPL_DIRECTIONS)] = (uint32_t)spoil(in, SHM_DOORBELLS - 1);
	message->qp.bit[choose(in, DAPL_DIRECTIONS)] = (uint32_t)spoil(in, SHM_DOORBELL_BITS - 1);
	while (choose(in, 8) == 1) {
		const size_t at = choose(in, offsetof(struct shm_message, private_data));

		sent.bytes[at] = (uint8_t)take(in, 1);
	}
	/* The provider writes the word back, and the peer's memory is the fuzzer's too. */
	if (message->qp.probe_address != (uintptr_t)&peer.probe)
		message->qp.probe_address %= 4096;

	/* A listener answers this any number of times before the request. */
	if (talk.listening && !talk.messages && size == SHM_SHORT_MESSAGE && !count &&
	    message->magic == SHM_MAGIC && message->version == SHM_VERSION &&
	    message->type == SHM_REQUEST_TO_SEND) {
		peer_send(&sent, size, files, count);
		return;
	}
	if (!talk.messages) {
		talk.first = *message;
		talk.first_was_wrong = wrong_file || size != sizeof(*message) ||
				       count != peer_file_count(message->type) ||
				       !is_good_first_message(message);
		GOAL("a wrong file", wrong_file);
	}
	talk.messages++;
	peer_send(&sent, size, files, count);
}

static void send_expected(struct input *in)
{
	send_message(in, expected_type());
}

static void send_any(struct input *in)
{
	send_message(in, (uint16_t)choose(in, SHM_MESSAGE_TYPES + 1));
}

static void drain_socket(struct input *in)
{
	struct shm_delivery delivery;

	(void)in;
	while (peer_receive(&delivery))
		shm_delivery_close(&delivery);
}

static void shut_socket(struct input *in)
{
	const int ways[] = { SHUT_RD, SHUT_WR, SHUT_RDWR };

	REQUIRE(!shutdown(peer.socket, CHOOSE(in, ways)));
}

/* What the consumer is told of a request is what a good first message said. */
static void look_for_request(void)
{
	DAT_CR_HANDLE cr = consumer_request();
	DAT_CR_PARAM param;

	if (!cr)
		return;
	REQUIRE(talk.listening && talk.messages && !talk.first_was_wrong && !talk.requested);
	OK(dat_cr_query(cr, DAT_CR_FIELD_ALL, &param));
	REQUIRE(param.private_data_size == talk.first.private_size);
	REQUIRE(!param.private_data_size ||
		!memcmp(param.private_data, talk.first.private_data, talk.first.private_size));
	talk.cr = cr;
	talk.requested = true;
}

static void answer(struct input *in)
{
	if (!talk.cr)
		return;
	if (choose(in, 4) == 1)
		OK(dat_cr_reject(talk.cr, 0, NULL));
	else
		consumer_accept(talk.cr);
	talk.cr = DAT_HANDLE_NULL;
}

/* What the protocol would have next. */
static void go_on(struct input *in)
{
	if (talk.cr)
		answer(in);
	else if (expected_type() == SHM_ACCEPT && choose(in, 4) == 1)
		send_message(in, SHM_REJECT);
	else
		send_expected(in);
}

static void post(struct input *in)
{
	const enum dapl_direction direction = choose(in, DAPL_DIRECTIONS);
	const DAT_DTO_COOKIE cookie = consumer_cookie(direction);

	consumer_posted(direction, 0,
			direction == DAPL_RECEIVES ?
				dat_ep_post_recv(consumer.ep, 0, NULL, cookie, 0) :
				dat_ep_post_send(consumer.ep, 0, NULL, cookie, 0));
}

static void disconnect(struct input *in)
{
	const DAT_CLOSE_FLAGS flags[] = { DAT_CLOSE_GRACEFUL_FLAG, DAT_CLOSE_ABRUPT_FLAG };

	if (consumer.started)
		OK(dat_ep_disconnect(consumer.ep, CHOOSE(in, flags)));
}

static void (*const steps[])(struct input *in) = {
	go_on, go_on, go_on, send_expected, send_any, drain_socket, shut_socket, post, disconnect,
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct input in = { data, size };

	memset(&talk, 0, sizeof(talk));
	talk.listening = choose(&in, 2);
	consumer_begin();
	if (talk.listening) {
		peer_connect();
		if (choose(&in, 4) != 1)
			peer_send_good(SHM_REQUEST_TO_SEND);
	} else {
		consumer_connect(peer.port);
		peer_accept();
	}
	for (int step = 0; step < MAX_STEPS && in.left; step++) {
		CHOOSE(&in, steps)(&in);
		/* Else the next step races with the event thread. */
		if (choose(&in, 8) != 1)
			settle();
		look_for_request();
		consumer_poll();
	}
	peer_hang_up();
	if (talk.cr)
		answer(&in);
	consumer_end();

	REQUIRE(!consumer.established || (talk.messages && !talk.first_was_wrong));
	GOAL("established by accepting", consumer.established && talk.listening);
	GOAL("established by connecting", consumer.established && !talk.listening);
	GOAL("rejected by the peer", consumer.ending == DAT_CONNECTION_EVENT_PEER_REJECTED);
	GOAL("an accept that fails",
	     consumer.ending == DAT_CONNECTION_EVENT_ACCEPT_COMPLETION_ERROR);
	GOAL("broken by a message", consumer.ending == DAT_CONNECTION_EVENT_BROKEN);
	return 0;
}
