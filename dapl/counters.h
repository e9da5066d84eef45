/* SPDX-License-Identifier: BSD-2-Clause */
/* The counters of the IB extensions. */
#ifndef DAPL_COUNTERS_H
#define DAPL_COUNTERS_H

#include "dapl/backend/base.h"

struct dapl_ep;

/* With the control lock. */
void dapl_counters_of_ep(struct dapl_ep *ep, uint64_t values[DCNT_EP_ALL_COUNTERS]);

/* With no lock. */
DAT_RETURN dapl_counters_query(DAT_HANDLE handle, int counter, DAT_UINT64 *values, bool reset);
DAT_RETURN dapl_counters_print(DAT_HANDLE handle, int counter, bool reset);

#endif
