// SPDX-License-Identifier: BSD-2-Clause
/*
 * What users of dapl 2.1 have run into. The rest of it is in the suite for its subject:
 *
 *   more connects than the EVD holds     overload    no listener, a reject with data   connect
 *   a close while a thread waits         close       a silent host, RTLD_LOCAL         devices
 *   a wait of 900 microseconds           deadlines   a frozen peer                     drain
 */
#include <arpa/inet.h>
#include <linux/capability.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "teardown.h"

TEST(all_of_32_sends_arrive_before_a_graceful_disconnect)
{
	const DAT_EP_ATTR attr = { .max_recv_dtos = 32, .max_request_dtos = 32 };
	const size_t size = SIDE_BYTES / 32;
	struct pair p = pair_open();

	side_renew_ep(p.client, &attr);
	side_renew_ep(p.server, &attr);
	fill(p.client->mem.bytes, SIDE_BYTES, 1);
	for (int i = 0; i < 32; i++)
		OK(post_recv(p.server, i * size, size, i));
	pair_establish(p);
	for (int i = 0; i < 32; i++)
		OK(post_send(p.client, i * size, size, i));
	pair_disconnect(p, DAT_CLOSE_GRACEFUL_FLAG);
	ck_assert_int_eq(expect_settled(p.client->request_evd, 32), 32);
	ck_assert_int_eq(expect_settled(p.server->recv_evd, 32), 32);
	ck_assert(is_filled(p.server->mem.bytes, SIDE_BYTES, 1));
	pair_close(p);
}

/* Null if the timeout was too short for this machine, and the request never left. */
static DAT_CR_HANDLE request_and_time_out(struct pair p, DAT_TIMEOUT timeout)
{
	DAT_EVENT event;

	post_receives_of(p.client, 2, 8);
	OK(dat_ep_connect(p.client->ep, p.server->attr.ia_address_ptr, p.server->qual, timeout, 0,
			  NULL, DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG));
	expect_event(p.client->conn_evd, DAT_CONNECTION_EVENT_TIMED_OUT);
	ck_assert_int_eq(expect_settled(p.client->recv_evd, 2), 0);
	OK(dat_ep_reset(p.client->ep));
	if (dat_evd_wait(p.server->cr_evd, timeout, 1, &event, &(DAT_COUNT){ 0 }))
		return DAT_HANDLE_NULL;
	return event.event_data.cr_arrival_event_data.cr_handle;
}

TEST(accept_after_the_connect_timed_out_ends_on_both_sides)
{
	struct pair p = pair_open();
	DAT_CR_HANDLE cr = DAT_HANDLE_NULL;

	for (DAT_TIMEOUT timeout = 100000; !cr; timeout *= 3) {
		ck_assert_uint_lt(timeout, PATIENCE_US);
		cr = request_and_time_out(p, timeout);
	}
	post_receives_of(p.server, 2, 8);
	OK(dat_cr_accept(cr, p.server->ep, 0, NULL));
	expect_failed_accept(p.server);
	ck_assert_int_eq(expect_settled(p.server->recv_evd, 2), 0);
	expect_empty(p.client->conn_evd);
	expect_state(p.client->ep, DAT_EP_STATE_UNCONNECTED);
	pair_close(p);
}

static void open_and_close(int times)
{
	for (int i = 0; i < times; i++) {
		DAT_EVD_HANDLE async_evd = DAT_HANDLE_NULL;
		DAT_IA_HANDLE ia;

		OK(dat_ia_open(test_ia_name(), 8, &async_evd, &ia));
		OK(dat_ia_close(ia, i % 2 ? DAT_CLOSE_ABRUPT_FLAG : DAT_CLOSE_GRACEFUL_FLAG));
	}
}

TEST(a_hundred_opens_and_closes_stay_flat)
{
	const int cycles = 100 - HEAP_WARM_UP;
	struct census before;
	size_t heap;

	if (!heap_is_uncached()) {
		setenv("GLIBC_TUNABLES", HEAP_UNCACHED, 1);
		rerun_test("with glibc's caches off");
		return;
	}
	before = census_at_rest();
	open_and_close(HEAP_WARM_UP);
	heap = heap_in_use();
	open_and_close(cycles);
	ck_assert_uint_lt(heap_in_use(), heap + (size_t)cycles * HEAP_LEAK_BYTES);
	expect_census(before);
}

TEST(unconnected_eps_hold_nothing_of_the_kernels)
{
	struct side *s = side_open();
	const struct census before = census_take();

	for (int i = 0; i < 10; i++)
		ep_create(s, NULL);
	expect_census(before);
	side_close(s);
}

static void limit_locked_memory(rlim_t bytes)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct caps[_LINUX_CAPABILITY_U32S_3] = { 0 };

	ck_assert_int_eq(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ bytes, bytes }), 0);
	ck_assert_int_eq(syscall(SYS_capget, &header, caps), 0);
	caps[0].effective &= ~CAP_TO_MASK(CAP_IPC_LOCK);
	ck_assert_int_eq(syscall(SYS_capset, &header, caps), 0);
}

