/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Lets the harness and its suites compile as a DAT 1.2 program. Once this is included, the guards
 * of the 1.2 headers keep those of 2.0 out. A test of 1.2 itself puts a call's name in parentheses.
 */
#ifndef TEST_AS_DAT2_H
#define TEST_AS_DAT2_H

#define target_address virtual_address
#include <dat/dat_registry.h>

#define dat_cr_reject(cr, size, data) dat_cr_reject(cr)
#define dat_lmr_create(ia, type, region, length, pz, privileges, va_type, ...) \
	dat_lmr_create(ia, type, region, length, pz, privileges, __VA_ARGS__)
#define dat_rmr_bind(rmr, lmr, range, privileges, va_type, ...) \
	dat_rmr_bind(rmr, range, privileges, __VA_ARGS__)
/* A suite gives this mask to another query, as a real program does. */
#define DAT_CSP_FIELD_ALL 0x0F

#endif
