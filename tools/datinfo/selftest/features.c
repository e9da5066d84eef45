// SPDX-License-Identifier: BSD-2-Clause
/* Trials of the features that the adapter advertises, and of what MPI runtimes rely on. */
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "tools/datinfo/selftest/trials.h"

/* dapl 2.1's libdat2 lacks these, and datinfo must start in order to say that it has loaded it. */
#pragma weak dat_ep_post_send_with_invalidate
#pragma weak dat_rmr_create_for_ep

enum {
	ORDER_ROUNDS = 100,
	/* The payload of a datagram lands after room for a global routing header. */
	GRH_SIZE = 40,
};

static void need(struct rig *rig, const char *attribute)
{
	if (strcmp(probe_attribute(rig->probe, attribute), "TRUE"))
		rig_skip(rig, "the adapter does not advertise it");
}

static DAT_IB_EXTENSION_EVENT_DATA extension_of(const struct rig *rig)
{
	DAT_IB_EXTENSION_EVENT_DATA data;

	memcpy(&data, rig->event.event_extension_data, sizeof(data));
	return data;
}

/* An MPI runtime watches the last byte of a write, and then trusts the rest. */
void try_write_order(struct rig *rig)
{
	rig_register(rig, BULK, DAT_MEM_PRIV_ALL_FLAG);
	rig_connect(rig);
	for (size_t round = 0; round < ORDER_ROUNDS; round++) {
		const size_t size = BULK >> round % 10;
		const _Atomic unsigned char *last = (void *)(rig_zone(rig, TARGET) + size - 1);
		const time_t deadline = time(NULL) + RIG_PATIENCE_US / 1000000;

		rig_must(rig, rig_write(rig, size, 0), "write by RDMA");
		while (!atomic_load_explicit(last, memory_order_acquire)) {
			if (time(NULL) > deadline)
				rig_fail(rig, "write by RDMA", "its last byte does not arrive");
			sched_yield();
		}
		if (memcmp(rig_zone(rig, TARGET), rig_zone(rig, SOURCE), size))
			rig_fail(rig, "write by RDMA", "its last byte arrived before others");
		rig_expect(rig, rig->client.requests, DAT_DTO_COMPLETION_EVENT, "write by RDMA");
		rig_check(rig, TARGET, size, "write by RDMA");
	}
	RIG_NOTE(rig, "the last byte of %d writes landed last, with no call by the target",
		 ORDER_ROUNDS);
}

/* A write may complete before the target has refused it, so only the ending is certain. */
static void expect_refusal(struct rig *rig, const char *action)
{
	rig_must(rig, rig_write(rig, PAGE, 0), action);
	rig_wait(rig, rig->client.connection, action);
	rig_check(rig, TARGET, 0, action);
}

void try_protection(struct rig *rig)
{
	rig_register(rig, PAGE, DAT_MEM_PRIV_ALL_FLAG & ~DAT_MEM_PRIV_REMOTE_WRITE_FLAG);
	rig_connect(rig);
	expect_refusal(rig, "refuse a write to read-only memory");
	RIG_NOTE(rig, "a write to read-only memory changed nothing, and ended the connection");
}

