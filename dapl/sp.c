// SPDX-License-Identifier: BSD-2-Clause
/* Service points: listen on a qualifier for connection requests. */
#include "dapl/api.h"
#include "dapl/sp.h"

/* How often to look for a free qualifier that all of the adapter's managers can listen on. */
enum {
	ANY_QUALIFIER_TRIES = 64
};

static void unlisten(struct dapl_sp *sp)
{
	for (size_t i = 0; i < ARRAY_SIZE(sp->listeners) && sp->listeners[i]; i++) {
		sp->listeners[i]->cm->ops->unlisten(sp->listeners[i]);
		sp->listeners[i] = NULL;
	}
}

static bool qualifier_is_the_cause(DAT_RETURN ret)
{
	return DAT_GET_TYPE(ret) == DAT_CONN_QUAL_IN_USE ||
	       DAT_GET_TYPE(ret) == DAT_CONN_QUAL_UNAVAILABLE;
}

/* Only the adapter's own manager says whether a qualifier that the consumer names is free. */
static DAT_RETURN listen_once(struct dapl_sp *sp, const struct dapl_adapter *adapter,
			      DAT_CONN_QUAL qualifier)
{
	const bool named = qualifier;

	for (unsigned int i = 0; i < adapter->cm_count; i++) {
		struct dapl_cm *cm = adapter->cms[i];
		const DAT_RETURN ret = cm->ops->listen(cm, qualifier, &sp->listeners[i]);

		if (i && named && qualifier_is_the_cause(ret))
			break;
		if (ret) {
			unlisten(sp);
			return ret;
		}
		sp->listeners[i]->sp = sp;
		if (!qualifier)
			qualifier = sp->listeners[i]->qualifier;
	}
	sp->qualifier = qualifier;
	return DAT_SUCCESS;
}

/* Listen as @model says. Its qualifier 0 is any free one. */
static DAT_RETURN sp_new(struct dapl_ia *ia, const struct dapl_sp *model, DAT_HANDLE *handle)
{
	int tries = model->qualifier ? 1 : ANY_QUALIFIER_TRIES;
	struct dapl_sp *sp;
	DAT_RETURN ret;

	if (ia->failed)
		return DAPL_DEVICE_GONE;
	sp = dapl_object_alloc(model->type, sizeof(*sp));
	if (!sp)
		return dapl_no_memory("create a service point");
	do
		ret = listen_once(sp, ia->adapter, model->qualifier);
	while (ret == DAT_CONN_QUAL_IN_USE && --tries);
	if (ret) {
		dapl_object_free(&sp->obj, model->type);
		return ret;
	}
	sp->type = model->type;
	sp->flags = model->flags;
	sp->evd = model->evd;
	dapl_evd_add_users(sp->evd, 1);
	sp->ep = model->ep;
	sp->comm = model->comm;
	sp->address = model->address;
	dapl_address_set_port(&sp->address, (uint16_t)sp->qualifier);
	ia->counters[DCNT_IA_CM_LISTEN]++;
	if (sp->ep)
		dapl_ep_set_state(sp->ep, DAT_EP_STATE_RESERVED);
	dapl_log(DAPL_LOG_CM, "listening on qualifier %llu", (unsigned long long)sp->qualifier);
	dapl_object_publish(&sp->obj, sp->type, ia);
	*handle = sp;
	return DAT_SUCCESS;
}

void dapl_sp_destroy(struct dapl_object *obj)
{
	struct dapl_sp *sp = container_of(obj, struct dapl_sp, obj);

	dapl_object_retire(obj);
	unlisten(sp);
	dapl_evd_add_users(sp->evd, -1);
	if (sp->ep && !sp->spent)
		dapl_ep_set_state(sp->ep, DAT_EP_STATE_UNCONNECTED);
	dapl_object_free(obj, sp->type);
}

static DAT_RETURN sp_free(DAT_HANDLE handle, DAT_HANDLE_TYPE type, DAT_RETURN bad_handle)
{
	DAPL_GUARD(guard);
	struct dapl_sp *sp = dapl_enter(&guard, handle, type);

	if (!sp)
		return dapl_object_disown(handle, type, bad_handle);
	dapl_sp_destroy(&sp->obj);
	return DAT_SUCCESS;
}

