/* SPDX-License-Identifier: BSD-2-Clause */
/* An open adapter, its addresses and its registered memory. */
#ifndef DATPERF_ADAPTER_H
#define DATPERF_ADAPTER_H

#include <netdb.h>
#include <stdint.h>

#include <dat2/udat.h>

struct adapter {
	char name[DAT_NAME_MAX_LENGTH];
	DAT_IA_HANDLE ia;
	DAT_PZ_HANDLE pz;
	DAT_IA_ATTR attr;
	DAT_PROVIDER_ATTR provider;
};

struct region {
	uint8_t *bytes;
	DAT_LMR_CONTEXT lmr_context;
	DAT_RMR_CONTEXT rmr_context;
};

struct address_text {
	char text[NI_MAXHOST];
};

/* With no name, opens the first listed adapter that will. */
void adapter_open(struct adapter *adapter, const char *name);
void adapter_close(struct adapter *adapter);
DAT_EVD_HANDLE adapter_create_evd(const struct adapter *adapter, DAT_COUNT length,
				  DAT_EVD_FLAGS flags);
/* The caller frees the bytes, after adapter_close(). */
struct region adapter_allocate(const struct adapter *adapter, size_t size);
/* Finds the host's address in the adapter's family. On ucm, @host may be LID/QP. */
void adapter_resolve(const struct adapter *adapter, const char *host,
		     struct sockaddr_storage *address);
/* A named attribute of the provider, or NULL. */
const char *adapter_attribute(const struct adapter *adapter, const char *name);
socklen_t address_length(const struct sockaddr *address);
struct address_text describe_address(const struct sockaddr *address);

static inline DAT_LMR_TRIPLET region_part(const struct region *region, size_t offset, uint32_t size)
{
	return (DAT_LMR_TRIPLET){ (uintptr_t)region->bytes + offset, size, region->lmr_context };
}

#endif
