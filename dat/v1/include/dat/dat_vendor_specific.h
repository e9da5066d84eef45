/* SPDX-License-Identifier: BSD-2-Clause */
/* Kept for programs that include it: no vendor adds to the common API. */
#ifndef _DAT_VENDOR_SPECIFIC_H_
#define _DAT_VENDOR_SPECIFIC_H_

#include <dat/dat_platform_specific.h>

#endif
