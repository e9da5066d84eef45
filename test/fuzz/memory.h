/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The consumer's memory in the ring fuzzer. All that the provider may not touch holds guard bytes,
 * which catch the kernel's copies, and is poisoned for AddressSanitizer, which catches reads too.
 */
#ifndef FUZZ_MEMORY_H
#define FUZZ_MEMORY_H

#include "rig.h"

enum region_name {
	REGION_OPEN,	  /* the peer has every right */
	REGION_READABLE,  /* it may only read. Sends and writes come from here */
	REGION_REVOCABLE, /* it has every right, until memory_revoke() */
	REGION_FOREIGN,	  /* it would have, but this is in another PZ */
	REGION_LANDING,	  /* it has none. Receives and fetches borrow parts */
	REGIONS
};

struct region {
	uint8_t *bytes;
	uint32_t size;
	DAT_MEM_PRIV_FLAGS rights;
	DAT_LMR_HANDLE lmr;
	DAT_LMR_CONTEXT lmr_context;
	DAT_RMR_CONTEXT rmr_context;
};

extern struct region regions[REGIONS];

void memory_open(void);
void memory_begin(void);
void memory_revoke(enum region_name name);
/* A segment of REGION_LANDING, open until it is taken back. It is empty if there is no room. */
DAT_LMR_TRIPLET memory_lend(uint32_t size, unsigned int misalignment);
void memory_take_back(DAT_LMR_TRIPLET segment);
/* Check the guards. Returns whether the peer has written where it may. */
bool memory_end(void);

#endif
