/* SPDX-License-Identifier: BSD-2-Clause */
/* What the library exports. Its files take the public headers from here, and never directly. */
#ifndef DAT_API_H
#define DAT_API_H

#pragma GCC visibility push(default)
#include <dat2/dat_registry.h>

/* Maps a consumer's IA handle to the provider's pointer, or the pointer to the handle. */
DAT_RETURN dats_get_ia_handle(DAT_IA_HANDLE in, DAT_IA_HANDLE *out);
#pragma GCC visibility pop

#endif