/* @qualifier is in and out. It may be 0 on the way in only for @any. */
static DAT_RETURN psp_new(DAT_IA_HANDLE ia_handle, DAT_CONN_QUAL *qualifier, bool any,
			  DAT_EVD_HANDLE evd, DAT_PSP_FLAGS flags, DAT_PSP_HANDLE *handle)
{
	DAPL_GUARD(guard);
	struct dapl_sp model = { .type = DAT_HANDLE_TYPE_PSP, .flags = flags };
	struct dapl_ia *ia = dapl_enter(&guard, ia_handle, DAT_HANDLE_TYPE_IA);
	DAT_RETURN ret;

	if (!ia)
		return DAPL_BAD_HANDLE(IA);
	if (!qualifier || (!any && !*qualifier))
		return DAPL_BAD_ARG(2);
	model.evd = dapl_evd_get(evd, ia, DAT_EVD_CR_FLAG);
	if (!model.evd)
		return DAPL_BAD_HANDLE(EVD_CR);
	if (flags != DAT_PSP_CONSUMER_FLAG && flags != DAT_PSP_PROVIDER_FLAG)
		return DAPL_BAD_ARG(4);
	if (!handle)
		return DAPL_BAD_ARG(5);

	model.qualifier = any ? 0 : *qualifier;
	ret = sp_new(ia, &model, handle);
	if (!ret && any) {
		*qualifier = ((const struct dapl_sp *)*handle)->qualifier;
		ia->counters[DCNT_IA_PSP_CREATE_ANY]++;
	}
	if (any && ret == DAT_CONN_QUAL_IN_USE)
		return DAPL_ERROR(DAT_CONN_QUAL_UNAVAILABLE, DAT_NO_SUBTYPE);
	return ret;
}

DAT_RETURN dapl_psp_create(DAT_IA_HANDLE ia, DAT_CONN_QUAL qualifier, DAT_EVD_HANDLE evd,
			   DAT_PSP_FLAGS flags, DAT_PSP_HANDLE *handle)
{
	return psp_new(ia, &qualifier, false, evd, flags, handle);
}

DAT_RETURN dapl_psp_create_any(DAT_IA_HANDLE ia, DAT_CONN_QUAL *qualifier, DAT_EVD_HANDLE evd,
			       DAT_PSP_FLAGS flags, DAT_PSP_HANDLE *handle)
{
	return psp_new(ia, qualifier, true, evd, flags, handle);
}

DAT_RETURN dapl_psp_query(DAT_PSP_HANDLE handle, DAT_PSP_PARAM_MASK mask, DAT_PSP_PARAM *param)
{
	DAPL_GUARD(guard);
	const struct dapl_sp *sp = dapl_enter(&guard, handle, DAT_HANDLE_TYPE_PSP);

	if (!sp)
		return DAPL_BAD_HANDLE(PSP);
	if (!param)
		return mask ? DAPL_BAD_ARG(3) : DAT_SUCCESS;
	*param = (DAT_PSP_PARAM){ dapl_ia_handle(sp->obj.ia), sp->qualifier, sp->evd, sp->flags };
	return DAT_SUCCESS;
}

DAT_RETURN dapl_psp_free(DAT_PSP_HANDLE handle)
{
	return sp_free(handle, DAT_HANDLE_TYPE_PSP, DAPL_BAD_HANDLE(PSP));
}

DAT_RETURN dapl_rsp_create(DAT_IA_HANDLE ia_handle, DAT_CONN_QUAL qualifier, DAT_EP_HANDLE ep,
			   DAT_EVD_HANDLE evd, DAT_RSP_HANDLE *handle)
{
	DAPL_GUARD(guard);
	struct dapl_sp model = { .type = DAT_HANDLE_TYPE_RSP, .qualifier = qualifier };
	struct dapl_ia *ia = dapl_enter(&guard, ia_handle, DAT_HANDLE_TYPE_IA);
	DAT_RETURN ret;

	if (!ia)
		return DAPL_BAD_HANDLE(IA);
	if (!qualifier)
		return DAPL_BAD_ARG(2);
	model.ep = dapl_ep_get(ep, ia);
	if (ep && !model.ep)
		return DAPL_BAD_HANDLE(EP);
	model.flags = ep ? DAT_PSP_CONSUMER_FLAG : DAT_PSP_PROVIDER_FLAG;
	model.evd = dapl_evd_get(evd, ia, DAT_EVD_CR_FLAG);
	if (!model.evd)
		return DAPL_BAD_HANDLE(EVD_CR);
	if (!handle)
		return DAPL_BAD_ARG(5);
	ret = ep ? dapl_ep_allows(model.ep, DAPL_EP_CONNECT) : DAT_SUCCESS;
	return ret ? ret : sp_new(ia, &model, handle);
}

