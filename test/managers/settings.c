// SPDX-License-Identifier: BSD-2-Clause
/* The settings of scm and ucm reach the queue pair, or say why they cannot. */
#include "support.h"

TEST_EACH(path_has_the_defaults_of_dapl_2_1, 2)
{
	struct pair p = pair_on(managers[_i], managers[_i]);

	pair_establish(p);
	ck_assert_int_eq(lid_log.rtr.ah_attr.dlid, 1);
	ck_assert_int_eq(lid_log.rtr.ah_attr.sl, 0);
	ck_assert_int_eq(lid_log.rtr.ah_attr.grh.sgid_index, 0);
	ck_assert_int_eq(lid_log.rtr.ah_attr.grh.hop_limit, 255);
	ck_assert_int_eq(lid_log.rtr.path_mtu, IBV_MTU_4096);
	ck_assert_int_eq(lid_log.rtr.rq_psn, 1);
	ck_assert_int_eq(lid_log.rts.sq_psn, 1);
	ck_assert_int_eq(lid_log.rts.timeout, 20);
	pair_close(p);
}

/* Only the server lowers its MTU, and what is logged last is the client's QP. */
TEST_EACH(settings_reach_the_path, 2)
{
	struct pair p;

	setenv("DAPL_TEST_PKEY", "0x8012", 1);
	setenv("DAPL_IB_PKEY", "0x12", 1);
	setenv("DAPL_IB_SL", "3", 1);
	setenv("DAPL_IB_GID_INDEX", "1", 1);
	setenv("DAPL_HOP_LIMIT", "9", 1);
	setenv("DAPL_TCLASS", "96", 1);
	setenv("DAPL_ACK_TIMER", "19", 1);
	p.client = side_on(managers[_i]);
	setenv("DAPL_IB_MTU", "1500", 1);
	p.server = side_on(managers[_i]);
	side_listen(p.server);
	pair_establish(p);
	pair_ping(p);
	ck_assert_int_eq(lid_log.rtr.pkey_index, 1);
	ck_assert_int_eq(lid_log.rtr.ah_attr.sl, 3);
	ck_assert_int_eq(lid_log.rtr.ah_attr.grh.sgid_index, 1);
	ck_assert_mem_eq(lid_log.rtr.ah_attr.grh.dgid.raw + 10, "\xff\xff\xc0\0\2\1", 6);
	ck_assert_int_eq(lid_log.rtr.ah_attr.grh.hop_limit, 9);
	ck_assert_int_eq(lid_log.rtr.ah_attr.grh.traffic_class, 96);
	ck_assert_int_eq(lid_log.rtr.path_mtu, IBV_MTU_1024);
	ck_assert_int_eq(lid_log.rts.timeout, 19);
	pair_close(p);
}

TEST_EACH(infiniband_has_a_global_route_only_if_asked, 2)
{
	struct pair p;

	setenv("DAPL_TEST_INFINIBAND", "1", 1);
	setenv("DAPL_GLOBAL_ROUTING", _i ? "1" : "0", 1);
	p = pair_on("ucm", "ucm");
	pair_establish(p);
	ck_assert(transport_is(p.client, "InfiniBand"));
	ck_assert_int_eq(lid_log.rtr.ah_attr.is_global, _i);
	pair_close(p);
}

TEST_EACH(partition_or_gid_that_the_port_lacks_is_an_error, 2)
{
	const char *variable = _i ? "DAPL_IB_PKEY" : "DAPL_IB_GID_INDEX";
	const struct census before = (side_close(side_on("ucm")), census_take());
	char *names[] = { "ofa-v2-scm", "ofa-v2-ucm" };
	struct output out;

	setenv(variable, "99", 1);
	output_capture(&out);
	for (int i = 0; i < ARRAY_SIZE(names); i++) {
		DAT_EVD_HANDLE evd = DAT_HANDLE_NULL;
		DAT_IA_HANDLE ia;

		FAILS(dat_ia_open(names[i], 8, &evd, &ia), DAT_INVALID_ADDRESS);
	}
	output_release(&out);
	ck_assert_int_eq(output_count(&out, variable), 2);
	await_census(before);
}

static long pinned_by_an_adapter(void)
{
	struct side *s = side_on("ucm");
	long kib;

	/* How many pages its buffer touches depends on where malloc put it. */
	OK(dat_lmr_free(s->mem.lmr));
	kib = census_take().pinned_kib;
	side_close(s);
	return kib;
}

/* A receive takes a quarter of a KiB. */
TEST(ucm_queue_follows_its_setting_and_the_size_of_the_job)
{
	const long small = pinned_by_an_adapter();

	setenv("DAPL_NETWORK_NODES", "33", 1);
	ck_assert_int_ge(pinned_by_an_adapter() - small, (5000 - 500) / 4 - 4);
	setenv("DAPL_NETWORK_PROCESS_NUM", "1024", 1);
	ck_assert_int_eq(pinned_by_an_adapter(), small);
	setenv("DAPL_UCM_QP_SIZE", "900", 1);
	ck_assert_int_eq(pinned_by_an_adapter() - small, (900 - 500) / 4);
}
