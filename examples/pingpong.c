// SPDX-License-Identifier: BSD-2-Clause
/*
 * A first DAT program: a client sends a few messages, and a server answers each.
 *
 *   cc -o pingpong pingpong.c $(pkg-config --cflags --libs dat2)
 *   ./pingpong ofa-v2-shm &                the server, which prints its port
 *   ./pingpong ofa-v2-shm 127.0.0.1 PORT   the client
 */
#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>

#include <dat2/udat.h>

#define ROUNDS 3
#define QUEUE_LENGTH 8
#define CONNECT_TIMEOUT_US 30000000
#define CHECK(call) check(call, #call)

static DAT_IA_HANDLE ia; /* the adapter, which owns all the rest */
static DAT_EP_HANDLE ep; /* our end of the connection */
static DAT_EVD_HANDLE connection_evd, send_evd, receive_evd; /* queues of events */

/* DAT moves bytes only to and from registered memory, which it knows by a key. */
static struct {
	char in[64], out[64];
} buffers;
static DAT_LMR_CONTEXT key;

static void die(const char *what, const char *why)
{
	fprintf(stderr, "pingpong: %s: %s\n", what, why);
	exit(EXIT_FAILURE);
}

static void check(DAT_RETURN ret, const char *call)
{
	const char *type = "unknown error", *subtype;

	if (ret != DAT_SUCCESS) {
		dat_strerror(ret, &type, &subtype);
		die(call, type);
	}
}

/* Most calls only start something. An event says how it ended. */
static DAT_EVENT_DATA wait_for(DAT_EVD_HANDLE evd, DAT_EVENT_NUMBER wanted, const char *what)
{
	DAT_EVENT event;
	DAT_COUNT more;

	CHECK(dat_evd_wait(evd, DAT_TIMEOUT_INFINITE, 1, &event, &more));
	if (event.event_number != wanted)
		die(what, "failed");
	if (wanted == DAT_DTO_COMPLETION_EVENT &&
	    event.event_data.dto_completion_event_data.status != DAT_DTO_SUCCESS)
		die(what, "the connection ended");
	return event.event_data;
}

static void set_up(char *adapter)
{
	DAT_REGION_DESCRIPTION region = { .for_va = &buffers };
	DAT_EVD_HANDLE async_evd = DAT_HANDLE_NULL;
	DAT_LMR_HANDLE lmr;
	DAT_PZ_HANDLE pz; /* an endpoint may use the memory of its own protection zone */

	CHECK(dat_ia_open(adapter, QUEUE_LENGTH, &async_evd, &ia));
	CHECK(dat_pz_create(ia, &pz));
	CHECK(dat_lmr_create(ia, DAT_MEM_TYPE_VIRTUAL, region, sizeof(buffers), pz,
			     DAT_MEM_PRIV_LOCAL_READ_FLAG | DAT_MEM_PRIV_LOCAL_WRITE_FLAG,
			     DAT_VA_TYPE_VA, &lmr, &key, NULL, NULL, NULL));
	CHECK(dat_evd_create(ia, QUEUE_LENGTH, NULL, DAT_EVD_CONNECTION_FLAG, &connection_evd));
	CHECK(dat_evd_create(ia, QUEUE_LENGTH, NULL, DAT_EVD_DTO_FLAG, &send_evd));
	CHECK(dat_evd_create(ia, QUEUE_LENGTH, NULL, DAT_EVD_DTO_FLAG, &receive_evd));
	CHECK(dat_ep_create(ia, pz, receive_evd, send_evd, connection_evd, NULL, &ep));
}

/* A receive must be posted before the other side sends. */
static void post_receive(void)
{
	DAT_LMR_TRIPLET segment = { (DAT_VADDR)(size_t)buffers.in, sizeof(buffers.in), key };
	DAT_DTO_COOKIE cookie = { NULL }; /* comes back in the event */

	CHECK(dat_ep_post_recv(ep, 1, &segment, cookie, DAT_COMPLETION_DEFAULT_FLAG));
}

static void print_next_message(void)
{
	DAT_EVENT_DATA data = wait_for(receive_evd, DAT_DTO_COMPLETION_EVENT, "receive");

	printf("%.*s\n", (int)data.dto_completion_event_data.transfered_length, buffers.in);
}

static void send_message(const char *word, int round)
{
	int length = snprintf(buffers.out, sizeof(buffers.out), "%s %d", word, round);
	DAT_LMR_TRIPLET segment = { (DAT_VADDR)(size_t)buffers.out, length, key };
	DAT_DTO_COOKIE cookie = { NULL };

	CHECK(dat_ep_post_send(ep, 1, &segment, cookie, DAT_COMPLETION_DEFAULT_FLAG));
	/* The buffer is ours again once the send completes. */
	wait_for(send_evd, DAT_DTO_COMPLETION_EVENT, "send");
}

static void run_server(void)
{
	DAT_EVD_HANDLE request_evd;
	DAT_EVENT_DATA request;
	DAT_PSP_HANDLE psp; /* a public service point listens on a port */
	DAT_CONN_QUAL port;

	CHECK(dat_evd_create(ia, QUEUE_LENGTH, NULL, DAT_EVD_CR_FLAG, &request_evd));
	CHECK(dat_psp_create_any(ia, &port, request_evd, DAT_PSP_CONSUMER_FLAG, &psp));
	printf("listening on port %u\n", (unsigned int)port);
	fflush(stdout);

	request = wait_for(request_evd, DAT_CONNECTION_REQUEST_EVENT, "listen");
	post_receive();
	CHECK(dat_cr_accept(request.cr_arrival_event_data.cr_handle, ep, 0, NULL));
	wait_for(connection_evd, DAT_CONNECTION_EVENT_ESTABLISHED, "accept");

	for (int round = 1; round <= ROUNDS; round++) {
		print_next_message();
		if (round < ROUNDS)
			post_receive();
		send_message("pong", round);
	}
}

static void run_client(const char *host, const char *port)
{
	struct sockaddr_in server = { .sin_family = AF_INET };

	if (inet_pton(AF_INET, host, &server.sin_addr) != 1)
		die(host, "not an IPv4 address");
	CHECK(dat_ep_connect(ep, (DAT_IA_ADDRESS_PTR)&server, strtoul(port, NULL, 10),
			     CONNECT_TIMEOUT_US, 0, NULL, DAT_QOS_BEST_EFFORT,
			     DAT_CONNECT_DEFAULT_FLAG));
	wait_for(connection_evd, DAT_CONNECTION_EVENT_ESTABLISHED, "connect");

	for (int round = 1; round <= ROUNDS; round++) {
		post_receive();
		send_message("ping", round);
		print_next_message();
	}
	CHECK(dat_ep_disconnect(ep, DAT_CLOSE_GRACEFUL_FLAG));
}

int main(int argc, char **argv)
{
	if (argc != 2 && argc != 4)
		die("usage", "pingpong ADAPTER [SERVER_ADDRESS PORT]");
	set_up(argv[1]);
	if (argc == 2)
		run_server();
	else
		run_client(argv[2], argv[3]);
	wait_for(connection_evd, DAT_CONNECTION_EVENT_DISCONNECTED, "disconnect");
	/* An abrupt close frees everything that the adapter owns. */
	CHECK(dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG));
	return EXIT_SUCCESS;
}
