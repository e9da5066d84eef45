// SPDX-License-Identifier: BSD-2-Clause
/* Trials that go up to the limits that the adapter advertises. */
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>

#include "tools/datinfo/selftest/trials.h"

enum {
	LARGEST = 16 * 1024 * 1024,
	MAX_SEGMENTS = 1024,
	SEGMENT_SIZE = 7,
	CONNECTIONS = 16,
	OBJECTS = 256,
	WORD = 8,
};

/* max_message_size is a gigabyte or more, which few users may lock. */
static size_t largest_transfer(const DAT_IA_ATTR *attr)
{
	size_t size = MIN(MIN(attr->max_message_size, attr->max_rdma_size), LARGEST);
	struct rlimit limit;

	if (!getrlimit(RLIMIT_MEMLOCK, &limit))
		size = MIN(size, MAX(limit.rlim_cur / (2 * (rlim_t)ZONES), PAGE));
	return size;
}

/* Around each power of two, where inline data, packets and pages end. */
void try_sizes(struct rig *rig)
{
	const size_t largest = largest_transfer(&rig->probe->attr);

	rig_register(rig, largest, DAT_MEM_PRIV_ALL_FLAG);
	rig_connect(rig);
	for (size_t power = 1; power < largest; power *= 2)
		for (size_t size = power - 1; size <= power + 1; size++)
			rig_transfer(rig, size);
	rig_transfer(rig, largest);
	RIG_NOTE(rig, "sends, writes and reads of 0 to %zu bytes; max_message_size is %u", largest,
		 rig->probe->attr.max_message_size);
}

/* The first so many segments of the zone. */
static DAT_LMR_TRIPLET *split(const struct rig *rig, enum zone zone, DAT_COUNT count)
{
	static DAT_LMR_TRIPLET segments[MAX_SEGMENTS];

	for (DAT_COUNT i = 0; i < count; i++) {
		segments[i] = rig_local(rig, zone, SEGMENT_SIZE);
		segments[i].virtual_address += (DAT_VADDR)i * SEGMENT_SIZE;
	}
	return segments;
}

static void ask_for_most_segments(struct rig *rig)
{
	const DAT_IA_ATTR *limits = &rig->probe->attr;
	DAT_EP_ATTR *attr = &rig->attr;

	attr->max_recv_iov = MIN(limits->max_iov_segments_per_dto, MAX_SEGMENTS);
	attr->max_request_iov = attr->max_recv_iov;
	attr->max_rdma_write_iov = MIN(limits->max_iov_segments_per_rdma_write, MAX_SEGMENTS);
	attr->max_rdma_read_iov = MIN(limits->max_iov_segments_per_rdma_read, MAX_SEGMENTS);
}

void try_segments(struct rig *rig)
{
	const DAT_DTO_COOKIE cookie = cookie_of(0);
	DAT_COUNT sends, writes, reads;
	DAT_RMR_TRIPLET remote;
	DAT_EP_HANDLE ep;

	ask_for_most_segments(rig);
	sends = rig->attr.max_request_iov;
	writes = rig->attr.max_rdma_write_iov;
	reads = rig->attr.max_rdma_read_iov;
	rig_register(rig, (size_t)MAX_SEGMENTS * SEGMENT_SIZE, DAT_MEM_PRIV_ALL_FLAG);
	rig_connect(rig);
	ep = rig->client.ep;

	rig_must(rig, dat_ep_post_recv(rig->server.ep, sends, split(rig, TARGET, sends), cookie, 0),
		 "post a receive");
	rig_complete(rig, dat_ep_post_send(ep, sends, split(rig, SOURCE, sends), cookie, 0),
		     "send");
	rig_expect(rig, rig->server.receives, DAT_DTO_COMPLETION_EVENT, "receive");
	rig_check(rig, TARGET, (size_t)sends * SEGMENT_SIZE, "send");

	remote = rig_remote(rig, (size_t)writes * SEGMENT_SIZE);
	rig_complete(
		rig,
		dat_ep_post_rdma_write(ep, writes, split(rig, SOURCE, writes), cookie, &remote, 0),
		"write by RDMA");
	rig_complete(rig, rig_read(rig, remote.segment_length, 0), "read by RDMA");
	rig_check(rig, ECHO, remote.segment_length, "write by RDMA");

	remote = rig_remote(rig, (size_t)reads * SEGMENT_SIZE);
	memcpy(rig_zone(rig, TARGET), rig_zone(rig, SOURCE), remote.segment_length);
	rig_complete(rig,
		     dat_ep_post_rdma_read(ep, reads, split(rig, ECHO, reads), cookie, &remote, 0),
		     "read by RDMA");
	rig_check(rig, ECHO, remote.segment_length, "read by RDMA");
	RIG_NOTE(rig, "%d in a send and a receive, %d in a write, %d in a read", sends, writes,
		 reads);
}

