// SPDX-License-Identifier: BSD-2-Clause
/* The handshake message as bytes. The layout is that of dapl 2.1. */
#include <string.h>

#include "openib_scm/message.h"

enum {
	OLDEST_VERSION = 6,
	VERSION_WITH_READS = 7,
	VERSION_WITH_MTU = 9,
	WIRE_RC = 2,
	WIRE_UD = 4,
};

/* Numbers are big-endian, except for address families. */
struct wire_qp {
	sa_family_t family;
	uint16_t lid;
	uint32_t number;
	struct in6_addr gid;
	uint8_t unused[3];
	uint8_t type;
};

struct wire_header {
	uint16_t version;
	uint16_t op;
	uint16_t from_port;
	uint16_t to_port;
	uint32_t from_qp;
	uint32_t to_qp;
	uint16_t data_size;
	uint8_t unused1[2];
	uint32_t from_id;
	uint32_t to_id;
	uint8_t reads_in;
	uint8_t unused2[2];
	uint8_t resends;
	uint8_t mtu;
	uint8_t unused3[3];
	struct wire_qp qp;
	union dapl_address address;
	uint8_t unused4[56];
};

static_assert(sizeof(struct wire_qp) == sizeof(union dapl_address),
	      "a QP's address overlays a socket's");
static_assert(offsetof(struct wire_header, qp) == 36 &&
		      offsetof(struct wire_header, address) == 64 &&
		      sizeof(struct wire_header) == SCM_HEADER_SIZE,
	      "the header has no padding of the compiler's");

static struct wire_qp qp_to_wire(const struct scm_qp_address *qp, sa_family_t family)
{
	return (struct wire_qp){ .family = family,
				 .lid = htons(qp->lid),
				 .number = htonl(qp->number),
				 .gid = qp->gid,
				 .type = qp->datagram ? WIRE_UD : WIRE_RC };
}

union dapl_address scm_qp_address_pack(const struct scm_qp_address *qp, sa_family_t family)
{
	const struct wire_qp wire = qp_to_wire(qp, family);
	union dapl_address address;

	memcpy(&address, &wire, sizeof(address));
	return address;
}

size_t scm_message_encode(const struct scm_message *message, size_t header_size,
			  uint8_t bytes[SCM_MAX_MESSAGE])
{
	const struct wire_header header = {
		.version = htons(message->version),
		.op = htons((uint16_t)message->op),
		.from_port = htons(message->from.port),
		.to_port = htons(message->to.port),
		.from_qp = htonl(message->from.qp_number),
		.to_qp = htonl(message->to.qp_number),
		.data_size = htons((uint16_t)message->data.size),
		.from_id = htonl(message->from.id),
		.to_id = htonl(message->to.id),
		.reads_in = message->offer.reads_in,
		.resends = message->resends,
		.mtu = message->offer.mtu,
		.qp = qp_to_wire(&message->offer.qp, AF_UNSPEC),
		.address = message->address,
	};

	memset(bytes, 0, header_size);
	memcpy(bytes, &header, sizeof(header));
	if (message->data.size)
		memcpy(bytes + header_size, message->data.data, message->data.size);
	return header_size + message->data.size;
}

bool scm_header_decode(const uint8_t *bytes, struct scm_message *message)
{
	struct wire_header header;
	uint16_t version, op;

	memcpy(&header, bytes, sizeof(header));
	version = ntohs(header.version);
	op = ntohs(header.op);
	if (version < OLDEST_VERSION || version > SCM_VERSION || op == SCM_NO_OP || op >= SCM_OPS ||
	    ntohs(header.data_size) > SCM_MAX_DATA)
		return false;
	*message = (struct scm_message){
		.version = version,
		.op = (enum scm_op)op,
		.from = { ntohl(header.from_qp), ntohl(header.from_id), ntohs(header.from_port) },
		.to = { ntohl(header.to_qp), ntohl(header.to_id), ntohs(header.to_port) },
		.resends = header.resends,
		.offer = { .qp = { .gid = header.qp.gid,
				   .number = ntohl(header.qp.number),
				   .lid = ntohs(header.qp.lid),
				   .datagram = header.qp.type == WIRE_UD },
			   .reads_in = version >= VERSION_WITH_READS ? header.reads_in : UINT8_MAX,
			   .mtu = version >= VERSION_WITH_MTU ? header.mtu : 0 },
		.address = header.address,
		.data = { NULL, ntohs(header.data_size) },
	};
	return true;
}

bool scm_offer_is_valid(const struct scm_offer *offer)
{
	return dapl_is_qp_number(offer->qp.number);
}
