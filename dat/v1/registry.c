// SPDX-License-Identifier: BSD-2-Clause
/* The calls of the registry itself. */
#include "v1.h"

DAT_RETURN dat_ia_openv(DAT_NAME_PTR name, DAT_COUNT async_qlen, DAT_EVD_HANDLE *async_evd,
			DAT_IA_HANDLE *ia, DAT_UINT32 major, DAT_UINT32 minor,
			DAT_BOOLEAN thread_safe)
{
	return v1_return(datp_calls.ia_openv(name, async_qlen, async_evd, ia, major, minor,
					     (DAT2_BOOLEAN)thread_safe));
}

DAT_RETURN dat_registry_list_providers(DAT_COUNT max, DAT_COUNT *count, DAT_PROVIDER_INFO *list[])
{
	return v1_return(datp_calls.list_providers(max, count, (DAT2_PROVIDER_INFO **)list));
}

DAT_RETURN dats_get_ia_handle(unsigned long number, DAT_IA_HANDLE *object)
{
	return v1_return(datp_calls.get_ia_handle(DAT2_UL_TO_IA_HANDLE(number), object));
}

DAT_RETURN dat_registry_add_provider(const DAT_PROVIDER *provider, const DAT_PROVIDER_INFO *info)
{
	return v1_return(datp_calls.add_provider((const DAT2_PROVIDER *)provider,
						 (const DAT2_PROVIDER_INFO *)info));
}

DAT_RETURN dat_registry_remove_provider(const DAT_PROVIDER *provider, const DAT_PROVIDER_INFO *info)
{
	return v1_return(datp_calls.remove_provider((const DAT2_PROVIDER *)provider,
						    (const DAT2_PROVIDER_INFO *)info));
}