static void expect_in_order(struct rig *rig, DAT_EVD_HANDLE evd, DAT_COUNT count,
			    const char *action)
{
	for (DAT_COUNT i = 0; i < count; i++) {
		rig_expect(rig, evd, DAT_DTO_COMPLETION_EVENT, action);
		if (rig_completion(rig)->user_cookie.as_64 != (uint64_t)i)
			rig_fail(rig, action, "a completion is out of order");
	}
}

/* Posts them all before it takes a completion. Their receives are there. */
static void send_messages(struct rig *rig, DAT_COUNT count)
{
	for (DAT_COUNT i = 0; i < count; i++)
		rig_must(rig, rig_send(rig, WORD, i), "fill the request queue");
	expect_in_order(rig, rig->client.requests, count, "send");
	for (DAT_COUNT i = 0; i < count; i++)
		rig_expect(rig, rig->server.receives, DAT_DTO_COMPLETION_EVENT, "receive");
	rig_check(rig, TARGET, WORD, "send");
}

/* Programs pass all of the limits to dat_ep_create() at once. */
void try_depth(struct rig *rig)
{
	const DAT_COUNT depth = rig->probe->attr.max_dto_per_ep;

	rig->attr.max_recv_dtos = rig->attr.max_request_dtos = depth;
	rig_register(rig, PAGE, DAT_MEM_PRIV_ALL_FLAG);
	rig_connect(rig);
	for (DAT_COUNT i = 0; i < depth; i++)
		rig_receive(rig, WORD, i);
	send_messages(rig, depth);
	rig_must(rig, dat_ep_free(rig->client.ep), "free an endpoint");
	rig_must(rig, dat_ep_free(rig->server.ep), "free an endpoint");

	ask_for_most_segments(rig);
	rig_connect(rig);
	rig_transfer(rig, WORD);
	RIG_NOTE(rig, "%d receives and %d sends posted at once", depth, depth);
}

/* Twice as many are posted, so that the rest must wait their turn. */
void try_reads(struct rig *rig)
{
	const DAT_IA_ATTR *limits = &rig->probe->attr;
	const DAT_COUNT reads =
		MIN(limits->max_rdma_read_per_ep_in, limits->max_rdma_read_per_ep_out);
	const DAT_COUNT posts = MIN(2 * MIN(reads, OBJECTS), limits->max_dto_per_ep);

	rig->attr.max_rdma_read_in = rig->attr.max_rdma_read_out = reads;
	rig->attr.max_request_dtos = posts;
	rig_register(rig, PAGE, DAT_MEM_PRIV_ALL_FLAG);
	rig_connect(rig);
	memcpy(rig_zone(rig, TARGET), rig_zone(rig, SOURCE), PAGE);
	for (DAT_COUNT i = 0; i < posts; i++)
		rig_must(rig, rig_read(rig, PAGE, i), "post a read");
	expect_in_order(rig, rig->client.requests, posts, "read by RDMA");
	rig_check(rig, ECHO, PAGE, "read by RDMA");
	RIG_NOTE(rig, "%d posted, with up to %d in flight", posts, reads);
}

void try_evd(struct rig *rig)
{
	const DAT_COUNT length = rig->probe->attr.max_evd_qlen;

	rig_must(rig, dat_evd_free(rig_create_evd(rig, length, DAT_EVD_DTO_FLAG)), "free an EVD");
	rig_register(rig, PAGE, DAT_MEM_PRIV_ALL_FLAG);
	rig_connect(rig);
	rig_receive(rig, WORD, 0);
	rig_complete(rig, rig_send(rig, WORD, 0), "send");
	rig_must(rig, dat_evd_resize(rig->server.receives, length), "resize an EVD");
	expect_in_order(rig, rig->server.receives, 1, "receive after a resize");
	rig_check(rig, TARGET, WORD, "send");
	rig_transfer(rig, WORD);
	RIG_NOTE(rig, "one created with %d entries, and one in use resized to that", length);
}

