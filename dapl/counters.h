/* SPDX-License-Identifier: BSD-2-Clause */
/* The counters of the IB extensions. */
#ifndef DAPL_COUNTERS_H
#define DAPL_COUNTERS_H

#include "dapl/backend/base.h"

/* With no lock. */
DAT_RETURN dapl_counters_query(DAT_HANDLE handle, int counter, DAT_UINT64 *values, bool reset);
DAT_RETURN dapl_counters_print(DAT_HANDLE handle, int counter, bool reset);

#endif
