// SPDX-License-Identifier: BSD-2-Clause
/* Ids: their life, and what the two sides of a connection do alike. */
#include <stdlib.h>
#include <string.h>

#include "openib_cma/cma.h"

struct cma_id *cma_id_new(struct cma_cm *cm)
{
	struct cma_id *id = calloc(1, sizeof(*id));

	if (!id)
		return NULL;
	id->id.cm = &cm->cm;
	dapl_list_add(&cm->ids, &id->link);
	return id;
}

void cma_id_destroy(struct dapl_cm_id *base)
{
	struct cma_id *id = to_id(base);

	cma_tcp_stop_probe(id);
	if (id->passive && id->state == CMA_IDLE)
		rdma_reject(id->rdma, CMA_REFUSAL, CMA_REJECT_HEADER_SIZE);
	if (id->rdma)
		rdma_destroy_id(id->rdma);
	dapl_list_del(&id->link);
	free(id);
}

bool cma_parse_address(const struct dapl_cm *cm, const struct sockaddr *address,
		       DAT_CONN_QUAL qualifier, union dapl_address *remote)
{
	if (address->sa_family != cm->address.any.sa_family)
		return false;
	dapl_address_copy(remote, address);
	dapl_address_set_port(remote, dapl_qualifier_port(qualifier));
	if (address->sa_family == AF_INET6 && IN6_IS_ADDR_LINKLOCAL(&remote->v6.sin6_addr))
		remote->v6.sin6_scope_id = cm->address.v6.sin6_scope_id;
	return true;
}

DAT_RETURN cma_id_create(struct dapl_cm *cm, const union dapl_address *remote,
			 DAT_CONN_QUAL qualifier, struct dapl_cm_id **out)
{
	struct cma_id *id = cma_id_new(to_cm(cm));
	DAT_RETURN ret;

	if (!id)
		return dapl_no_memory("connect");
	id->id.remote = *remote;
	id->id.remote_qualifier = qualifier;
	if (rdma_create_id(to_cm(cm)->channel, &id->rdma, id, RDMA_PS_TCP)) {
		ret = dapl_exhausted(DAT_RESOURCE_TEP, "create a connection id");
		cma_id_destroy(&id->id);
		return ret;
	}
	*out = &id->id;
	return DAT_SUCCESS;
}

void cma_set_param(struct cma_id *id, const struct dapl_conn_param *param)
{
	const struct dapl_settings *settings = &cma_hca(id)->settings;

	id->param.private_data = param->data.size ? param->data.data : NULL;
	id->param.private_data_len = (uint8_t)param->data.size;
	id->param.flow_control = 1;
	id->param.retry_count = (uint8_t)settings->ack_retries;
	id->param.rnr_retry_count = (uint8_t)settings->rnr_retries;
	id->param.srq = param->srq;
	id->param.qp_num = id->id.qp->number;
	/* The side that accepts grants what the request asked for, as dapl 2.1 does. */
	if (id->passive && !(cma_hca(id)->cm_quirks & DAPL_CM_QUIRK_NO_READ_DEPTHS))
		return;
	id->param.responder_resources = param->reads_in;
	id->param.initiator_depth = param->reads_out;
}

/* A step of a handshake that the peer has given up fails with EINVAL. */
static int query_step(const struct cma_id *id, enum ibv_qp_state state, struct ibv_qp_attr *attr)
{
	int mask;

	*attr = (struct ibv_qp_attr){ .qp_state = state };
	if (!rdma_init_qp_attr(id->rdma, attr, &mask))
		return 0;
	return errno == EINVAL ? ECONNRESET : errno;
}

static struct dapl_path path_of(const struct cma_id *id, const struct ibv_qp_attr *init,
				const struct ibv_qp_attr *rtr, const struct ibv_qp_attr *rts)
{
	const struct ibv_ah_attr *av = &rtr->ah_attr;
	struct dapl_path path = {
		.qp_number = rtr->dest_qp_num,
		.receive_psn = rtr->rq_psn,
		.send_psn = rts->sq_psn,
		.lid = av->dlid,
		.pkey_index = init->pkey_index,
		.port = init->port_num,
		.service_level = av->sl,
		.source_path_bits = av->src_path_bits,
		.static_rate = av->static_rate,
		.mtu = (uint8_t)rtr->path_mtu,
		.ack_timer = rts->timeout,
		.ack_retries = rts->retry_cnt,
		.rnr_retries = rts->rnr_retry,
		.reads_in = id->param.responder_resources,
		.reads_out = id->param.initiator_depth,
		.global = av->is_global,
		.flow_label = av->grh.flow_label,
		.gid_index = av->grh.sgid_index,
		.hop_limit = av->grh.hop_limit,
		.traffic_class = av->grh.traffic_class,
	};

	memcpy(&path.gid, &av->grh.dgid, sizeof(path.gid));
	return path;
}

/* The QP is not librdmacm's, so we move it ourselves. On iWARP the kernel does. */
int cma_connect_qp(struct cma_id *id)
{
	struct ibv_qp_attr init, rtr, rts;
	struct dapl_path path;
	int error;

	if (cma_is_iwarp(id))
		return 0;
	error = query_step(id, IBV_QPS_INIT, &init);
	if (!error)
		error = query_step(id, IBV_QPS_RTR, &rtr);
	if (!error)
		error = query_step(id, IBV_QPS_RTS, &rts);
	if (error)
		return error;
	path = path_of(id, &init, &rtr, &rts);
	return cma_hca(id)->ops->qp_connect(id->id.qp, &path);
}

/* On iWARP, destroying a handshake that is in flight blocks until it ends. */
enum dapl_cm_event_type cma_outcome(struct cma_id *id, enum dapl_cm_event_type type)
{
	if (type == DAPL_CM_ESTABLISHED)
		id->state = CMA_CONNECTED;
	else if (type > DAPL_CM_ESTABLISHED && type != DAPL_CM_DISCONNECT_REQUEST)
		id->state = CMA_CLOSED;
	id->id.parked =
		id->worker.running || (cma_is_iwarp(id) && !to_cm(id->id.cm)->channel_failed &&
				       (id->state == CMA_CONNECTING || id->state == CMA_ACCEPTING));
	return type;
}

void cma_report(struct cma_id *id, enum dapl_cm_event_type type)
{
	const struct dapl_cm_event event = { .type = cma_outcome(id, type) };

	dapl_report_cm_event(&id->id, &event);
}

/*
 * On InfiniBand this leaves the QP working until the peer answers, and the peer answers when its
 * own requests are done. So both ends can disconnect at once, and lose nothing.
 */
enum dapl_cm_event_type cma_disconnect(struct dapl_cm_id *base)
{
	struct cma_id *id = to_id(base);

	id->state = CMA_CLOSED;
	return rdma_disconnect(id->rdma) ? DAPL_CM_DISCONNECTED : DAPL_CM_NOTHING;
}

enum dapl_cm_event_type cma_notify(struct dapl_cm_id *base)
{
	rdma_notify(to_id(base)->rdma, IBV_EVENT_COMM_EST);
	return DAPL_CM_NOTHING;
}

/*
 * The id is destroyed only once the QP is quiet, and a peer should not send to it until then. That
 * destroy refuses an unanswered request with no header, and so not as the consumer would.
 */
void cma_release(struct dapl_cm_id *base)
{
	struct cma_id *id = to_id(base);

	id->released = true;
	if (id->state == CMA_CONNECTED && !cma_is_iwarp(id))
		cma_disconnect(base);
}
