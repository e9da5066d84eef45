/* SPDX-License-Identifier: BSD-2-Clause */
/* Socket addresses, and the ports that connection qualifiers stand for. */
#ifndef DAPL_BACKEND_ADDRESS_H
#define DAPL_BACKEND_ADDRESS_H

#include <arpa/inet.h>

#include "dapl/backend/base.h"

union dapl_address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

struct dapl_address_text {
	char text[INET6_ADDRSTRLEN + sizeof(" port 65535")];
};

/* False, with @to cleared, unless @from is IPv4 or IPv6. */
bool dapl_address_copy(union dapl_address *to, const struct sockaddr *from);
/* The same for an address that the consumer gave, which may be null. */
DAT_RETURN dapl_address_check(union dapl_address *to, const struct sockaddr *from);
socklen_t dapl_address_size(const union dapl_address *address);
uint16_t dapl_address_port(const union dapl_address *address);
void dapl_address_set_port(union dapl_address *address, uint16_t port);
bool dapl_address_same_host(const union dapl_address *a, const union dapl_address *b);
bool dapl_address_is_wildcard(const union dapl_address *address);
struct dapl_address_text dapl_address_format(const union dapl_address *address);

/*
 * An address of family AF_INET6 may be that of a QP on InfiniBand. It then has the LID in place of
 * the port, and the QP's number in place of the flow label, which an IP address leaves at 0.
 */
bool dapl_address_is_qp(const union dapl_address *address);

static inline uint16_t dapl_address_lid(const union dapl_address *address)
{
	return ntohs(address->v6.sin6_port);
}

static inline uint32_t dapl_address_qp_number(const union dapl_address *address)
{
	return ntohl(address->v6.sin6_flowinfo);
}

/* Higher LIDs, and the highest QP number, are for multicast. QPs 0 and 1 manage the subnet. */
static inline bool dapl_is_lid(uint16_t lid)
{
	return lid && lid < 0xc000;
}

static inline bool dapl_is_qp_number(uint32_t number)
{
	return number > 1 && number < 0xffffff;
}

uint16_t dapl_qualifier_port(DAT_CONN_QUAL qualifier);

/* @peer is what SO_PEERCRED gave. */
bool dapl_is_our_user(const struct ucred *peer);

#endif
