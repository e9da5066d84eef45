// SPDX-License-Identifier: BSD-2-Clause
/* Open an adapter with the objects that most tests need, and post on it. */
#include "harness.h"

char *test_ia_name(void)
{
	char *name = getenv("DAPL_TEST_IA");

	ck_assert_msg(name, "set DAPL_TEST_IA to the name of an adapter in dat.conf");
	return name;
}

bool in_guest(void)
{
	const char *value = getenv("DAPL_TEST_GUEST");

	return value && !strcmp(value, "1");
}

struct side *side_open_named(char *name)
{
	struct side *s = calloc(1, sizeof(*s));

	ck_assert_ptr_nonnull(s);
	OK(dat_ia_open(name, SIDE_QLEN, &s->async_evd, &s->ia));
	OK(dat_ia_query(s->ia, NULL, DAT_IA_FIELD_ALL, &s->attr, DAT_PROVIDER_FIELD_ALL,
			&s->provider));
	OK(dat_pz_create(s->ia, &s->pz));
	s->cr_evd = evd_create(s, SIDE_QLEN, DAT_EVD_CR_FLAG);
	s->conn_evd = evd_create(s, SIDE_QLEN, DAT_EVD_CONNECTION_FLAG);
	s->recv_evd = evd_create(s, SIDE_QLEN, DAT_EVD_DTO_FLAG);
	s->request_evd = evd_create(s, SIDE_QLEN, DAT_EVD_DTO_FLAG);
	s->ep = ep_create(s, NULL);
	s->mem = region_create(s, s->pz, SIDE_BYTES, DAT_MEM_PRIV_ALL_FLAG);
	return s;
}

struct side *side_open(void)
{
	return side_open_named(test_ia_name());
}

void side_close(struct side *s)
{
	OK(dat_ia_close(s->ia, DAT_CLOSE_ABRUPT_FLAG));
	free(s->mem.bytes);
	free(s);
}

void side_dismantle(struct side *s)
{
	if (s->psp)
		OK(dat_psp_free(s->psp));
	OK(dat_ep_free(s->ep));
	region_free(&s->mem);
	OK(dat_evd_free(s->request_evd));
	OK(dat_evd_free(s->recv_evd));
	OK(dat_evd_free(s->conn_evd));
	OK(dat_evd_free(s->cr_evd));
	OK(dat_pz_free(s->pz));
	OK(dat_ia_close(s->ia, DAT_CLOSE_GRACEFUL_FLAG));
	free(s);
}

void side_renew_ep(struct side *s, const DAT_EP_ATTR *attr)
{
	OK(dat_ep_free(s->ep));
	s->ep = ep_create(s, attr);
}

const char *side_attr(const struct side *s, const char *name)
{
	for (int i = 0; i < s->provider.num_provider_specific_attr; i++)
		if (!strcmp(s->provider.provider_specific_attr[i].name, name))
			return s->provider.provider_specific_attr[i].value;
	return NULL;
}

bool transport_is(const struct side *s, const char *name)
{
	const char *transport = side_attr(s, "DAT_TRANSPORT");

	return transport && !strcmp(transport, name);
}

bool manager_is(const struct side *s, const char *name)
{
	const char *manager = side_attr(s, "DAT_IB_PROVIDER_NAME");

	return manager && !strcmp(manager, name);
}

bool places_in_any_order(const struct side *s)
{
	return strstr(s->attr.vendor_name, "0xffffff") || strstr(s->attr.vendor_name, "0x626d74");
}

size_t refused_overshoot(const struct side *s)
{
	return places_in_any_order(s) ? 3 * sizeof(uint64_t) + 1 : 1;
}

DAT_EVD_HANDLE evd_create(const struct side *s, DAT_COUNT qlen, DAT_EVD_FLAGS flags)
{
	DAT_EVD_HANDLE evd;

	OK(dat_evd_create(s->ia, qlen, DAT_HANDLE_NULL, flags, &evd));
	return evd;
}

