// SPDX-License-Identifier: BSD-2-Clause
/* Interface adapters: open, close from any state, and what befalls the device. */
#include <stdlib.h>
#include <string.h>

#include "dapl/api.h"
#include "dapl/cno.h"
#include "dapl/ep.h"
#include "dapl/lmr.h"
#include "dapl/rmr.h"
#include "dapl/sp.h"
#include "dapl/srq.h"
#include "dat/api.h"

/* Connections outlive an outage that is shorter than this, if their device lets them. */
#define OUTAGE_LIMIT (3 * DAPL_SEC)

static struct dapl_list all_ias = { &all_ias, &all_ias };

/* Users come before what they use. Each function takes its object off the IA's list. */
static const struct {
	DAT_HANDLE_TYPE type;
	void (*destroy)(struct dapl_object *obj);
} close_order[] = {
	{ DAT_HANDLE_TYPE_PSP, dapl_sp_destroy },  { DAT_HANDLE_TYPE_RSP, dapl_sp_destroy },
	{ DAT_HANDLE_TYPE_CSP, dapl_sp_destroy },  { DAT_HANDLE_TYPE_CR, dapl_cr_destroy },
	{ DAT_HANDLE_TYPE_EP, dapl_ep_destroy },   { DAT_HANDLE_TYPE_SRQ, dapl_srq_destroy },
	{ DAT_HANDLE_TYPE_RMR, dapl_rmr_destroy }, { DAT_HANDLE_TYPE_EVD, dapl_evd_destroy },
	{ DAT_HANDLE_TYPE_CNO, dapl_cno_destroy }, { DAT_HANDLE_TYPE_LMR, dapl_lmr_destroy },
	{ DAT_HANDLE_TYPE_PZ, dapl_pz_destroy },
};

static struct dapl_object *object_of(struct dapl_list *node)
{
	return container_of(node, struct dapl_object, link);
}

DAT_IA_HANDLE dapl_ia_handle(struct dapl_ia *ia)
{
	DAT_IA_HANDLE handle;

	return dats_get_ia_handle(ia, &handle) == DAT_SUCCESS ? handle : ia;
}

void dapl_ia_pin(struct dapl_ia *ia)
{
	ia->pins++;
}

void dapl_ia_unpin(struct dapl_ia *ia)
{
	if (!--ia->pins)
		dapl_control_broadcast();
}

void dapl_ia_raise(struct dapl_ia *ia, DAT_EVENT_NUMBER number, DAT_HANDLE object, int reason)
{
	const DAT_EVENT_DATA data = { .asynch_error_event_data = { object, reason } };

	ia->counters[DCNT_IA_ASYNC_ERROR]++;
	dapl_evd_post(ia->async_evd, number, &data);
}

static struct dapl_ep *ep_of(struct dapl_list *node)
{
	return container_of(object_of(node), struct dapl_ep, obj);
}

void dapl_ia_forget_evd(const struct dapl_evd *evd)
{
	dapl_list_for_each(node, &all_ias) {
		struct dapl_ia *ia = container_of(node, struct dapl_ia, link);

		if (ia->async_evd == evd)
			ia->async_evd = NULL;
		if (!evd->users)
			continue;
		dapl_list_for_each(member, &ia->objects[DAT_HANDLE_TYPE_EP])
			if (ep_of(member)->connect_evd == evd)
				ep_of(member)->connect_evd = NULL;
	}
}

static void break_connections(struct dapl_ia *ia)
{
	dapl_list_for_each(node, &ia->objects[DAT_HANDLE_TYPE_EP]) {
		struct dapl_ep *ep = ep_of(node);

		if (ep->conn)
			dapl_ep_ended(ep, DAT_CONNECTION_EVENT_BROKEN);
	}
}

static void outage_expired(struct dapl_timer *timer)
{
	break_connections(container_of(timer, struct dapl_ia, outage));
}

void dapl_ia_port_changed(struct dapl_ia *ia, bool active)
{
	struct dapl_hca *hca = ia->hca;

	if (ia->failed || active == hca->port_active)
		return;
	hca->port_active = active;
	if (active) {
		dapl_timer_stop(&ia->outage);
		dapl_ia_raise(ia, DAT_HA_UP_TO_MULTI_PATH, dapl_ia_handle(ia), DAT_IA_OTHER_ERROR);
		return;
	}
	dapl_warn("port %u of %s is down: check its link", hca->port, hca->device);
	dapl_timer_start(&ia->outage, dapl_now() + OUTAGE_LIMIT);
	dapl_ia_raise(ia, DAT_ASYNC_ERROR_IA_CATASTROPHIC, dapl_ia_handle(ia), DAT_IA_OTHER_ERROR);
}