DAT_RETURN dapl_rsp_query(DAT_RSP_HANDLE handle, DAT_RSP_PARAM_MASK mask, DAT_RSP_PARAM *param)
{
	DAPL_GUARD(guard);
	const struct dapl_sp *sp = dapl_enter(&guard, handle, DAT_HANDLE_TYPE_RSP);

	if (!sp)
		return DAPL_BAD_HANDLE(RSP);
	if (!param)
		return mask ? DAPL_BAD_ARG(3) : DAT_SUCCESS;
	*param = (DAT_RSP_PARAM){ dapl_ia_handle(sp->obj.ia), sp->qualifier, sp->evd, sp->ep };
	return DAT_SUCCESS;
}

DAT_RETURN dapl_rsp_free(DAT_RSP_HANDLE handle)
{
	return sp_free(handle, DAT_HANDLE_TYPE_RSP, DAPL_BAD_HANDLE(RSP));
}

/* Every connection looks like a TCP stream. 0 leaves a field to us, as it does for socket(2). */
static bool is_stream(const DAT_COMM *comm, const union dapl_address *address)
{
	return (!comm->domain || comm->domain == address->any.sa_family) &&
	       (!comm->type || comm->type == SOCK_STREAM) &&
	       (!comm->protocol || comm->protocol == IPPROTO_TCP);
}

DAT_RETURN dapl_csp_create(DAT_IA_HANDLE ia_handle, DAT_COMM *comm, DAT_IA_ADDRESS_PTR address,
			   DAT_EVD_HANDLE evd, DAT_CSP_HANDLE *handle)
{
	DAPL_GUARD(guard);
	struct dapl_sp model = { .type = DAT_HANDLE_TYPE_CSP };
	struct dapl_ia *ia = dapl_enter(&guard, ia_handle, DAT_HANDLE_TYPE_IA);
	DAT_RETURN ret;

	if (!ia)
		return DAPL_BAD_HANDLE(IA);
	if (!comm)
		return DAPL_BAD_ARG(2);
	ret = dapl_address_check(&model.address, address);
	if (ret)
		return ret;
	if (!dapl_address_is_wildcard(&model.address) &&
	    !dapl_address_same_host(&model.address, &dapl_ia_cm(ia)->address) &&
	    !dapl_address_same_host(&model.address, &ia->hca->port.address))
		return DAPL_ERROR(DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_UNREACHABLE);
	if (!is_stream(comm, &model.address))
		return DAPL_UNSUPPORTED;
	model.evd = dapl_evd_get(evd, ia, DAT_EVD_CR_FLAG);
	if (!model.evd)
		return DAPL_BAD_HANDLE(EVD_CR);
	if (!handle)
		return DAPL_BAD_ARG(5);
	model.comm = *comm;
	model.qualifier = dapl_address_port(&model.address);
	return sp_new(ia, &model, handle);
}

DAT_RETURN dapl_csp_query(DAT_CSP_HANDLE handle, DAT_CSP_PARAM_MASK mask, DAT_CSP_PARAM *param)
{
	DAPL_GUARD(guard);
	struct dapl_sp *sp = dapl_enter(&guard, handle, DAT_HANDLE_TYPE_CSP);

	if (!sp)
		return DAPL_BAD_HANDLE(CSP);
	if (!param)
		return mask ? DAPL_BAD_ARG(3) : DAT_SUCCESS;
	*param =
		(DAT_CSP_PARAM){ dapl_ia_handle(sp->obj.ia), &sp->comm, &sp->address.any, sp->evd };
	return DAT_SUCCESS;
}

DAT_RETURN dapl_csp_free(DAT_CSP_HANDLE handle)
{
	return sp_free(handle, DAT_HANDLE_TYPE_CSP, DAPL_BAD_HANDLE(CSP));
}
