// SPDX-License-Identifier: BSD-2-Clause
/* Connects an adapter to itself, moves data, and checks what arrives. */
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "tools/common/report.h"
#include "tools/datinfo/rig.h"

enum {
	QUEUE_LENGTH = 8
};

void rig_skip(struct rig *rig, const char *reason)
{
	RIG_NOTE(rig, "%s", reason);
	longjmp(rig->escape, OUTCOME_SKIPPED);
}

void rig_fail(struct rig *rig, const char *action, const char *cause)
{
	RIG_NOTE(rig, "cannot %s: %s", action, cause);
	longjmp(rig->escape, OUTCOME_FAILED);
}

void rig_must(struct rig *rig, DAT_RETURN ret, const char *action)
{
	if (ret != DAT_SUCCESS) {
		const struct return_text code = describe_return(ret);

		rig_fail(rig, action, code.text);
	}
}

enum outcome rig_run(const struct probe *probe, void (*trial)(struct rig *rig),
		     char detail[SENTENCE_SIZE])
{
	struct rig rig = {
		.probe = probe,
		.detail = detail,
		.attr = {
			.service_type = DAT_SERVICE_TYPE_RC,
			.max_message_size = probe->attr.max_message_size,
			.max_rdma_size = probe->attr.max_rdma_size,
			.max_recv_dtos = 1,
			.max_request_dtos = 1,
			.max_recv_iov = 1,
			.max_request_iov = 1,
			.max_rdma_read_in = 1,
			.max_rdma_read_out = 1,
			.max_rdma_read_iov = 1,
			.max_rdma_write_iov = 1,
		},
	};

	switch (setjmp(rig.escape)) {
	case 0:
		rig_must(&rig, dat_pz_create(probe->ia, &rig.pz), "create a protection zone");
		trial(&rig);
		return OUTCOME_PASSED;
	case OUTCOME_SKIPPED:
		return OUTCOME_SKIPPED;
	default:
		return OUTCOME_FAILED;
	}
}