void dapl_ia_failed(struct dapl_ia *ia)
{
	if (ia->failed)
		return;
	ia->failed = true;
	ia->hca->port_active = false;
	dapl_error("%s has failed or was removed: close %s", ia->hca->device,
		   ia->provider->info.ia_name);
	break_connections(ia);
	dapl_ia_raise(ia, DAT_ASYNC_ERROR_IA_CATASTROPHIC, dapl_ia_handle(ia),
		      DAT_IA_CATASTROPHIC_ERROR);
}

/* ia_params is a name, and perhaps a number. */
static DAT_RETURN hca_open(struct dapl_ia *ia)
{
	char params[sizeof(ia->provider->params)];
	struct dapl_settings settings;
	const char *name;
	const char *number;
	char *rest;
	DAT_RETURN ret;

	dapl_settings_read(&settings);
	memcpy(params, ia->provider->params, sizeof(params));
	name = strtok_r(params, " \t", &rest);
	if (!name) {
		dapl_error("%s has empty ia_params in dat.conf: name a network interface there",
			   ia->provider->info.ia_name);
		return DAPL_BAD_ARG(1);
	}
	number = strtok_r(NULL, " \t", &rest);

	ia->transport = strcmp(name, "shm") ? &cma_transport : &shm_transport;
	ret = ia->transport->open(name, number ? (unsigned int)strtoul(number, NULL, 10) : 0,
				  &settings, &ia->hca);
	dapl_log(DAPL_LOG_API, "open %s (%s): %#x", ia->provider->info.ia_name, name, ret);
	return ret;
}

static void hca_close(struct dapl_job *job)
{
	struct dapl_ia *ia = container_of(job, struct dapl_ia, close_job);

	ia->transport->close(ia->hca);
	ia->hca = NULL;
	dapl_control_broadcast();
}

static void ia_destroy(struct dapl_ia *ia)
{
	dapl_log(DAPL_LOG_API, "close %s", ia->provider->info.ia_name);
	dapl_object_retire(&ia->obj);
	dapl_timer_stop(&ia->outage);
	ia->hca->ia = NULL;
	dapl_control_broadcast();

	for (size_t i = 0; i < ARRAY_SIZE(close_order); i++) {
		struct dapl_list *objects = &ia->objects[close_order[i].type];

		/* A pinned call is making or freeing an LMR, and has its PZ in use. */
		while (close_order[i].type == DAT_HANDLE_TYPE_PZ && ia->pins)
			dapl_control_wait();
		while (!dapl_list_empty(objects))
			close_order[i].destroy(object_of(objects->next));
	}

	dapl_job_queue(&ia->close_job);
	while (ia->hca)
		dapl_control_wait();
	dapl_callbacks_settle(ia);

	dapl_list_del(&ia->link);
	free(ia->regions);
	dapl_object_free(&ia->obj, DAT_HANDLE_TYPE_IA);
	dapl_loop_put();
}

static DAT_RETURN ia_create(const struct dapl_provider *provider, struct dapl_ia **out)
{
	struct dapl_ia *ia = dapl_object_alloc(DAT_HANDLE_TYPE_IA, sizeof(*ia));
	DAT_RETURN ret;

	if (!ia)
		return dapl_no_memory("open an adapter");
	ia->provider = provider;
	ia->close_job.run = hca_close;
	ia->outage.expired = outage_expired;
	for (int type = 0; type < DAPL_TYPES; type++)
		dapl_list_init(&ia->objects[type]);
	dapl_list_init(&ia->orphans);

	ia->regions = calloc(1, sizeof(*ia->regions));
	if (!ia->regions) {
		ret = dapl_no_memory("open an adapter");
		goto free_ia;
	}
	ret = dapl_loop_get();
	if (ret)
		goto free_regions;
	ret = hca_open(ia);
	if (ret)
		goto put_loop;

	ia->hca->ia = ia;
	dapl_ia_describe(ia);
	dapl_list_add(&all_ias, &ia->link);
	dapl_object_publish(&ia->obj, DAT_HANDLE_TYPE_IA, ia);
	*out = ia;
	return DAT_SUCCESS;

put_loop:
	dapl_loop_put();
free_regions:
	free(ia->regions);
free_ia:
	dapl_object_free(&ia->obj, DAT_HANDLE_TYPE_IA);
	return ret;
}

