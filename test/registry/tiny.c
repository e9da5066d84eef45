// SPDX-License-Identifier: BSD-2-Clause
/* The tiny provider. Like OFA dapl's, it does not link libdat2. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "tiny.h"

#include <dat2/dat_ib_extensions.h>

struct adapter {
	DAT_PROVIDER table;
	char name[DAT_NAME_MAX_LENGTH];
	char params[DAT_NAME_MAX_LENGTH - 8];
	const char *manager; /* how the vendor's name ends */
};

struct object {
	struct adapter *adapter;
	DAT_HANDLE_TYPE type;
	DAT_CONTEXT context;
	struct object *pz; /* an IA's only one */
};

static struct adapter adapters[8];			 /* free if the name is empty */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* guards the names */

static struct adapter *find(const char *name)
{
	struct adapter *adapter = adapters;

	pthread_mutex_lock(&lock);
	while (strcmp(adapter->name, name))
		adapter++;
	pthread_mutex_unlock(&lock);
	return adapter;
}

static void set_name(struct adapter *adapter, const char *name)
{
	pthread_mutex_lock(&lock);
	snprintf(adapter->name, sizeof(adapter->name), "%s", name);
	pthread_mutex_unlock(&lock);
}

static DAT_RETURN create(struct adapter *adapter, DAT_HANDLE_TYPE type, DAT_HANDLE *handle)
{
	struct object *object = malloc(sizeof(*object));

	if (!object)
		return DAT_INSUFFICIENT_RESOURCES;
	*object = (struct object){ .adapter = adapter, .type = type };
	*handle = object;
	return DAT_SUCCESS;
}

static DAT_RETURN ia_open(char *name, DAT_COUNT qlen, DAT_EVD_HANDLE *evd, DAT_IA_HANDLE *ia)
{
	struct adapter *adapter = find(name);

	(void)qlen;
	(void)evd;
	tiny_hook(TINY_OPEN, name);
	if (!strcmp(adapter->params, "absent 0"))
		return DAT_CLASS_ERROR | DAT_PROVIDER_NOT_FOUND;
	if (!strcmp(adapter->params, "broken 0"))
		return DAT_CLASS_ERROR | DAT_INTERNAL_ERROR;
	return create(adapter, DAT_HANDLE_TYPE_IA, ia);
}

static DAT_RETURN ia_close(DAT_IA_HANDLE handle, DAT_CLOSE_FLAGS flags)
{
	struct object *ia = handle;

	tiny_hook(TINY_CLOSE, ia->adapter->name);
	if (ia->pz && flags == DAT_CLOSE_GRACEFUL_FLAG)
		return DAT_CLASS_ERROR | DAT_INVALID_STATE;
	free(ia->pz);
	free(ia);
	return DAT_SUCCESS;
}

static DAT_RETURN ia_query(DAT_IA_HANDLE handle, DAT_EVD_HANDLE *evd, DAT_IA_ATTR_MASK ia_mask,
			   DAT_IA_ATTR *attr, DAT_PROVIDER_ATTR_MASK mask,
			   DAT_PROVIDER_ATTR *provider)
{
	const struct object *ia = handle;

	if (evd || !ia_mask || !mask != !provider)
		return DAT_CLASS_ERROR | DAT_INVALID_PARAMETER;
	if (provider)
		memset(provider, 0, sizeof(*provider));
	snprintf(attr->vendor_name, sizeof(attr->vendor_name), "%s%s", ia->adapter->params,
		 ia->adapter->manager);
	return DAT_SUCCESS;
}

static DAT_RETURN ia_related(DAT_IA_HANDLE handle, char *name, DAT_BOOLEAN *related)
{
	const struct object *ia = handle;

	if (!strcmp(ia->adapter->params, "unsure 0"))
		return DAT_CLASS_ERROR | DAT_MODEL_NOT_SUPPORTED;
	*related = !strcmp(ia->adapter->params, "twin 0") && strcmp(name, ia->adapter->name);
	return DAT_SUCCESS;
}

static DAT_RETURN pz_create(DAT_IA_HANDLE handle, DAT_PZ_HANDLE *pz)
{
	struct object *ia = handle;
	const DAT_RETURN ret = create(ia->adapter, DAT_HANDLE_TYPE_PZ, pz);

	if (!ret)
		ia->pz = *pz;
	return ret;
}

static DAT_RETURN get_type(DAT_HANDLE handle, DAT_HANDLE_TYPE *type)
{
	*type = ((struct object *)handle)->type;
	return DAT_SUCCESS;
}

static DAT_RETURN set_context(DAT_HANDLE handle, DAT_CONTEXT context)
{
	((struct object *)handle)->context = context;
	return DAT_SUCCESS;
}

static DAT_RETURN get_context(DAT_HANDLE handle, DAT_CONTEXT *context)
{
	*context = ((struct object *)handle)->context;
	return DAT_SUCCESS;
}

static DAT_RETURN extension(DAT_HANDLE handle, DAT_EXTENDED_OP op, va_list args)
{
	if (op == DAT_IB_OPEN_QUERY_OP) {
		DAT_IA_HANDLE *ia = va_arg(args, DAT_IA_HANDLE *);
		const DAT_IA_ATTR_MASK mask = va_arg(args, DAT_IA_ATTR_MASK);
		const DAT_RETURN ret = ia_open(handle, 0, NULL, ia);

		return ret ? ret : ia_query(*ia, NULL, mask, va_arg(args, DAT_IA_ATTR *), 0, NULL);
	}
	if (op == TINY_ADD_OP) {
		const int first = va_arg(args, int);
		const int second = va_arg(args, int);

		*va_arg(args, int *) = first + second;
		return DAT_SUCCESS;
	}
	if (op == DAT_IB_CLOSE_QUERY_OP)
		return ia_close(handle, DAT_CLOSE_ABRUPT_FLAG);
	return DAT_CLASS_ERROR | DAT_NOT_IMPLEMENTED;
}

static void init(const DAT_PROVIDER_INFO *info, const char *params, const char *manager)
{
	struct adapter *adapter;

	tiny_hook(TINY_INIT, info->ia_name);
	adapter = find("");
	set_name(adapter, info->ia_name);
	snprintf(adapter->params, sizeof(adapter->params), "%s", params);
	adapter->manager = manager;
	adapter->table = (DAT_PROVIDER){
		.device_name = adapter->name,
		.ia_open_func = ia_open,
		.ia_close_func = ia_close,
		.ia_query_func = ia_query,
		.ia_ha_related_func = ia_related,
		.pz_create_func = pz_create,
		.get_handle_type_func = get_type,
		.set_consumer_context_func = set_context,
		.get_consumer_context_func = get_context,
		.handle_extendedop_func = extension,
	};
	if (strcmp(params, "mute 0"))
		dat_registry_add_provider(&adapter->table, info);
}

void dat_provider_init(const DAT_PROVIDER_INFO *info, const char *params)
{
	init(info, params, "");
}

void dapl_scm_provider_init(const DAT_PROVIDER_INFO *info, const char *params)
{
	init(info, params, " scm");
}

void dapl_ucm_provider_init(const DAT_PROVIDER_INFO *info, const char *params)
{
	init(info, params, " ucm");
}

void dat_provider_fini(const DAT_PROVIDER_INFO *info)
{
	struct adapter *adapter = find(info->ia_name);

	tiny_hook(TINY_FINI, info->ia_name);
	dat_registry_remove_provider(&adapter->table, info);
	set_name(adapter, "");
}