/* The LMR itself lets no peer in. Returns with the rig's remote context that of the RMR. */
static DAT_RMR_HANDLE use_rmr(struct rig *rig, DAT_RMR_SCOPE scope)
{
	const DAT_RMR_SCOPE offered = rig->probe->provider.rmr_scope_supported;
	DAT_LMR_TRIPLET range;
	DAT_RMR_HANDLE rmr;

	if (!rig->probe->attr.max_rmrs || (offered != scope && offered != DAT_RMR_SCOPE_ANY))
		rig_skip(rig, "the adapter has no RMRs of this scope");
	rig_register(rig, PAGE,
		     DAT_MEM_PRIV_LOCAL_READ_FLAG | DAT_MEM_PRIV_LOCAL_WRITE_FLAG |
			     (rig->probe->provider.rdma_write_for_rdma_read_req ?
				      DAT_MEM_PRIV_REMOTE_WRITE_FLAG :
				      0));
	rig_connect(rig);
	/* On iWARP the server's queue starts only once the client has sent. */
	rig_receive(rig, PAGE, 0);
	rig_complete(rig, rig_send(rig, 0, 0), "send");
	rig_expect(rig, rig->server.receives, DAT_DTO_COMPLETION_EVENT, "receive");

	range = rig_local(rig, TARGET, PAGE);
	rig_must(rig,
		 scope == DAT_RMR_SCOPE_EP ? dat_rmr_create_for_ep(rig->pz, &rmr) :
					     dat_rmr_create(rig->pz, &rmr),
		 "create an RMR");
	rig_must(rig,
		 dat_rmr_bind(rmr, rig->lmr, &range,
			      DAT_MEM_PRIV_REMOTE_READ_FLAG | DAT_MEM_PRIV_REMOTE_WRITE_FLAG,
			      DAT_VA_TYPE_VA, rig->server.ep, cookie_of(0), 0, &rig->rmr_context),
		 "bind an RMR");
	rig_expect(rig, rig->server.requests, DAT_RMR_BIND_COMPLETION_EVENT, "bind an RMR");
	if (rig->event.event_data.rmr_completion_event_data.status != DAT_RMR_BIND_SUCCESS)
		rig_fail(rig, "bind an RMR", "it completed with an error");
	rig_transfer(rig, PAGE);
	return rmr;
}

void try_rmr_of_pz(struct rig *rig)
{
	rig_must(rig, dat_rmr_free(use_rmr(rig, DAT_RMR_SCOPE_PZ)), "free an RMR");
	expect_refusal(rig, "refuse a write through a freed RMR");
	RIG_NOTE(rig, "bound, used, freed, and then refused");
}

void try_rmr_of_ep(struct rig *rig)
{
	use_rmr(rig, DAT_RMR_SCOPE_EP);
	rig_receive(rig, PAGE, 0);
	rig_complete(rig,
		     dat_ep_post_send_with_invalidate(rig->client.ep, 0, NULL, cookie_of(0), 0,
						      DAT_TRUE, rig->rmr_context),
		     "send with invalidate");
	rig_expect(rig, rig->server.receives, DAT_DTO_COMPLETION_EVENT, "receive with invalidate");
	expect_refusal(rig, "refuse a write through an invalidated RMR");
	RIG_NOTE(rig, "bound, used, invalidated by a send, and then refused");
}

static void complete_extended(struct rig *rig, DAT_RETURN posted, const char *action)
{
	rig_must(rig, posted, action);
	rig_expect(rig, rig->client.requests, DAT_IB_DTO_EVENT, action);
}

void try_immediate_data(struct rig *rig)
{
	static const char action[] = "write with immediate data";
	const DAT_UINT32 word = 0x01020304;
	DAT_LMR_TRIPLET local;
	DAT_RMR_TRIPLET remote;

	need(rig, DAT_IB_ATTR_IMMED_DATA);
	rig_register(rig, PAGE, DAT_MEM_PRIV_ALL_FLAG);
	rig_connect(rig);
	local = rig_local(rig, SOURCE, PAGE);
	remote = rig_remote(rig, PAGE);
	rig_receive(rig, PAGE, 0);
	complete_extended(rig,
			  dat_ib_post_rdma_write_immed(rig->client.ep, 1, &local, cookie_of(0),
						       &remote, word, 0),
			  action);
	rig_expect(rig, rig->server.receives, DAT_IB_DTO_EVENT, action);
	if (extension_of(rig).val.immed.data != word)
		rig_fail(rig, action, "the word that arrived is wrong");
	rig_check(rig, TARGET, PAGE, action);
	RIG_NOTE(rig, "the bytes and the word arrived");
}

static void check_atomic(struct rig *rig, DAT_RETURN posted, uint64_t old, uint64_t new,
			 const char *action)
{
	complete_extended(rig, posted, action);
	if (memcmp(rig_zone(rig, ECHO), &old, sizeof(old)) ||
	    memcmp(rig_zone(rig, TARGET), &new, sizeof(new)))
		rig_fail(rig, action, "a value is wrong, or in the wrong byte order");
}

