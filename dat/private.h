/* SPDX-License-Identifier: BSD-2-Clause */
/* What libdat2 tells datinfo beyond the public API. It may change with any release. */
#ifndef DAT_PRIVATE_H
#define DAT_PRIVATE_H

#include "api.h"

#define DAT_PRIVATE_VERSION "DAT_PRIVATE_1"
#define DAT_ORIGIN_BUILT_IN "built in"
#define DAT_ORIGIN_FOUND "found port"

/* Where an open IA's entry came from: FILE:LINE, or one of the above. Null for a bad handle. */
__attribute__((visibility("default"))) const char *datp_ia_origin(DAT_IA_HANDLE ia);

#endif
