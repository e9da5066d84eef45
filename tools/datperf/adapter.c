// SPDX-License-Identifier: BSD-2-Clause
/* An open adapter, its addresses and its registered memory. */
#include <netinet/in.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tools/common/report.h"
#include "tools/datperf/adapter.h"

enum {
	QP_NUMBER_BITS = 24
};

static DAT_RETURN try_open(struct adapter *adapter, const char *name)
{
	DAT_EVD_HANDLE async_evd = DAT_HANDLE_NULL;

	snprintf(adapter->name, sizeof(adapter->name), "%s", name);
	return dat_ia_open(adapter->name, 8, &async_evd, &adapter->ia);
}

static void open_first(struct adapter *adapter)
{
	DAT_PROVIDER_INFO *entries, **list;
	DAT_COUNT count = 0, i;

	/* With no room, this fails and gives the count. */
	dat_registry_list_providers(0, &count, NULL);
	if (count <= 0)
		fatal("no adapter is listed: see dat.conf, or the file that DAT_OVERRIDE names");
	entries = calloc(count, sizeof(*entries));
	list = calloc(count, sizeof(DAT_PROVIDER_INFO *));
	if (!entries || !list)
		fatal("out of memory");
	for (i = 0; i < count; i++)
		list[i] = &entries[i];
	must(dat_registry_list_providers(count, &count, list), "list the adapters");
	for (i = 0; i < count; i++)
		if (try_open(adapter, entries[i].ia_name) == DAT_SUCCESS)
			break;
	free(list);
	free(entries);
	if (i == count)
		fatal("none of the %d listed adapters opens: name one with --adapter to see why",
		      count);
}

static void open_named(struct adapter *adapter, const char *name)
{
	const DAT_RETURN ret = try_open(adapter, name);

	if (ret != DAT_SUCCESS) {
		const struct return_text code = describe_return(ret);

		fatal("cannot open the adapter '%s': %s", name, code.text);
	}
}

void adapter_open(struct adapter *adapter, const char *name)
{
	DAT_EVD_HANDLE async_evd;

	if (name)
		open_named(adapter, name);
	else
		open_first(adapter);
	must(dat_ia_query(adapter->ia, &async_evd, DAT_IA_FIELD_ALL, &adapter->attr,
			  DAT_PROVIDER_FIELD_ALL, &adapter->provider),
	     "query the adapter");
	must(dat_pz_create(adapter->ia, &adapter->pz), "create a protection zone");
}

void adapter_close(struct adapter *adapter)
{
	must(dat_ia_close(adapter->ia, DAT_CLOSE_ABRUPT_FLAG), "close the adapter");
}

DAT_EVD_HANDLE adapter_create_evd(const struct adapter *adapter, DAT_COUNT length,
				  DAT_EVD_FLAGS flags)
{
	DAT_EVD_HANDLE evd;

	must(dat_evd_create(adapter->ia, length, DAT_HANDLE_NULL, flags, &evd), "create an EVD");
	return evd;
}

struct region adapter_allocate(const struct adapter *adapter, size_t size)
{
	DAT_REGION_DESCRIPTION where;
	struct region region;
	DAT_LMR_HANDLE lmr;
	DAT_VADDR address;
	DAT_VLEN length;

	if (posix_memalign(&where.for_va, sysconf(_SC_PAGESIZE), size))
		fatal("cannot allocate %zu bytes", size);
	region.bytes = memset(where.for_va, 0, size);
	must(dat_lmr_create(adapter->ia, DAT_MEM_TYPE_VIRTUAL, where, size, adapter->pz,
			    DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA, &lmr, &region.lmr_context,
			    &region.rmr_context, &length, &address),
	     "register the buffers (see `ulimit -l`)");
	return region;
}

const char *adapter_attribute(const struct adapter *adapter, const char *name)
{
	for (DAT_COUNT i = 0; i < adapter->provider.num_provider_specific_attr; i++)
		if (!strcmp(adapter->provider.provider_specific_attr[i].name, name))
			return adapter->provider.provider_specific_attr[i].value;
	return NULL;
}

socklen_t address_length(const struct sockaddr *address)
{
	return address->sa_family == AF_INET6 ? sizeof(struct sockaddr_in6) :
						sizeof(struct sockaddr_in);
}

/* The address of a ucm adapter has a LID in place of the port, and a QP's number as its flow label.
 */
static bool parse_qp_address(const char *text, struct sockaddr_in6 *address)
{
	char *end;
	const unsigned long lid = strtoul(text, &end, 10);
	unsigned long qp_number;

	if (*end != '/')
		return false;
	qp_number = strtoul(end + 1, &end, 10);
	if (*end || !lid || lid > UINT16_MAX || !qp_number || qp_number >> QP_NUMBER_BITS)
		fatal("'%s' is not LID/QP, as the server prints it", text);
	*address = (struct sockaddr_in6){ .sin6_family = AF_INET6,
					  .sin6_port = htons((uint16_t)lid),
					  .sin6_flowinfo = htonl((uint32_t)qp_number) };
	return true;
}

void adapter_resolve(const struct adapter *adapter, const char *host,
		     struct sockaddr_storage *address)
{
	const struct sockaddr *own = adapter->attr.ia_address_ptr;
	const char *manager = adapter_attribute(adapter, "DAT_IB_PROVIDER_NAME");
	const bool is_ucm = manager && !strcmp(manager, "UCM");
	/* The address of a ucm adapter only looks like IPv6. It reaches a host by IPv4. */
	const int family = is_ucm ? AF_INET : own->sa_family;
	const struct addrinfo hints = { .ai_family = family, .ai_socktype = SOCK_STREAM };
	struct addrinfo *found;
	int error;

	if (is_ucm && parse_qp_address(host, (struct sockaddr_in6 *)address))
		return;
	error = getaddrinfo(host, NULL, &hints, &found);
	if (error)
		fatal("cannot find the host '%s': %s", host, gai_strerror(error));
	memcpy(address, found->ai_addr, found->ai_addrlen);
	freeaddrinfo(found);
}

struct address_text describe_address(const struct sockaddr *address)
{
	const struct sockaddr_in6 *qp = (const struct sockaddr_in6 *)address;
	struct address_text out;

	if (address->sa_family == AF_INET6 && qp->sin6_flowinfo)
		snprintf(out.text, sizeof(out.text), "%u/%u", ntohs(qp->sin6_port),
			 ntohl(qp->sin6_flowinfo));
	else if (getnameinfo(address, address_length(address), out.text, sizeof(out.text), NULL, 0,
			     NI_NUMERICHOST))
		snprintf(out.text, sizeof(out.text), "unknown");
	return out;
}