DAT_EVD_PARAM evd_param(DAT_EVD_HANDLE evd)
{
	DAT_EVD_PARAM param;

	OK(dat_evd_query(evd, DAT_EVD_FIELD_ALL, &param));
	return param;
}

DAT_RETURN evd_post(DAT_EVD_HANDLE evd, void *pointer)
{
	DAT_EVENT event = { .event_number = DAT_SOFTWARE_EVENT };

	event.event_data.software_event_data.pointer = pointer;
	return dat_evd_post_se(evd, &event);
}

DAT_EP_HANDLE ep_create(const struct side *s, const DAT_EP_ATTR *attr)
{
	DAT_EP_HANDLE ep;

	OK(dat_ep_create(s->ia, s->pz, s->recv_evd, s->request_evd, s->conn_evd, attr, &ep));
	return ep;
}

DAT_EP_PARAM ep_param(DAT_EP_HANDLE ep)
{
	DAT_EP_PARAM param;

	OK(dat_ep_query(ep, DAT_EP_FIELD_ALL, &param));
	return param;
}

DAT_EP_STATE ep_state(DAT_EP_HANDLE ep)
{
	DAT_BOOLEAN recv_idle, request_idle;
	DAT_EP_STATE state;

	OK(dat_ep_get_status(ep, &state, &recv_idle, &request_idle));
	return state;
}

struct region region_create(const struct side *s, DAT_PZ_HANDLE pz, size_t size,
			    DAT_MEM_PRIV_FLAGS privileges)
{
	struct region r = { .bytes = calloc(1, size), .size = size };
	DAT_REGION_DESCRIPTION where = { .for_va = r.bytes };

	ck_assert_ptr_nonnull(r.bytes);
	OK(dat_lmr_create(s->ia, DAT_MEM_TYPE_VIRTUAL, where, size, pz, privileges, DAT_VA_TYPE_VA,
			  &r.lmr, &r.lmr_context, &r.rmr_context, NULL, NULL));
	return r;
}

void region_free(struct region *r)
{
	OK(dat_lmr_free(r->lmr));
	free(r->bytes);
	r->bytes = NULL;
}

DAT_LMR_TRIPLET local_at(const struct region *r, size_t offset, size_t size)
{
	return (DAT_LMR_TRIPLET){ .virtual_address = (uintptr_t)r->bytes + offset,
				  .segment_length = size,
				  .lmr_context = r->lmr_context };
}

DAT_RMR_TRIPLET remote_at(const struct region *r, size_t offset, size_t size)
{
	return (DAT_RMR_TRIPLET){ .virtual_address = (uintptr_t)r->bytes + offset,
				  .segment_length = size,
				  .rmr_context = r->rmr_context };
}

DAT_RETURN post_recv(const struct side *s, size_t offset, size_t size, uint64_t id)
{
	DAT_LMR_TRIPLET local = local_at(&s->mem, offset, size);

	return dat_ep_post_recv(s->ep, 1, &local, cookie(id), DAT_COMPLETION_DEFAULT_FLAG);
}

DAT_RETURN post_send(const struct side *s, size_t offset, size_t size, uint64_t id)
{
	DAT_LMR_TRIPLET local = local_at(&s->mem, offset, size);

	return dat_ep_post_send(s->ep, 1, &local, cookie(id), DAT_COMPLETION_DEFAULT_FLAG);
}

DAT_RETURN post_write(const struct side *s, size_t offset, DAT_RMR_TRIPLET remote, uint64_t id)
{
	DAT_LMR_TRIPLET local = local_at(&s->mem, offset, remote.segment_length);

	return dat_ep_post_rdma_write(s->ep, 1, &local, cookie(id), &remote,
				      DAT_COMPLETION_DEFAULT_FLAG);
}

DAT_RETURN post_read(const struct side *s, size_t offset, DAT_RMR_TRIPLET remote, uint64_t id)
{
	DAT_LMR_TRIPLET local = local_at(&s->mem, offset, remote.segment_length);

	return dat_ep_post_rdma_read(s->ep, 1, &local, cookie(id), &remote,
				     DAT_COMPLETION_DEFAULT_FLAG);
}
