// SPDX-License-Identifier: BSD-2-Clause
/* From the settings and a peer's offer to a path. No subnet administrator is asked. */
#include <infiniband/verbs.h>
#include <string.h>
#include <sys/param.h>

#include "openib_scm/message.h"

enum {
	FIRST_PSN = 1,	      /* the message has no field for it */
	ACK_TIMER = 20,	      /* 4.3 s, unless DAPL_ACK_TIMER is set */
	OLD_MTU = 2048,	      /* of a peer that names none */
	PKEY_NUMBER = 0x7fff, /* the other bit says that the port is a full member */
};

/* Where nobody listens, a connect asks again after 32, 64 and 128 ms. */
#define FIRST_PAUSE (32 * DAPL_MSEC)
enum {
	RETRIES = 3
};

/* An entry with the very same bits is best. */
static DAT_RETURN find_pkey(struct dapl_cm *cm)
{
	const struct dapl_hca *hca = cm->hca;
	const unsigned int wanted = hca->settings.pkey;
	bool found = !wanted;
	__be16 pkey;

	for (int index = 0; wanted & PKEY_NUMBER && index <= UINT16_MAX &&
			    !ibv_query_pkey(hca->verbs, (uint8_t)hca->port.number, index, &pkey);
	     index++) {
		if ((ntohs(pkey) ^ wanted) & PKEY_NUMBER)
			continue;
		cm->pkey_index = (uint16_t)index;
		found = true;
		if (ntohs(pkey) == wanted)
			break;
	}
	if (found)
		return DAT_SUCCESS;
	dapl_error("port %u of %s is not in partition %#x: correct DAPL_IB_PKEY", hca->port.number,
		   hca->port.device, wanted);
	return DAPL_ERROR(DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_UNREACHABLE);
}

static DAT_RETURN find_gid(struct dapl_cm *cm)
{
	const struct dapl_hca *hca = cm->hca;
	const unsigned int index = hca->settings.gid_index;
	union ibv_gid gid;

	if (!ibv_query_gid(hca->verbs, (uint8_t)hca->port.number, (int)index, &gid))
		memcpy(&cm->gid, &gid, sizeof(cm->gid));
	/* A port that is down may have no GID at all, and still opens. */
	if (!index || !IN6_IS_ADDR_UNSPECIFIED(&cm->gid))
		return DAT_SUCCESS;
	dapl_error("port %u of %s has no GID %u: correct DAPL_IB_GID_INDEX", hca->port.number,
		   hca->port.device, index);
	return DAPL_ERROR(DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_UNREACHABLE);
}

DAT_RETURN scm_cm_init(struct dapl_cm *cm, struct dapl_hca *hca)
{
	DAT_RETURN ret;

	cm->hca = hca;
	cm->max_private_data = SCM_MAX_DATA;
	cm->retries = RETRIES;
	cm->first_pause = FIRST_PAUSE;
	cm->datagrams = true;
	ret = find_pkey(cm);
	return ret ? ret : find_gid(cm);
}

/* The largest that is no more than @bytes, or else the smallest. */
static uint8_t mtu_of(unsigned int bytes)
{
	uint8_t mtu = IBV_MTU_4096;

	while (mtu > IBV_MTU_256 && 128U << mtu > bytes)
		mtu--;
	return mtu;
}

static uint8_t path_mtu(const struct dapl_hca *hca, const struct scm_offer *peer)
{
	const unsigned int setting = hca->settings.mtu;
	const uint8_t own = mtu_of(setting ? MIN(setting, hca->mtu) : hca->mtu);

	if (!peer || (!peer->mtu && setting))
		return own;
	return MIN(own, peer->mtu ? peer->mtu : mtu_of(OLD_MTU));
}

struct scm_offer scm_own_offer(const struct dapl_cm_id *id, uint8_t reads_in,
			       const struct scm_offer *peer)
{
	return (struct scm_offer){ .qp = { .gid = id->cm->gid,
					   .number = id->qp ? id->qp->number : 0,
					   .lid = id->cm->hca->lid,
					   .datagram = id->datagram },
				   .reads_in = reads_in,
				   .mtu = path_mtu(id->cm->hca, peer) };
}

bool scm_connect_qp(struct dapl_cm_id *id, const struct dapl_conn_param *param,
		    const struct scm_offer *peer)
{
	const struct dapl_hca *hca = id->cm->hca;
	const struct dapl_settings *settings = &hca->settings;

	id->path = (struct dapl_path){
		.qp_number = peer->qp.number,
		.receive_psn = FIRST_PSN,
		.send_psn = FIRST_PSN,
		.lid = peer->qp.lid,
		.pkey_index = id->cm->pkey_index,
		.port = (uint8_t)hca->port.number,
		.service_level = (uint8_t)settings->service_level,
		.mtu = path_mtu(hca, peer),
		.ack_timer = ACK_TIMER,
		.ack_retries = (uint8_t)settings->ack_retries,
		.rnr_retries = (uint8_t)settings->rnr_retries,
		.reads_in = param->reads_in,
		.reads_out = MIN(param->reads_out, peer->reads_in),
		.global = hca->link == DAPL_LINK_ROCE || settings->global_routing,
		.gid = peer->qp.gid,
		.gid_index = (uint8_t)settings->gid_index,
		.hop_limit = (uint8_t)settings->hop_limit,
		.traffic_class = settings->traffic_class ?
					 (uint8_t)settings->traffic_class :
					 dapl_type_of_service(settings, param->qos),
	};
	errno = id->datagram ? 0 : hca->ops->qp_connect(id->qp, &id->path);
	if (!errno)
		return true;
	dapl_error(
		"cannot connect a queue pair of %s to that of %s: %m (check the link, and that DAPL_IB_GID_INDEX gives both ends one kind of GID)",
		hca->port.device, dapl_address_format(&id->remote).text);
	return false;
}

enum dapl_cm_event_type scm_unreachable(const struct dapl_cm_id *id, const char *step, int error)
{
	errno = error;
	dapl_error("cannot reach %s from %s: %s failed: %m (check the address and the link)",
		   dapl_address_format(&id->remote).text, id->cm->hca->port.device, step);
	return DAPL_CM_UNREACHABLE;
}
