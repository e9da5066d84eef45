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

uint16_t dapl_qualifier_port(DAT_CONN_QUAL qualifier);

/* @peer is what SO_PEERCRED gave. */
bool dapl_is_our_user(const struct ucred *peer);

#endif
