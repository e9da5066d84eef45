// SPDX-License-Identifier: BSD-2-Clause
/* What an adapter and this provider say of themselves. */
#include <endian.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "config.h"
#include "dapl/api.h"
#include "dapl/ep.h"

__attribute__((format(printf, 3, 4))) static void add_named(struct dapl_ia *ia, const char *name,
							    const char *format, ...)
{
	char *value = ia->named_values[ia->named_count];
	va_list args;

	va_start(args, format);
	vsnprintf(value, sizeof(ia->named_values[0]), format, args);
	va_end(args);
	ia->named[ia->named_count++] = (DAT_NAMED_ATTR){ name, value };
}

static void add_feature(struct dapl_ia *ia, const char *name, bool present)
{
	ia->named[ia->named_count++] = (DAT_NAMED_ATTR){ name, present ? "TRUE" : "FALSE" };
}

/* The only named attribute that changes while the IA is open. It is kept last. */
static DAT_NAMED_ATTR port_status(const struct dapl_hca *hca)
{
	return (DAT_NAMED_ATTR){ "DAT_IB_PORT_STATUS", hca->port_active ? "ACTIVE" : "DOWN" };
}

unsigned int dapl_ia_mtu(const struct dapl_ia *ia)
{
	const struct dapl_hca *hca = ia->hca;

	if (!hca->settings.mtu)
		return hca->mtu;
	return dapl_ia_cm(ia)->datagrams ? MIN(hca->settings.mtu, hca->mtu) : hca->settings.mtu;
}

static void name_attributes(struct dapl_ia *ia)
{
	static const char *const links[] = { [DAPL_LINK_SHM] = "shm",
					     [DAPL_LINK_INFINIBAND] = "InfiniBand",
					     [DAPL_LINK_ROCE] = "RoCE",
					     [DAPL_LINK_IWARP] = "iWARP" };
	const struct dapl_hca *hca = ia->hca;
	const uint64_t guid = be64toh(hca->guid);
	char gid[INET6_ADDRSTRLEN];

	add_feature(ia, "DAT_EXTENSION_INTERFACE", hca->immediate_data);
	add_feature(ia, DAT_IB_ATTR_IMMED_DATA, hca->immediate_data);
	add_feature(ia, DAT_IB_ATTR_FETCH_AND_ADD, hca->atomics);
	add_feature(ia, DAT_IB_ATTR_CMP_AND_SWAP, hca->atomics);
	add_feature(ia, "DAT_IB_RDMA_READ", true);
	add_feature(ia, DAT_IB_ATTR_COUNTERS, true);
	if (dapl_ia_cm(ia)->datagrams)
		add_feature(ia, DAT_IB_ATTR_UD, true);
	add_named(ia, "DAT_TRANSPORT", "%s", links[hca->link]);
	add_named(ia, "DAT_IB_TRANSPORT_MTU", "%u", dapl_ia_mtu(ia));
	add_named(ia, "DAT_IB_PROVIDER_NAME", "%s", dapl_ia_cm(ia)->ops->name);
	add_named(ia, "DAT_IB_DEVICE_NAME", "%s", hca->port.device);
	add_named(ia, "DAT_IB_CONNECTIVITY_MODE", "DIRECT");
	add_named(ia, "DAT_IB_NODE_GUID", "%04x:%04x:%04x:%04x", (uint16_t)(guid >> 48),
		  (uint16_t)(guid >> 32), (uint16_t)(guid >> 16), (uint16_t)guid);
	add_named(ia, "DAT_IB_GID", "%s", inet_ntop(AF_INET6, &hca->gid, gid, sizeof(gid)));
	add_named(ia, "DAT_IB_PORT_NUMBER", "%u", hca->port.number);
	ia->named[ia->named_count++] = port_status(hca);
}

/* Complete the device's attributes, and bring them within the core's own limits. */
void dapl_ia_describe(struct dapl_ia *ia)
{
	struct dapl_hca *hca = ia->hca;
	DAT_IA_ATTR *attr = &hca->attr;

	memcpy(attr->adapter_name, ia->provider->info.ia_name, sizeof(attr->adapter_name));
	attr->ia_address_ptr = &dapl_ia_cm(ia)->address.any;
	attr->max_evd_qlen = DAPL_MAX_EVD_LENGTH;
	attr->max_dto_per_ep = MIN(attr->max_dto_per_ep, DAPL_MAX_DEPTH);
	attr->max_dto_per_ep = MIN(attr->max_dto_per_ep, (DAT_COUNT)hca->settings.max_depth);
	attr->max_iov_segments_per_dto = MIN(attr->max_iov_segments_per_dto, DAPL_MAX_SEGMENTS);
	attr->max_iov_segments_per_rdma_write = attr->max_iov_segments_per_dto;
	attr->max_iov_segments_per_rdma_read =
		MIN(attr->max_iov_segments_per_rdma_read, attr->max_iov_segments_per_dto);
	attr->max_recv_per_srq = MIN(attr->max_recv_per_srq, DAPL_MAX_DEPTH);
	attr->max_ep_per_srq = attr->max_srqs ? attr->max_eps : 0;
	attr->max_rdma_size = attr->max_message_size;
	attr->max_lmr_virtual_address = UINTPTR_MAX;
	attr->max_rmr_target_address = UINTPTR_MAX;
	/* Programs take this field alone as leave to write with immediate data. */
	if (hca->immediate_data) {
		attr->extension_supported = DAT_EXTENSION_IB;
		attr->extension_version = DAT_IB_EXTENSION_VERSION;
	}
	name_attributes(ia);
}

