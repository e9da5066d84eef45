// SPDX-License-Identifier: BSD-2-Clause
/* Uses the macros that do not compile in OFA dapl's headers. It is compiled, never run. */
#include <dat2/dat_ib_extensions.h>
#include <dat2/dat_registry.h>

DAT_RETURN use_mended(DAT_HANDLE handle, DAT_CONTEXT context, DAT_COUNT *counts, char *name);

DAT_RETURN use_mended(DAT_HANDLE handle, DAT_CONTEXT context, DAT_COUNT *counts, char *name)
{
	DAT_PROVIDER_ATTR attr;
	DAT_BOOLEAN related;
	DAT_UINT64 clock;

	attr.evd_stream_merging_supported[0][0] = DAT_TRUE;
	return dat_ia_query(handle, NULL, DAT_IA_FIELD_IA_MAX_DTO_PER_OP, NULL, 0, &attr) |
	       dat_cno_modify_agent(handle, DAT_OS_WAIT_PROXY_AGENT_NULL) |
	       DAT_IA_HA_RELATED(handle, name, &related) |
	       dat_ib_start_counter(handle, DCNT_IA_CM) | dat_ib_stop_counter(handle, DCNT_IA_CM) |
	       dat_ib_collective_set_clock(handle, 1, context) |
	       dat_ib_collective_read_clock(handle, &clock) |
	       dat_ib_collective_gatherv(handle, name, 1, name, counts, counts, 0, context, 0) |
	       dat_ib_collective_alltoallv(handle, name, counts, counts, name, counts, counts,
					   context, 0);
}