void try_atomics(struct rig *rig)
{
	const uint64_t step = UINT64_C(0x0102030405060708);
	DAT_LMR_TRIPLET local;
	DAT_RMR_TRIPLET remote;
	DAT_EP_HANDLE ep;

	need(rig, DAT_IB_ATTR_FETCH_AND_ADD);
	need(rig, DAT_IB_ATTR_CMP_AND_SWAP);
	rig_register(rig, PAGE, DAT_MEM_PRIV_ALL_FLAG | (int)DAT_IB_MEM_PRIV_REMOTE_ATOMIC);
	rig_connect(rig);
	ep = rig->client.ep;
	local = rig_local(rig, ECHO, sizeof(step));
	remote = rig_remote(rig, sizeof(step));
	for (uint64_t i = 0; i < 2; i++)
		check_atomic(rig,
			     dat_ib_post_fetch_and_add(ep, step, &local, cookie_of(0), &remote, 0),
			     i * step, (i + 1) * step, "fetch and add");
	/* The first comparison fails, and the second holds. */
	for (uint64_t i = 1; i <= 2; i++)
		check_atomic(
			rig,
			dat_ib_post_cmp_and_swap(ep, i * step, 1, &local, cookie_of(0), &remote, 0),
			2 * step, i == 2 ? 1 : 2 * step, "compare and swap");
	RIG_NOTE(rig, "fetch and add, and compare and swap");
}

void try_datagrams(struct rig *rig)
{
	const size_t mtu = strtoul(probe_attribute(rig->probe, "DAT_IB_TRANSPORT_MTU"), NULL, 10);
	DAT_IB_ADDR_HANDLE server;
	DAT_LMR_TRIPLET local;

	need(rig, DAT_IB_ATTR_UD);
	rig->attr.service_type = (DAT_SERVICE_TYPE)DAT_IB_SERVICE_TYPE_UD;
	rig->attr.max_message_size = mtu;
	rig_register(rig, GRH_SIZE + mtu, DAT_MEM_PRIV_ALL_FLAG);
	rig_connect(rig);
	server = extension_of(rig).remote_ah;
	local = rig_local(rig, SOURCE, mtu);
	rig_receive(rig, GRH_SIZE + mtu, 0);
	complete_extended(rig,
			  dat_ib_post_send_ud(rig->client.ep, 1, &local, &server, cookie_of(0), 0),
			  "send a datagram");
	rig_expect(rig, rig->server.receives, DAT_IB_DTO_EVENT, "receive a datagram");
	if (memcmp(rig_zone(rig, TARGET) + GRH_SIZE, rig_zone(rig, SOURCE), mtu))
		rig_fail(rig, "send a datagram", "the bytes that arrived are wrong");
	RIG_NOTE(rig, "one of %zu bytes arrived", mtu);
}

void try_cno(struct rig *rig)
{
	DAT_CNO_HANDLE cno;
	DAT_EVD_HANDLE evd;

	rig_register(rig, PAGE, DAT_MEM_PRIV_ALL_FLAG);
	rig_connect(rig);
	rig_must(rig, dat_cno_create(rig->probe->ia, DAT_OS_WAIT_PROXY_AGENT_NULL, &cno),
		 "create a CNO");
	rig_must(rig, dat_evd_modify_cno(rig->server.receives, cno), "attach a CNO");
	rig_receive(rig, PAGE, 0);
	rig_complete(rig, rig_send(rig, PAGE, 0), "send");
	rig_must(rig, dat_cno_wait(cno, RIG_PATIENCE_US, &evd), "wait on a CNO");
	rig_must(rig, dat_evd_dequeue(rig->server.receives, &rig->event), "dequeue after a CNO");
	rig_check(rig, TARGET, PAGE, "send");
	RIG_NOTE(rig, "a receive woke its waiter");
}
