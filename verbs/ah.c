// SPDX-License-Identifier: BSD-2-Clause
/* Address vectors, and the handles that datagrams are sent through. */
#include <string.h>

#include "verbs/verbs.h"

struct ibv_ah_attr verbs_address_vector(const struct dapl_path *path)
{
	struct ibv_ah_attr attr = {
		.grh = { .flow_label = path->flow_label,
			 .sgid_index = path->gid_index,
			 .hop_limit = path->hop_limit,
			 .traffic_class = path->traffic_class },
		.dlid = path->lid,
		.sl = path->service_level,
		.src_path_bits = path->source_path_bits,
		.static_rate = path->static_rate,
		.is_global = path->global,
		.port_num = path->port,
	};

	memcpy(&attr.grh.dgid, &path->gid, sizeof(attr.grh.dgid));
	return attr;
}

/* A struct dapl_ah is an ibv_ah. */
DAT_RETURN verbs_ah_create(struct dapl_pd *pd, const struct dapl_path *path, struct dapl_ah **out)
{
	struct ibv_ah_attr attr = verbs_address_vector(path);
	struct ibv_ah *ah = ibv_create_ah(to_pd(pd)->ibv, &attr);

	if (!ah)
		return dapl_exhausted(DAT_RESOURCE_DEVICE, "make an address handle");
	*out = (struct dapl_ah *)ah;
	return DAT_SUCCESS;
}

void verbs_ah_destroy(struct dapl_ah *ah)
{
	ibv_destroy_ah((struct ibv_ah *)ah);
}