static DAT_RETURN choose_async_evd(struct dapl_ia *ia, DAT_COUNT length, DAT_EVD_HANDLE *handle)
{
	struct dapl_evd *evd;
	DAT_RETURN ret;

	if (*handle == DAT_EVD_ASYNC_EXISTS) {
		*handle = DAT_EVD_OUT_OF_SCOPE;
		return DAT_SUCCESS;
	}
	if (*handle) {
		evd = dapl_evd_get(*handle, NULL, DAT_EVD_ASYNC_FLAG);
		if (!evd)
			return DAPL_BAD_HANDLE(EVD_ASYNC);
	} else {
		if (length < 0 || length > DAPL_MAX_EVD_LENGTH)
			return DAPL_BAD_ARG(2);
		ret = dapl_evd_new(ia, length ? length : 1, DAT_EVD_ASYNC_FLAG, &evd);
		if (ret)
			return ret;
		evd->ours = true;
		*handle = evd;
	}
	ia->async_evd = evd;
	return DAT_SUCCESS;
}

DAT_RETURN dapl_ia_open(DAT_NAME_PTR name, DAT_COUNT async_length, DAT_EVD_HANDLE *async_evd,
			DAT_IA_HANDLE *handle)
{
	DAPL_CONTROL();
	const struct dapl_provider *provider;
	struct dapl_ia *ia = NULL;
	DAT_RETURN ret;

	if (!name)
		return DAPL_BAD_ARG(1);
	if (!async_evd)
		return DAPL_BAD_ARG(3);
	if (!handle)
		return DAPL_BAD_ARG(4);
	provider = dapl_provider_find(name);
	if (!provider)
		return DAPL_ABSENT;

	ret = ia_create(provider, &ia);
	if (!ia)
		return ret;
	ret = choose_async_evd(ia, async_length, async_evd);
	if (ret) {
		ia_destroy(ia);
		return ret;
	}
	*handle = ia;
	return DAT_SUCCESS;
}

static bool made_by_consumer(struct dapl_object *obj)
{
	if (dapl_object_is(obj, DAT_HANDLE_TYPE_EVD))
		return !container_of(obj, struct dapl_evd, obj)->ours;
	if (dapl_object_is(obj, DAT_HANDLE_TYPE_EP))
		return container_of(obj, struct dapl_ep, obj)->state !=
		       DAT_EP_STATE_TENTATIVE_CONNECTION_PENDING;
	return !dapl_object_is(obj, DAT_HANDLE_TYPE_CR);
}

static bool in_use(const struct dapl_ia *ia)
{
	for (size_t i = 0; i < ARRAY_SIZE(close_order); i++)
		dapl_list_for_each(node, &ia->objects[close_order[i].type])
			if (made_by_consumer(object_of(node)))
				return true;
	return false;
}

DAT_RETURN dapl_ia_close(DAT_IA_HANDLE handle, DAT_CLOSE_FLAGS flags)
{
	DAPL_CONTROL();
	struct dapl_ia *ia = dapl_ia_get(handle);

	if (!ia)
		return dapl_object_disown(handle, DAT_HANDLE_TYPE_IA, DAPL_BAD_HANDLE(IA));
	if (flags != DAT_CLOSE_ABRUPT_FLAG && flags != DAT_CLOSE_GRACEFUL_FLAG)
		return DAPL_BAD_ARG(2);
	if (flags == DAT_CLOSE_GRACEFUL_FLAG && in_use(ia))
		return DAPL_BAD_STATE(IA_IN_USE);
	ia_destroy(ia);
	return DAT_SUCCESS;
}

void dapl_ia_inherit_all(void)
{
	dapl_list_for_each(node, &all_ias) {
		struct dapl_ia *ia = container_of(node, struct dapl_ia, link);

		for (int type = 0; type < DAPL_TYPES; type++)
			dapl_list_for_each(member, &ia->objects[type])
				dapl_object_inherit(object_of(member));
	}
	dapl_list_init(&all_ias);
	cma_transport.abandon();
	shm_transport.abandon();
}
