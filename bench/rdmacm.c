// SPDX-License-Identifier: BSD-2-Clause
/* datperf's connection cycle through bare librdmacm. Prints its median in microseconds. */
#include <arpa/inet.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include <rdma/rdma_cma.h>

#include "bench/cpu.h"
#include "tools/datperf/child.h"
#include "tools/datperf/stats.h"

enum {
	DEPTH = 8,
	TIMEOUT_MS = 60000,
	WARM_UP_CYCLES = 3,
};

#define CHECK(ok)                                                      \
	do {                                                           \
		if (!(ok))                                             \
			fatal("failed: %s: %s", #ok, strerror(errno)); \
	} while (0)

static struct rdma_conn_param param = { .retry_count = 7, .rnr_retry_count = 7 };
static struct rdma_event_channel *channel;
static struct ibv_pd *pd;
static struct ibv_cq *cq;

/* Returns the id that the event is for, and its type. */
static struct rdma_cm_id *next_event(enum rdma_cm_event_type *type)
{
	struct rdma_cm_event *event;
	struct rdma_cm_id *id;

	CHECK(!rdma_get_cm_event(channel, &event));
	id = event->id;
	*type = event->event;
	rdma_ack_cm_event(event);
	return id;
}

static void expect(enum rdma_cm_event_type wanted)
{
	enum rdma_cm_event_type type;

	next_event(&type);
	if (type != wanted)
		fatal("got %s, not %s", rdma_event_str(type), rdma_event_str(wanted));
}

/* The PD and the CQ last, as a PZ and an EVD do. */
static void create_qp(struct rdma_cm_id *id)
{
	struct ibv_qp_init_attr attr = { .cap = { DEPTH, DEPTH, 1, 1, 0 }, .qp_type = IBV_QPT_RC };

	if (!pd) {
		pd = ibv_alloc_pd(id->verbs);
		cq = ibv_create_cq(id->verbs, 4 * DEPTH, NULL, NULL, 0);
		CHECK(pd && cq);
	}
	attr.send_cq = attr.recv_cq = cq;
	CHECK(!rdma_create_qp(id, pd, &attr));
}

static void destroy(struct rdma_cm_id *id)
{
	rdma_destroy_qp(id);
	CHECK(!rdma_destroy_id(id));
}

static void cycle(struct sockaddr_in *server)
{
	struct sockaddr_in own = { .sin_family = AF_INET, .sin_addr = server->sin_addr };
	struct rdma_cm_id *id;

	CHECK(!rdma_create_id(channel, &id, NULL, RDMA_PS_TCP));
	CHECK(!rdma_resolve_addr(id, (struct sockaddr *)&own, (struct sockaddr *)server,
				 TIMEOUT_MS));
	expect(RDMA_CM_EVENT_ADDR_RESOLVED);
	CHECK(!rdma_resolve_route(id, TIMEOUT_MS));
	expect(RDMA_CM_EVENT_ROUTE_RESOLVED);
	create_qp(id);
	CHECK(!rdma_connect(id, &param));
	expect(RDMA_CM_EVENT_ESTABLISHED);
	CHECK(!rdma_disconnect(id));
	expect(RDMA_CM_EVENT_DISCONNECTED);
	destroy(id);
}

/* Tells its port through @fd, and ends with its parent. */
static void serve(struct sockaddr_in *own, int fd)
{
	struct rdma_cm_id *listener;

	CHECK(!rdma_create_id(channel, &listener, NULL, RDMA_PS_TCP));
	CHECK(!rdma_bind_addr(listener, (struct sockaddr *)own));
	CHECK(!rdma_listen(listener, DEPTH));
	own->sin_port = rdma_get_src_port(listener);
	CHECK(write(fd, own, sizeof(*own)) == sizeof(*own));
	for (;;) {
		enum rdma_cm_event_type type;
		struct rdma_cm_id *id = next_event(&type);

		if (type == RDMA_CM_EVENT_CONNECT_REQUEST) {
			create_qp(id);
			CHECK(!rdma_accept(id, &param));
		} else if (type == RDMA_CM_EVENT_DISCONNECTED) {
			rdma_disconnect(id);
			destroy(id);
		}
	}
}

int main(int argc, char **argv)
{
	static struct histogram samples;
	struct sockaddr_in address = { .sin_family = AF_INET };
	uint64_t end;
	bool server;
	int fds[2];

	if (argc != 5 || inet_pton(AF_INET, argv[1], &address.sin_addr) != 1)
		bad_usage("give an RDMA port's IPv4 address, then SECONDS CPU CPU");
	CHECK(!pipe(fds));
	server = child_start();
	pin_thread(argv[3 + server]);
	close(fds[!server]);
	channel = rdma_create_event_channel();
	CHECK(channel);
	if (server)
		serve(&address, fds[1]);
	CHECK(read(fds[0], &address, sizeof(address)) == sizeof(address));

	for (int i = 0; i < WARM_UP_CYCLES; i++)
		cycle(&address);
	end = now_ns() + (uint64_t)(strtod(argv[2], NULL) * 1e9);
	do {
		const uint64_t began = now_ns();

		cycle(&address);
		histogram_add(&samples, now_ns() - began);
	} while (now_ns() < end);
	printf("us %g\n", (double)histogram_percentile(&samples, 50) / 1000);
	return EXIT_SUCCESS;
}
