/* SPDX-License-Identifier: BSD-2-Clause */
/* The handshake message of scm and ucm, and what both do with the offer of a QP that it carries. */
#ifndef OPENIB_SCM_MESSAGE_H
#define OPENIB_SCM_MESSAGE_H

#include "dapl/backend/report.h"

enum {
	SCM_VERSION = 9,
	SCM_HEADER_SIZE = 148,
	SCM_LONG_HEADER_SIZE = 150, /* on TCP, before version 8 */
	SCM_MAX_DATA = 68,
	SCM_MAX_MESSAGE = SCM_LONG_HEADER_SIZE + SCM_MAX_DATA,
};

enum scm_op {
	SCM_NO_OP,
	SCM_REQ,
	SCM_REP,
	SCM_CONSUMER_REJECT,
	SCM_PROVIDER_REJECT,
	SCM_RTU,
	SCM_DREQ,
	SCM_DREP,
	SCM_OPS
};

/* Where a QP is. */
struct scm_qp_address {
	struct in6_addr gid;
	uint32_t number;
	uint16_t lid;
	bool datagram;
};

/* What one end says of the QP that is to carry the data. */
struct scm_offer {
	struct scm_qp_address qp;
	uint8_t reads_in;
	uint8_t mtu; /* an enum ibv_mtu, or 0 from a peer too old to say */
};

/* One end of a handshake by datagrams. On TCP it is all zero. */
struct scm_end {
	uint32_t qp_number; /* of the QP that carries the handshake */
	uint32_t id;
	uint16_t port;
};

struct scm_message {
	uint16_t version;
	enum scm_op op;
	struct scm_end from;
	struct scm_end to;
	uint8_t resends;
	struct scm_offer offer;
	union dapl_address address; /* on TCP the sender's IP address, and otherwise a QP's */
	struct dapl_private_data data;
};

/* message.c */

/* Returns the size. @header_size is SCM_HEADER_SIZE, or for an old peer SCM_LONG_HEADER_SIZE. */
size_t scm_message_encode(const struct scm_message *message, size_t header_size,
			  uint8_t bytes[SCM_MAX_MESSAGE]);
/*
 * Read the first SCM_HEADER_SIZE bytes. False if they are no header of a version that we know.
 * The private data gets the size that the header claims, which is at most SCM_MAX_DATA.
 */
bool scm_header_decode(const uint8_t *bytes, struct scm_message *message);
/* Does a REQ or a REP name a QP that could exist? */
bool scm_offer_is_valid(const struct scm_offer *offer);
/* The form in which a QP's address goes into a message, and with AF_INET6 to the consumer. */
union dapl_address scm_qp_address_pack(const struct scm_qp_address *qp, sa_family_t family);

/* path.c */

/* Fill in all of @cm but its ops and its address, as the settings say. */
DAT_RETURN scm_cm_init(struct dapl_cm *cm, struct dapl_hca *hca);
/* Our offer of the id's QP, or of none if it has none. @peer is NULL for a request. */
struct scm_offer scm_own_offer(const struct dapl_cm_id *id, uint8_t reads_in,
			       const struct scm_offer *peer);
/*
 * Connect the id's QP to the peer's, or for datagrams note the path. @param gives the read depths
 * and the QoS. False, with a message, if it cannot be done.
 */
bool scm_connect_qp(struct dapl_cm_id *id, const struct dapl_conn_param *param,
		    const struct scm_offer *peer);
/* Say that @step has failed with @error. */
enum dapl_cm_event_type scm_unreachable(const struct dapl_cm_id *id, const char *step, int error);

#endif
