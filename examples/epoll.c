// SPDX-License-Identifier: BSD-2-Clause
/*
 * DAT in an epoll loop: send what a pipe or a terminal gives over a connection, and print what
 * arrives. To keep it short, both ends of the connection are in this process.
 *
 *   cc -o epoll epoll.c $(pkg-config --cflags --libs dat2)
 *   echo hello | ./epoll ofa-v2-shm
 */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#include <dat2/udat.h>

#define QUEUE_LENGTH 8
#define CHECK(call) check(call, #call)

static DAT_IA_HANDLE ia;
static DAT_CNO_HANDLE cno; /* has a descriptor, which is readable when one of its EVDs has news */
static DAT_EVD_HANDLE connection_evd, transfer_evd;
static DAT_EP_HANDLE sender, receiver;
static int epoll_fd, ends_left = 2;

static struct {
	char in[256], out[256];
} buffers;
static DAT_LMR_CONTEXT key;

static void die(const char *what, const char *why)
{
	fprintf(stderr, "epoll: %s: %s\n", what, why);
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

static void watch(int operation, int fd)
{
	struct epoll_event event = { .events = EPOLLIN, .data.fd = fd };

	if (epoll_ctl(epoll_fd, operation, fd, &event))
		die(fd == STDIN_FILENO ? "standard input" : "epoll_ctl", strerror(errno));
}

static void set_up(char *adapter)
{
	DAT_REGION_DESCRIPTION region = { .for_va = &buffers };
	DAT_EVD_HANDLE async_evd = DAT_HANDLE_NULL;
	DAT_CONN_QUAL port;
	DAT_LMR_HANDLE lmr;
	DAT_PSP_HANDLE psp;
	DAT_IA_ATTR attr;
	DAT_PZ_HANDLE pz;
	DAT_FD fd;

	CHECK(dat_ia_open(adapter, QUEUE_LENGTH, &async_evd, &ia));
	CHECK(dat_ia_query(ia, NULL, DAT_IA_FIELD_ALL, &attr, 0, NULL));
	CHECK(dat_cno_fd_create(ia, &fd, &cno));
	watch(EPOLL_CTL_ADD, fd);
	CHECK(dat_evd_create(ia, QUEUE_LENGTH, cno, DAT_EVD_CR_FLAG | DAT_EVD_CONNECTION_FLAG,
			     &connection_evd));
	CHECK(dat_evd_create(ia, QUEUE_LENGTH, cno, DAT_EVD_DTO_FLAG, &transfer_evd));

	CHECK(dat_pz_create(ia, &pz));
	CHECK(dat_lmr_create(ia, DAT_MEM_TYPE_VIRTUAL, region, sizeof(buffers), pz,
			     DAT_MEM_PRIV_LOCAL_READ_FLAG | DAT_MEM_PRIV_LOCAL_WRITE_FLAG,
			     DAT_VA_TYPE_VA, &lmr, &key, NULL, NULL, NULL));
	CHECK(dat_ep_create(ia, pz, transfer_evd, transfer_evd, connection_evd, NULL, &sender));
	CHECK(dat_ep_create(ia, pz, transfer_evd, transfer_evd, connection_evd, NULL, &receiver));
	CHECK(dat_psp_create_any(ia, &port, connection_evd, DAT_PSP_CONSUMER_FLAG, &psp));
	CHECK(dat_ep_connect(sender, attr.ia_address_ptr, port, DAT_TIMEOUT_INFINITE, 0, NULL,
			     DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG));
}

/* There is one buffer each way, so input waits until both ends are ready for it. */
static void one_end_is_ready(void)
{
	static int ready;

	if (++ready % 2 == 0)
		watch(EPOLL_CTL_ADD, STDIN_FILENO);
}

static void on_input(void)
{
	const ssize_t length = read(STDIN_FILENO, buffers.out, sizeof(buffers.out));
	DAT_LMR_TRIPLET in = { (DAT_VADDR)(size_t)buffers.in, sizeof(buffers.in), key };
	DAT_LMR_TRIPLET out = { (DAT_VADDR)(size_t)buffers.out, length, key };
	DAT_DTO_COOKIE cookie = { NULL };

	if (length < 0)
		die("standard input", strerror(errno));
	watch(EPOLL_CTL_DEL, STDIN_FILENO);
	if (!length) {
		CHECK(dat_ep_disconnect(sender, DAT_CLOSE_GRACEFUL_FLAG));
		return;
	}
	CHECK(dat_ep_post_recv(receiver, 1, &in, cookie, DAT_COMPLETION_DEFAULT_FLAG));
	CHECK(dat_ep_post_send(sender, 1, &out, cookie, DAT_COMPLETION_DEFAULT_FLAG));
}

static void on_event(const DAT_EVENT *event)
{
	const DAT_DTO_COMPLETION_EVENT_DATA *dto = &event->event_data.dto_completion_event_data;

	switch (event->event_number) {
	case DAT_CONNECTION_REQUEST_EVENT:
		CHECK(dat_cr_accept(event->event_data.cr_arrival_event_data.cr_handle, receiver, 0,
				    NULL));
		break;
	case DAT_CONNECTION_EVENT_ESTABLISHED:
		one_end_is_ready();
		break;
	case DAT_DTO_COMPLETION_EVENT:
		if (dto->status != DAT_DTO_SUCCESS)
			die("transfer", "failed");
		if (dto->ep_handle == receiver) {
			fwrite(buffers.in, 1, dto->transfered_length, stdout);
			fflush(stdout);
		}
		one_end_is_ready();
		break;
	case DAT_CONNECTION_EVENT_DISCONNECTED:
		ends_left--;
		break;
	default:
		die("connection", "failed");
	}
}

static void drain(DAT_EVD_HANDLE evd)
{
	DAT_EVENT event;

	while (dat_evd_dequeue(evd, &event) == DAT_SUCCESS)
		on_event(&event);
}

static void on_cno(void)
{
	DAT_EVD_HANDLE latest;

	/* This quiets the descriptor. It comes first, so that a later event wakes us again. */
	CHECK(dat_cno_trigger(cno, &latest));
	/* It names only the EVD that triggered last. The other may have events too. */
	drain(connection_evd);
	drain(transfer_evd);
}

int main(int argc, char **argv)
{
	if (argc != 2)
		die("usage", "epoll ADAPTER");
	epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (epoll_fd < 0)
		die("epoll_create1", strerror(errno));
	set_up(argv[1]);

	while (ends_left) {
		struct epoll_event event;
		const int ready = epoll_wait(epoll_fd, &event, 1, -1);

		if (ready < 0 && errno != EINTR)
			die("epoll_wait", strerror(errno));
		if (ready > 0 && event.data.fd == STDIN_FILENO)
			on_input();
		else if (ready > 0)
			on_cno();
	}
	/* This closes the CNO's descriptor too. */
	CHECK(dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG));
	return EXIT_SUCCESS;
}