/* The limits on counts are shared by the whole host, and to reach them would starve it. */
void try_objects(struct rig *rig)
{
	const DAT_IA_ATTR *limits = &rig->probe->attr;
	const DAT_COUNT connections = MIN(limits->max_eps / 2, CONNECTIONS);
	const DAT_COUNT lmrs = MIN(limits->max_lmrs, OBJECTS / 2);
	const DAT_COUNT pzs = MIN(limits->max_pzs, OBJECTS);
	DAT_PZ_HANDLE pz;

	for (DAT_COUNT i = 1; i < pzs; i++)
		rig_must(rig, dat_pz_create(rig->probe->ia, &pz), "create a protection zone");
	for (DAT_COUNT i = 0; i < lmrs; i++)
		rig_register(rig, WORD, DAT_MEM_PRIV_ALL_FLAG);
	for (DAT_COUNT i = 0; i < connections; i++) {
		rig_connect(rig);
		rig_transfer(rig, WORD);
	}
	RIG_NOTE(rig, "%d PZs, %d LMRs and %d connections at once", pzs, lmrs, connections);
}

static void check_private_data(struct rig *rig, const void *data, DAT_COUNT size,
			       const char *action)
{
	const DAT_COUNT sent = rig->probe->provider.max_private_data_size;

	if (size < sent || memcmp(data, rig_zone(rig, SOURCE), sent))
		rig_fail(rig, action, "the private data that arrived is wrong");
}

void try_private_data(struct rig *rig)
{
	const DAT_CONNECTION_EVENT_DATA *answer = &rig->event.event_data.connect_event_data;
	const DAT_COUNT size = rig->probe->provider.max_private_data_size;
	DAT_CR_HANDLE request;
	DAT_CR_PARAM param;

	rig_register(rig, MAX(size, 1), DAT_MEM_PRIV_ALL_FLAG);
	rig_create_ends(rig);
	request = rig_request(rig, size, rig_zone(rig, SOURCE));
	rig_must(rig, dat_cr_query(request, DAT_CR_FIELD_ALL, &param), "query a request");
	check_private_data(rig, param.private_data, param.private_data_size, "connect");
	rig_must(rig, dat_cr_reject(request, size, rig_zone(rig, SOURCE)), "reject");
	rig_expect(rig, rig->client.connection, DAT_CONNECTION_EVENT_PEER_REJECTED, "reject");
	check_private_data(rig, answer->private_data, answer->private_data_size, "reject");

	rig_must(rig, dat_ep_reset(rig->client.ep), "reset an endpoint");
	rig_accept(rig, rig_request(rig, 0, NULL), size, rig_zone(rig, SOURCE));
	check_private_data(rig, answer->private_data, answer->private_data_size, "accept");
	RIG_NOTE(rig, "%d bytes in a connect, a reject and an accept", size);
}

void try_srq(struct rig *rig)
{
	const DAT_IA_ATTR *limits = &rig->probe->attr;
	DAT_SRQ_ATTR attr = { .max_recv_dtos = 1, .max_recv_iov = 1 };
	const DAT_COUNT depth = limits->max_recv_per_srq;
	const DAT_COUNT messages = MIN(MIN(limits->max_dto_per_ep, depth), OBJECTS);
	const bool watermark = rig->probe->provider.srq_watermarks_supported & 1;
	DAT_EVD_HANDLE async_evd;

	if (!rig->probe->provider.srq_supported)
		rig_skip(rig, "the adapter has no SRQs");
	rig_must(rig, dat_srq_create(rig->probe->ia, rig->pz, &attr, &rig->srq), "create an SRQ");
	rig->attr.max_recv_dtos = rig->attr.max_request_dtos = messages;
	rig_register(rig, PAGE, DAT_MEM_PRIV_ALL_FLAG);
	rig_connect(rig);
	rig_transfer(rig, WORD);

	rig_must(rig, dat_srq_resize(rig->srq, depth), "resize an SRQ");
	for (DAT_COUNT i = 0; i < depth; i++)
		rig_receive(rig, WORD, i);
	if (watermark)
		rig_must(rig, dat_srq_set_lw(rig->srq, depth - messages / 2),
			 "set a low watermark");
	send_messages(rig, messages);
	rig_must(rig, dat_ia_query(rig->probe->ia, &async_evd, 0, NULL, 0, NULL), "query the IA");
	if (watermark) {
		rig_wait(rig, async_evd, "reach a low watermark");
		if (rig->event.event_data.asynch_error_event_data.dat_handle != rig->srq)
			rig_fail(rig, "reach a low watermark", "another event came");
	}
	RIG_NOTE(rig, "resized to %d receives, filled and used%s", depth,
		 watermark ? ", past its low watermark" : "");
}
