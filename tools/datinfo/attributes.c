// SPDX-License-Identifier: BSD-2-Clause
/* Shows an adapter's attributes and limits, under the names of their fields. */
#include <inttypes.h>

#include "tools/datinfo/commands.h"

enum {
	KEY_WIDTH = 36
};

#define TEXT(field) put_text(out, #field, attr->field)
#define NUMBER(field) put_number(out, #field, (uint64_t)attr->field)
#define BITS(field) put_hex(out, #field, (uint64_t)attr->field)
#define FLAG(field) put_flag(out, #field, attr->field)
#define CHOICE(field, value) (attr->field == (value) ? put_text(out, #field, #value) : (void)0)

/* As text, since many JSON readers would round a number this large. */
static void put_hex(struct output *out, const char *key, uint64_t value)
{
	char text[sizeof("0x") + 2 * sizeof(value)];

	snprintf(text, sizeof(text), "0x%" PRIx64, value);
	put_text(out, key, text);
}

static void begin_section(struct output *out, const char *key, const char *title)
{
	print_line(out, "%s", "");
	print_line(out, "%s", title);
	begin_object(out, key);
}

static void put_adapter(struct output *out, const DAT_IA_ATTR *attr)
{
	TEXT(vendor_name);
	NUMBER(hardware_version_major);
	NUMBER(hardware_version_minor);
	NUMBER(firmware_version_major);
	NUMBER(firmware_version_minor);
	NUMBER(max_eps);
	NUMBER(max_dto_per_ep);
	NUMBER(max_rdma_read_per_ep_in);
	NUMBER(max_rdma_read_per_ep_out);
	NUMBER(max_rdma_read_in);
	NUMBER(max_rdma_read_out);
	NUMBER(max_evds);
	NUMBER(max_evd_qlen);
	NUMBER(max_iov_segments_per_dto);
	NUMBER(max_iov_segments_per_rdma_read);
	NUMBER(max_iov_segments_per_rdma_write);
	NUMBER(max_lmrs);
	NUMBER(max_lmr_block_size);
	NUMBER(max_pzs);
	NUMBER(max_message_size);
	NUMBER(max_rdma_size);
	NUMBER(max_rmrs);
	NUMBER(max_srqs);
	NUMBER(max_ep_per_srq);
	NUMBER(max_recv_per_srq);
	NUMBER(extension_version);
	BITS(max_lmr_virtual_address);
	BITS(max_rmr_target_address);
	FLAG(max_rdma_read_per_ep_in_guaranteed);
	FLAG(max_rdma_read_per_ep_out_guaranteed);
	FLAG(zb_supported);
	FLAG(extension_supported);
}

static void put_provider(struct output *out, const DAT_PROVIDER_ATTR *attr)
{
	TEXT(provider_name);
	NUMBER(provider_version_major);
	NUMBER(provider_version_minor);
	NUMBER(dapl_version_major);
	NUMBER(dapl_version_minor);
	NUMBER(max_private_data_size);
	NUMBER(optimal_buffer_alignment);
	BITS(lmr_mem_types_supported);
	BITS(dat_qos_supported);
	BITS(completion_flags_supported);
	BITS(srq_watermarks_supported);
	BITS(srq_info_supported);
	BITS(ep_recv_info_supported);
	FLAG(is_thread_safe);
	FLAG(is_signal_safe);
	FLAG(supports_multipath);
	FLAG(ha_supported);
	FLAG(srq_supported);
	FLAG(srq_ep_pz_difference_supported);
	FLAG(lmr_sync_req);
	FLAG(dto_async_return_guaranteed);
	FLAG(rdma_write_for_rdma_read_req);
	FLAG(rdma_read_lmr_rmr_context_exposure);
	CHOICE(iov_ownership_on_return, DAT_IOV_CONSUMER);
	CHOICE(iov_ownership_on_return, DAT_IOV_PROVIDER_NOMOD);
	CHOICE(iov_ownership_on_return, DAT_IOV_PROVIDER_MOD);
	CHOICE(ep_creator, DAT_PSP_CREATES_EP_NEVER);
	CHOICE(ep_creator, DAT_PSP_CREATES_EP_IFASKED);
	CHOICE(ep_creator, DAT_PSP_CREATES_EP_ALWAYS);
	CHOICE(pz_support, DAT_PZ_UNIQUE);
	CHOICE(pz_support, DAT_PZ_SHAREABLE);
	CHOICE(rmr_scope_supported, DAT_RMR_SCOPE_EP);
	CHOICE(rmr_scope_supported, DAT_RMR_SCOPE_PZ);
	CHOICE(rmr_scope_supported, DAT_RMR_SCOPE_ANY);
}

static void put_named(struct output *out, const DAT_NAMED_ATTR *attr, DAT_COUNT count)
{
	for (DAT_COUNT i = 0; i < count; i++)
		put_text(out, attr[i].name, attr[i].value);
}

void put_attributes(struct output *out, const struct probe *probe)
{
	out->key_width = KEY_WIDTH;
	begin_section(out, "ia_attr", "Adapter attributes");
	put_adapter(out, &probe->attr);
	end_object(out);

	begin_section(out, "provider_attr", "Provider attributes");
	put_provider(out, &probe->provider);
	end_object(out);

	begin_section(out, "named_attr", "Named attributes");
	put_named(out, probe->provider.provider_specific_attr,
		  probe->provider.num_provider_specific_attr);
	put_named(out, probe->attr.transport_attr, probe->attr.num_transport_attr);
	put_named(out, probe->attr.vendor_attr, probe->attr.num_vendor_attr);
	end_object(out);
}