/* The values that DAT gives these attributes have a hexadecimal digit for each feature. */
enum {
	SRQ_LOW_WATERMARK = 0x001,
	EP_SOFT_WATERMARK = 0x010,
	EP_HARD_WATERMARK = 0x100,
	BOTH_COUNTS = 0x11
};

/* No value means "none": max_rmrs says that. */
static DAT_RMR_SCOPE rmr_scope(const struct dapl_hca *hca)
{
	if (hca->pz_windows)
		return hca->ep_windows ? DAT_RMR_SCOPE_ANY : DAT_RMR_SCOPE_PZ;
	return DAT_RMR_SCOPE_EP;
}

static void describe_provider(struct dapl_ia *ia, DAT_PROVIDER_ATTR *out)
{
#define ANY                                                                \
	{                                                                  \
		DAT_TRUE, DAT_TRUE, DAT_TRUE, DAT_TRUE, DAT_TRUE, DAT_TRUE \
	}
	const DAT_PROVIDER_INFO *info = &ia->provider->info;
	const struct dapl_hca *hca = ia->hca;
	const bool srqs = hca->attr.max_srqs;
	const DAT_PROVIDER_ATTR attr = {
		.provider_name = PACKAGE_NAME,
		.provider_version_major = DAPL_VERSION_MAJOR,
		.provider_version_minor = DAPL_VERSION_MINOR,
		/* dapl 2.1's registry finds the entry to unload by these three. */
		.dapl_version_major = info->dapl_version_major,
		.dapl_version_minor = info->dapl_version_minor,
		.is_thread_safe = info->is_thread_safe,
		.lmr_mem_types_supported =
			DAT_MEM_TYPE_VIRTUAL | DAT_MEM_TYPE_LMR | DAT_MEM_TYPE_SHARED_VIRTUAL,
		.iov_ownership_on_return = DAT_IOV_CONSUMER,
		.dat_qos_supported = DAPL_QOS_FLAGS,
		.completion_flags_supported = DAPL_COMPLETION_FLAGS,
		.max_private_data_size = dapl_ia_cm(ia)->max_private_data,
		.ep_creator = DAT_PSP_CREATES_EP_IFASKED,
		.pz_support = DAT_PZ_UNIQUE,
		.optimal_buffer_alignment = DAT_OPTIMAL_ALIGNMENT,
		.evd_stream_merging_supported = { ANY, ANY, ANY, ANY, ANY, ANY },
		.srq_supported = dapl_boolean(srqs),
		.srq_watermarks_supported =
			srqs ? SRQ_LOW_WATERMARK | EP_SOFT_WATERMARK | EP_HARD_WATERMARK : 0,
		.srq_ep_pz_difference_supported = DAT_FALSE,
		.srq_info_supported = srqs ? BOTH_COUNTS : 0,
		.ep_recv_info_supported = BOTH_COUNTS,
		.rmr_scope_supported = rmr_scope(hca),
		.rdma_write_for_rdma_read_req = dapl_boolean(hca->link == DAPL_LINK_IWARP),
		.rdma_read_lmr_rmr_context_exposure = dapl_boolean(hca->link == DAPL_LINK_IWARP),
		.num_provider_specific_attr = ia->named_count,
		.provider_specific_attr = ia->named,
	};
#undef ANY

	if (ia->named[ia->named_count - 1].value != port_status(hca).value)
		ia->named[ia->named_count - 1] = port_status(hca);
	*out = attr;
}

/* An inherited IA answers too: dapl 2.1's registry will not close an IA that does not. */
static struct dapl_ia *enter_or_inherited(struct dapl_guard *guard, DAT_IA_HANDLE handle)
{
	if (dapl_handle_has_tag(handle, DAPL_TAG_INHERITED + DAT_HANDLE_TYPE_IA))
		return handle;
	return dapl_enter(guard, handle, DAT_HANDLE_TYPE_IA);
}

DAT_RETURN dapl_ia_query(DAT_IA_HANDLE handle, DAT_EVD_HANDLE *async_evd, DAT_IA_ATTR_MASK ia_mask,
			 DAT_IA_ATTR *ia_attr, DAT_PROVIDER_ATTR_MASK provider_mask,
			 DAT_PROVIDER_ATTR *provider_attr)
{
	DAPL_GUARD(guard);
	struct dapl_ia *ia = enter_or_inherited(&guard, handle);

	if (!ia)
		return DAPL_BAD_HANDLE(IA);
	if (async_evd)
		*async_evd = dapl_evd_ref_handle(ia->async_evd) ?: DAT_EVD_OUT_OF_SCOPE;
	if (ia_mask && ia_attr)
		*ia_attr = ia->hca->attr;
	if (provider_mask && provider_attr)
		describe_provider(ia, provider_attr);
	return DAT_SUCCESS;
}

/* An IA is one port, and never fails over to another. */
DAT_RETURN dapl_ia_ha_related(DAT_IA_HANDLE handle, DAT_NAME_PTR name, DAT_BOOLEAN *related)
{
	DAPL_GUARD(guard);

	if (!dapl_enter(&guard, handle, DAT_HANDLE_TYPE_IA))
		return DAPL_BAD_HANDLE(IA);
	if (!name)
		return DAPL_BAD_ARG(2);
	if (!related)
		return DAPL_BAD_ARG(3);
	*related = DAT_FALSE;
	return DAT_SUCCESS;
}
