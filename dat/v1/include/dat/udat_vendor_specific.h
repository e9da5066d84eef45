/* SPDX-License-Identifier: BSD-2-Clause */
/* Kept for programs that include it: no vendor adds to the user-level API. */
#ifndef _UDAT_VENDOR_SPECIFIC_H_
#define _UDAT_VENDOR_SPECIFIC_H_

#include <dat/dat_vendor_specific.h>

#endif
