/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * libdat.so.1 translates DAT 1.2 to 2.0. It keeps no state and checks no rule: handles are those
 * of libdat2, and a null pointer is passed on for the provider to judge.
 */
#ifndef DAT_V1_H
#define DAT_V1_H

#include <stdbool.h>

#pragma GCC visibility push(default)
#include <dat/dat_registry.h>

DAT_RETURN dats_get_ia_handle(unsigned long number, DAT_IA_HANDLE *object);
#pragma GCC visibility pop

/* The headers of 2.0 and calls.h, which make renames: DAT2_ for DAT_, and dat2_ for dat_. */
#include "dat/v1/dat2.h"

#define V1_LENGTH_ERROR (DAT_CLASS_ERROR | DAT_LENGTH_ERROR)
#define V1_BAD_ARG(n) (DAT_CLASS_ERROR | DAT_INVALID_PARAMETER | DAT_INVALID_ARG##n)

/* No provider of ours takes more segments in a post. */
#define V1_MAX_SEGMENTS 32

/* Calls a function of 2.0, and gives its result as 1.2 has it. */
#define V1_CALL(name, ...) v1_return(datp_calls.table.name##_func(__VA_ARGS__))

DAT_RETURN v1_error(DAT2_RETURN ret);

static inline DAT_RETURN v1_return(DAT2_RETURN ret)
{
	return __builtin_expect(!ret || ret == DAT2_QUEUE_EMPTY, 1) ? ret : v1_error(ret);
}

static inline DAT2_CONTEXT v1_cookie_to_v2(DAT_CONTEXT cookie)
{
	return (DAT2_CONTEXT){ .as_64 = cookie.as_64 };
}

/* False if a length does not fit in 32 bits. */
static inline bool v1_segments_to_v2(DAT2_LMR_TRIPLET *out, const DAT_LMR_TRIPLET *in, size_t count)
{
	DAT_VLEN lengths = 0;

	for (const DAT_LMR_TRIPLET *end = in + count; in != end; in++, out++) {
		lengths |= in->segment_length;
		out->virtual_address = in->virtual_address;
		out->segment_length = (DAT2_SEG_LENGTH)in->segment_length;
		out->lmr_context = in->lmr_context;
	}
	return lengths <= UINT32_MAX;
}

#endif
