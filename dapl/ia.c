// SPDX-License-Identifier: BSD-2-Clause
/* Interface adapters: open, and close from any state. */
#include "dapl/api.h"
#include "dapl/cno.h"
#include "dapl/ep.h"
#include "dapl/lmr.h"
#include "dapl/loop.h"
#include "dapl/rmr.h"
#include "dapl/sp.h"
#include "dapl/srq.h"
#include "dat/api.h"
#include "dat/stamp.h"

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
		dapl_control_broadcast(ia->control);
}

static void ia_destroy(struct dapl_ia *ia)
{
	struct dapl_control *control = ia->control;

	dapl_log(DAPL_LOG_API, "close %s", ia->provider->info.ia_name);
	dapl_stat_stop(ia);
	dapl_object_retire(&ia->obj);
	dapl_timer_stop(&ia->outage);
	ia->adapter->ia = NULL;
	/* One pass over each EVD spares one for each of its EPs. */
	dapl_list_for_each(node, &ia->objects[DAT_HANDLE_TYPE_EVD])
		dapl_ep_uncount_buffers(NULL, container_of(node, struct dapl_evd, obj.link));

	for (size_t i = 0; i < ARRAY_SIZE(close_order); i++) {
		struct dapl_list *objects = &ia->objects[close_order[i].type];

		/* A pinned call may be making or freeing an LMR, and then has its PZ in use. */
		while (close_order[i].type == DAT_HANDLE_TYPE_PZ && ia->pins)
			dapl_control_wait(control, DAPL_NEVER);
		while (!dapl_list_empty(objects))
			close_order[i].destroy(object_of(objects->next));
	}
	dapl_list_for_each(node, &ia->orphans)
		dapl_binding_destroy(container_of(node, struct dapl_binding, orphan_link));
	dapl_control_get(control);
	dapl_adapter_close(ia->adapter);
	dapl_callbacks_settle(control, ia);
	dapl_control_put(control);
	dapl_regions_fini(&ia->regions);
	dapl_object_free(&ia->obj, DAT_HANDLE_TYPE_IA);
}

static DAT_RETURN ia_create(struct dapl_control *control, const struct dapl_provider *provider,
			    const struct dapl_port *port, const struct dapl_settings *settings,
			    struct dapl_ia **out)
{
	struct dapl_ia *ia = dapl_object_alloc(DAT_HANDLE_TYPE_IA, sizeof(*ia));
	DAT_RETURN ret;

	if (!ia)
		return dapl_no_memory("open an adapter");
	ia->provider = provider;
	ia->control = control;
	ia->outage = (struct dapl_timer){ .control = control, .expired = dapl_ia_outage_expired };
	for (int type = 0; type < DAPL_TYPES; type++)
		dapl_list_init(&ia->objects[type]);
	dapl_list_init(&ia->orphans);

	if (!dapl_regions_init(&ia->regions)) {
		ret = dapl_no_memory("open an adapter");
		goto free_ia;
	}
	ret = dapl_adapter_open(control, provider->line, port, settings, &ia->adapter);
	if (ret)
		goto fini_regions;

	ia->adapter->ia = ia;
	ia->hca = ia->adapter->hca;
	dapl_ia_describe(ia);
	dapl_object_publish(&ia->obj, DAT_HANDLE_TYPE_IA, ia);
	dapl_stat_start(ia);
	*out = ia;
	return DAT_SUCCESS;

fini_regions:
	dapl_regions_fini(&ia->regions);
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
	if (!*handle) {
		if (length < 0 || length > DAPL_MAX_EVD_LENGTH)
			return DAPL_BAD_ARG(2);
		ret = dapl_evd_new(ia, length ? length : 1, DAT_EVD_ASYNC_FLAG, &evd);
		if (ret)
			return ret;
		evd->ours = true;
		*handle = evd;
	}
	ia->async_evd = dapl_evd_ref(*handle, DAT_EVD_ASYNC_FLAG, NULL);
	return ia->async_evd.evd ? DAT_SUCCESS : DAPL_BAD_HANDLE(EVD_ASYNC);
}

static DAT_RETURN open_provider(struct dapl_guard *guard, const struct dapl_provider *provider,
				struct dapl_ia **out)
{
	struct dapl_settings settings;
	struct dapl_port port;
	DAT_RETURN ret;

	dapl_settings_read(&settings);
	settings.dat_1_2 = provider->info.dapl_version_major == 1;
	ret = dapl_params_resolve(provider, &port);
	if (!ret)
		ret = dapl_control_create(&guard->control);
	if (ret)
		return ret;
	ret = ia_create(guard->control, provider, &port, &settings, out);
	/* From here on the adapter is the control's user. */
	dapl_control_put(guard->control);
	return ret;
}

DAT_RETURN dapl_ia_open(DAT_NAME_PTR name, DAT_COUNT async_length, DAT_EVD_HANDLE *async_evd,
			DAT_IA_HANDLE *handle)
{
	DAPL_GUARD(guard);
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

	ret = open_provider(&guard, provider, &ia);
	dapl_log(DAPL_LOG_API, "open %s (%s): %s", name, provider->params,
		 dat_return_name(ret).text);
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
	DAPL_GUARD(guard);
	struct dapl_ia *ia = dapl_enter(&guard, handle, DAT_HANDLE_TYPE_IA);

	if (!ia)
		return dapl_object_disown(handle, DAT_HANDLE_TYPE_IA, DAPL_BAD_HANDLE(IA));
	if (flags != DAT_CLOSE_ABRUPT_FLAG && flags != DAT_CLOSE_GRACEFUL_FLAG)
		return DAPL_BAD_ARG(2);
	if (flags == DAT_CLOSE_GRACEFUL_FLAG && in_use(ia))
		return DAPL_BAD_STATE(IA_IN_USE);
	ia_destroy(ia);
	return DAT_SUCCESS;
}

void dapl_ia_inherit(struct dapl_ia *ia)
{
	dapl_stat_abandon(ia);
	for (int type = 0; type < DAPL_TYPES; type++)
		dapl_list_for_each(node, &ia->objects[type])
			dapl_object_inherit(object_of(node));
}
