// SPDX-License-Identifier: BSD-2-Clause
/* Return codes. DAT 2.0 put two subtypes among those of 1.2, and renumbered NOT_IMPLEMENTED. */
#include "v1.h"

static DAT_RETURN subtype_to_v1(DAT2_RETURN subtype)
{
	if (subtype == DAT2_INVALID_HANDLE_CSP || subtype == DAT2_INVALID_STATE_SRQ_SHUTDOWN)
		return DAT_NO_SUBTYPE;
	return subtype - (subtype > DAT2_INVALID_HANDLE_CSP) -
	       (subtype > DAT2_INVALID_STATE_SRQ_SHUTDOWN);
}

static DAT2_RETURN subtype_to_v2(DAT_RETURN subtype)
{
	if (subtype > DAT_THREAD_SAFETY_NOT_FOUND)
		return DAT2_SUBTYPE_MASK;
	return subtype + (subtype > DAT_INVALID_HANDLE_SRQ) +
	       (subtype > DAT_INVALID_STATE_SRQ_IN_USE);
}

DAT_RETURN v1_error(DAT2_RETURN ret)
{
	const DAT_RETURN rest =
		DAT2_GET_TYPE(ret) == DAT2_NOT_IMPLEMENTED ? DAT_NOT_IMPLEMENTED : ret;

	return (rest & ~DAT_SUBTYPE_MASK) | subtype_to_v1(DAT2_GET_SUBTYPE(ret));
}

DAT_RETURN dat_strerror(DAT_RETURN value, const char **type_name, const char **subtype_name)
{
	DAT2_RETURN type = DAT_GET_TYPE(value);

	/* The types that 2.0 added have no name here. This value has none there either. */
	if (type > DAT_CONN_QUAL_UNAVAILABLE && type != DAT2_NOT_IMPLEMENTED)
		type = DAT2_EXTENSION_BASE + DAT2_ABORT;
	return v1_return(datp_calls.error_names(type | subtype_to_v2(DAT_GET_SUBTYPE(value)),
						type_name, subtype_name));
}