TEST(registration_over_the_locked_memory_limit_names_the_limit)
{
	static char bytes[8 << 20];
	const size_t size = sizeof(bytes);
	const DAT_REGION_DESCRIPTION where = { .for_va = bytes };
	DAT_LMR_CONTEXT context;
	DAT_LMR_HANDLE lmr;
	struct output out;
	struct side *s;
	DAT_RETURN ret;

	limit_locked_memory(64 << 10);
	s = side_open();
	output_capture(&out);
	ret = dat_lmr_create(s->ia, DAT_MEM_TYPE_VIRTUAL, where, size, s->pz, DAT_MEM_PRIV_ALL_FLAG,
			     DAT_VA_TYPE_VA, &lmr, &context, NULL, NULL, NULL);
	output_release(&out);
	if (transport_is(s, "shm")) {
		OK(ret); /* it locks nothing */
		ck_assert_str_eq(out.text, "");
	} else {
		FAILS(ret, DAT_INSUFFICIENT_RESOURCES);
		ck_assert_msg(output_count(&out, "") == 1 &&
				      output_count(&out, "limit is 64 KiB (raise `ulimit -l`)"),
			      "not one line with the limit: %s", out.text);
	}
	side_close(s);
}

/* Interfaces, partitions and verbs devices, as in dapl 2.1's file. */
TEST(opening_62_entries_for_absent_devices_is_quiet)
{
	static const char *const suffixes[] = { " 0", ".8001 0", "_0 1" };
	const struct adapter_facts facts = adapter_facts();
	const int conf = conf_replace();
	char names[62][16], params[32];
	struct output out;

	for (int i = 0; i < ARRAY_SIZE(names); i++) {
		const char *suffix = suffixes[i % ARRAY_SIZE(suffixes)];

		snprintf(names[i], sizeof(names[i]), "nodev%d", i);
		snprintf(params, sizeof(params), "nodev%d%s", i, suffix);
		conf_add(conf, &facts, names[i], params);
	}
	output_capture(&out);
	for (int i = 0; i < ARRAY_SIZE(names); i++) {
		DAT_EVD_HANDLE async_evd = DAT_HANDLE_NULL;
		DAT_IA_HANDLE ia;

		FAILS(dat_ia_open(names[i], 8, &async_evd, &ia), DAT_PROVIDER_NOT_FOUND);
	}
	output_release(&out);
	ck_assert_str_eq(out.text, "");
	close(conf);
}

TEST(failed_transfer_is_logged_with_operation_status_peer_and_device)
{
	struct pair p = pair_connect();
	char host[INET6_ADDRSTRLEN], peer[128];
	const struct sockaddr *address = p.client->attr.ia_address_ptr;
	const struct sockaddr_in6 *qp = (const struct sockaddr_in6 *)address;
	struct output out;

	inet_ntop(address->sa_family,
		  address->sa_family == AF_INET ?
			  (const void *)&((const struct sockaddr_in *)address)->sin_addr :
			  (const void *)&((const struct sockaddr_in6 *)address)->sin6_addr,
		  host, sizeof(host));
	snprintf(peer, sizeof(peer), "peer %s port %d, device %s", host,
		 (int)ep_param(p.server->ep).remote_port_qual,
		 side_attr(p.server, "DAT_IB_DEVICE_NAME"));
	if (manager_is(p.client, "UCM"))
		snprintf(peer, sizeof(peer), "peer LID %u QP %u, device %s", ntohs(qp->sin6_port),
			 ntohl(qp->sin6_flowinfo), side_attr(p.server, "DAT_IB_DEVICE_NAME"));
	output_capture(&out);
	post_receives_of(p.server, 1, 8);
	post_sends_of(p.client, 1, 100);
	expect_event(p.server->conn_evd, DAT_CONNECTION_EVENT_BROKEN);
	expect_ended(p.client->conn_evd);
	output_release(&out);
	ck_assert_msg(output_count(&out, "receive failed with DAT_DTO_ERR_LOCAL_LENGTH") == 1 &&
			      output_count(&out, peer) == 1,
		      "not one line about a receive from %s: %s", peer, out.text);
	pair_close(p);
}

TEST(settings_out_of_range_or_for_other_providers_do_no_harm)
{
	struct output out;
	struct pair p;

	setenv("DAPL_MAX_CM_RETRIES", "500", 1);
	setenv("DAPL_UCM_REP_TIME", "8000", 1);
	setenv("DAPL_ACK_RETRY", "300", 1);
	setenv("DAPL_ACK_TIMER", "300", 1);
	setenv("DAPL_RNR_RETRY", "300", 1);
	setenv("DAPL_MAX_INLINE", "100000", 1);
	setenv("DAPL_CM_ROUTE_TIMEOUT_MS", "99999999999", 1);
	output_capture(&out);
	p = pair_connect();
	pair_ping(p);
	pair_close(p);
	output_release(&out);
	ck_assert_str_eq(out.text, "");
}
