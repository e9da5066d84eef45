// SPDX-License-Identifier: BSD-2-Clause
/* Socket addresses, and the ports that connection qualifiers stand for. */
#include <stdio.h>
#include <string.h>

#include "dapl/backend/address.h"

bool dapl_address_copy(union dapl_address *to, const struct sockaddr *from)
{
	memset(to, 0, sizeof(*to));
	if (from->sa_family != AF_INET && from->sa_family != AF_INET6)
		return false;
	to->any.sa_family = from->sa_family;
	memcpy(to, from, dapl_address_size(to));
	return true;
}

DAT_RETURN dapl_address_check(union dapl_address *to, const struct sockaddr *from)
{
	if (!from)
		return DAPL_ERROR(DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_MALFORMED);
	if (!dapl_address_copy(to, from))
		return DAPL_ERROR(DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_UNSUPPORTED);
	return DAT_SUCCESS;
}

socklen_t dapl_address_size(const union dapl_address *address)
{
	return address->any.sa_family == AF_INET6 ? sizeof(address->v6) : sizeof(address->v4);
}

static_assert(offsetof(struct sockaddr_in, sin_port) == offsetof(struct sockaddr_in6, sin6_port),
	      "one field holds the port of both families");

uint16_t dapl_address_port(const union dapl_address *address)
{
	return ntohs(address->v4.sin_port);
}

void dapl_address_set_port(union dapl_address *address, uint16_t port)
{
	address->v4.sin_port = htons(port);
}

bool dapl_address_same_host(const union dapl_address *a, const union dapl_address *b)
{
	if (a->any.sa_family != b->any.sa_family)
		return false;
	if (a->any.sa_family == AF_INET)
		return a->v4.sin_addr.s_addr == b->v4.sin_addr.s_addr;
	return IN6_ARE_ADDR_EQUAL(&a->v6.sin6_addr, &b->v6.sin6_addr);
}

bool dapl_address_is_wildcard(const union dapl_address *address)
{
	union dapl_address wildcard;

	memset(&wildcard, 0, sizeof(wildcard));
	wildcard.any.sa_family = address->any.sa_family;
	return dapl_address_same_host(address, &wildcard);
}

bool dapl_address_is_qp(const union dapl_address *address)
{
	return address->any.sa_family == AF_INET6 && dapl_is_lid(dapl_address_lid(address)) &&
	       dapl_is_qp_number(dapl_address_qp_number(address));
}

struct dapl_address_text dapl_address_format(const union dapl_address *address)
{
	struct dapl_address_text out = { "" };
	size_t length;

	if (dapl_address_is_qp(address)) {
		snprintf(out.text, sizeof(out.text), "LID %u QP %u", dapl_address_lid(address),
			 dapl_address_qp_number(address));
		return out;
	}
	if (address->any.sa_family == AF_INET6)
		inet_ntop(AF_INET6, &address->v6.sin6_addr, out.text, sizeof(out.text));
	else
		inet_ntop(AF_INET, &address->v4.sin_addr, out.text, sizeof(out.text));
	length = strlen(out.text);
	if (dapl_address_port(address))
		snprintf(out.text + length, sizeof(out.text) - length, " port %u",
			 dapl_address_port(address));
	return out;
}

/* Qualifiers past the last port fold into the upper ports, as dapl 2.1 peers expect. */
uint16_t dapl_qualifier_port(DAT_CONN_QUAL qualifier)
{
	return (uint16_t)(qualifier <= UINT16_MAX ? qualifier : 33534 + qualifier % 32001);
}