void rig_register(struct rig *rig, size_t zone_size, DAT_MEM_PRIV_FLAGS privileges)
{
	DAT_VADDR address;
	DAT_VLEN length;

	rig->zone_size = zone_size;
	rig->memory = mmap(NULL, ZONES * zone_size, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (rig->memory == MAP_FAILED)
		rig_fail(rig, "allocate memory", strerror(errno));
	for (size_t i = 0; i < zone_size; i++)
		rig_zone(rig, SOURCE)[i] = (unsigned char)(i % 251 + 1);
	rig_must(rig,
		 dat_lmr_create(rig->probe->ia, DAT_MEM_TYPE_VIRTUAL,
				(DAT_REGION_DESCRIPTION){ .for_va = rig->memory },
				ZONES * zone_size, rig->pz, privileges, DAT_VA_TYPE_VA, &rig->lmr,
				&rig->lmr_context, &rig->rmr_context, &length, &address),
		 "register memory");
}

DAT_EVD_HANDLE rig_create_evd(struct rig *rig, DAT_COUNT length, DAT_EVD_FLAGS flags)
{
	DAT_EVD_HANDLE evd;

	rig_must(rig, dat_evd_create(rig->probe->ia, MAX(length, QUEUE_LENGTH), NULL, flags, &evd),
		 "create an EVD");
	return evd;
}

static struct end create_end(struct rig *rig, DAT_SRQ_HANDLE srq)
{
	DAT_IA_HANDLE ia = rig->probe->ia;
	const DAT_EVD_FLAGS binds = rig->probe->attr.max_rmrs ? DAT_EVD_RMR_BIND_FLAG : 0;
	struct end end = {
		.connection = rig_create_evd(rig, 0, DAT_EVD_CONNECTION_FLAG),
		.requests =
			rig_create_evd(rig, rig->attr.max_request_dtos, DAT_EVD_DTO_FLAG | binds),
		.receives = rig_create_evd(rig, rig->attr.max_recv_dtos, DAT_EVD_DTO_FLAG),
	};

	rig_must(rig,
		 srq ? dat_ep_create_with_srq(ia, rig->pz, end.receives, end.requests,
					      end.connection, srq, &rig->attr, &end.ep) :
		       dat_ep_create(ia, rig->pz, end.receives, end.requests, end.connection,
				     &rig->attr, &end.ep),
		 "create an endpoint");
	return end;
}

void rig_create_ends(struct rig *rig)
{
	rig->client = create_end(rig, DAT_HANDLE_NULL);
	rig->server = create_end(rig, rig->srq);
}

void rig_wait(struct rig *rig, DAT_EVD_HANDLE evd, const char *action)
{
	DAT_COUNT more;

	rig_must(rig, dat_evd_wait(evd, RIG_PATIENCE_US, 1, &rig->event, &more), action);
}

void rig_expect(struct rig *rig, DAT_EVD_HANDLE evd, int number, const char *action)
{
	rig_wait(rig, evd, action);
	if ((int)rig->event.event_number != number)
		rig_fail(rig, action, describe_event(rig->event.event_number));
	if ((number == DAT_DTO_COMPLETION_EVENT || number == DAT_IB_DTO_EVENT) &&
	    rig_completion(rig)->status != DAT_DTO_SUCCESS)
		rig_fail(rig, action, describe_status(rig_completion(rig)->status));
}

DAT_CR_HANDLE rig_request(struct rig *rig, DAT_COUNT size, void *private_data)
{
	DAT_PSP_HANDLE psp;
	DAT_COUNT more;
	DAT_RETURN ret;

	if (!rig->arrivals) {
		rig->arrivals = rig_create_evd(rig, 0, DAT_EVD_CR_FLAG);
		rig_must(rig,
			 dat_psp_create_any(rig->probe->ia, &rig->port, rig->arrivals,
					    DAT_PSP_CONSUMER_FLAG, &psp),
			 "listen");
	}
	rig_must(rig,
		 dat_ep_connect(rig->client.ep, rig->probe->attr.ia_address_ptr, rig->port,
				RIG_PATIENCE_US, size, private_data, DAT_QOS_BEST_EFFORT,
				DAT_CONNECT_DEFAULT_FLAG),
		 "connect");
	ret = dat_evd_wait(rig->arrivals, RIG_PATIENCE_US, 1, &rig->event, &more);
	/* A refusal reaches the client and not the listener, so a silent listener's cause is there.
	 */
	if (ret && dat_evd_dequeue(rig->client.connection, &rig->event) == DAT_SUCCESS)
		rig_fail(rig, "connect", describe_event(rig->event.event_number));
	rig_must(rig, ret, "connect");
	return rig->event.event_data.cr_arrival_event_data.cr_handle;
}

/* The client's event is left as the latest. */
void rig_accept(struct rig *rig, DAT_CR_HANDLE request, DAT_COUNT size, void *private_data)
{
	const int established = rig->attr.service_type == DAT_SERVICE_TYPE_RC ?
					DAT_CONNECTION_EVENT_ESTABLISHED :
					DAT_IB_UD_CONNECTION_EVENT_ESTABLISHED;

	rig_must(rig, dat_cr_accept(request, rig->server.ep, size, private_data), "accept");
	rig_expect(rig, rig->server.connection, established, "accept");
	rig_expect(rig, rig->client.connection, established, "connect");
}

void rig_connect(struct rig *rig)
{
	rig_create_ends(rig);
	rig_accept(rig, rig_request(rig, 0, NULL), 0, NULL);
}

void rig_complete(struct rig *rig, DAT_RETURN posted, const char *action)
{
	rig_must(rig, posted, action);
	rig_expect(rig, rig->client.requests, DAT_DTO_COMPLETION_EVENT, action);
}

void rig_check(struct rig *rig, enum zone zone, size_t size, const char *action)
{
	unsigned char *bytes = rig_zone(rig, zone);

	if (memcmp(bytes, rig_zone(rig, SOURCE), size) || (size < rig->zone_size && bytes[size]))
		rig_fail(rig, action, "the bytes that arrived are wrong");
	memset(bytes, 0, size);
}

void rig_receive(struct rig *rig, size_t size, uint64_t id)
{
	DAT_LMR_TRIPLET local = rig_local(rig, TARGET, size);

	rig_must(rig,
		 rig->srq ? dat_srq_post_recv(rig->srq, 1, &local, cookie_of(id)) :
			    dat_ep_post_recv(rig->server.ep, 1, &local, cookie_of(id), 0),
		 "post a receive");
}

DAT_RETURN rig_send(struct rig *rig, size_t size, uint64_t id)
{
	DAT_LMR_TRIPLET local = rig_local(rig, SOURCE, size);

	return dat_ep_post_send(rig->client.ep, size ? 1 : 0, &local, cookie_of(id), 0);
}

DAT_RETURN rig_write(struct rig *rig, size_t size, uint64_t id)
{
	DAT_LMR_TRIPLET local = rig_local(rig, SOURCE, size);
	DAT_RMR_TRIPLET remote = rig_remote(rig, size);

	return dat_ep_post_rdma_write(rig->client.ep, 1, &local, cookie_of(id), &remote, 0);
}

DAT_RETURN rig_read(struct rig *rig, size_t size, uint64_t id)
{
	DAT_LMR_TRIPLET local = rig_local(rig, ECHO, size);
	DAT_RMR_TRIPLET remote = rig_remote(rig, size);

	return dat_ep_post_rdma_read(rig->client.ep, 1, &local, cookie_of(id), &remote, 0);
}

void rig_transfer(struct rig *rig, size_t size)
{
	rig_receive(rig, rig->zone_size, 0);
	rig_complete(rig, rig_send(rig, size, 0), "send");
	rig_expect(rig, rig->server.receives, DAT_DTO_COMPLETION_EVENT, "receive");
	if (rig_completion(rig)->transfered_length != size)
		rig_fail(rig, "receive", "the completion has the wrong length");
	rig_check(rig, TARGET, size, "send");
	if (!size)
		return;
	/* The read follows the write, so by its end both have landed. */
	rig_complete(rig, rig_write(rig, size, 0), "write by RDMA");
	rig_complete(rig, rig_read(rig, size, 0), "read by RDMA");
	rig_check(rig, TARGET, size, "write by RDMA");
	rig_check(rig, ECHO, size, "read by RDMA");
}
