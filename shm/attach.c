// SPDX-License-Identifier: BSD-2-Clause
/* The data path of a connection: joining it to its memory, its peer and its EP, and parting them.
 */
#include <stdlib.h>
#include <sys/stat.h>

#include "shm/shm.h"

void shm_segment_bind(struct shm_conn *conn, enum shm_role role)
{
	struct shm_segment *segment = conn->segment;

	conn->tx.lane = &segment->lanes[role];
	conn->tx.bulk = segment->bulk[role];
	conn->tx.port.wishes = &conn->tx.lane->sender;
	conn->rx.lane = &segment->lanes[!role];
	conn->rx.bulk = segment->bulk[!role];
	conn->rx.port.wishes = &conn->rx.lane->receiver;
}

static void peer_put(struct shm_peer *peer)
{
	if (!peer || --peer->users)
		return;
	shm_file_unmap(SHM_FILE_KEYS, peer->keys);
	shm_file_unmap(SHM_FILE_BELLS, peer->bells);
	dapl_list_del(&peer->link);
	free(peer);
}

static int peer_get(struct shm_hca *hca, const int *files, struct shm_peer **out)
{
	struct shm_peer *peer;
	struct stat status;
	int error;

	if (fstat(files[SHM_FILE_KEYS], &status))
		return errno;
	dapl_list_for_each(node, &hca->peers) {
		peer = container_of(node, struct shm_peer, link);
		if (peer->inode == status.st_ino) {
			peer->users++;
			*out = peer;
			return 0;
		}
	}
	peer = malloc(sizeof(*peer));
	if (!peer)
		return ENOMEM;
	*peer = (struct shm_peer){ .inode = status.st_ino, .users = 1 };
	peer->keys = shm_file_map(SHM_FILE_KEYS, files[SHM_FILE_KEYS]);
	if (peer->keys)
		peer->bells = shm_file_map(SHM_FILE_BELLS, files[SHM_FILE_BELLS]);
	if (!peer->bells) {
		error = errno;
		peer_put(peer);
		return error;
	}
	dapl_list_add(&hca->peers, &peer->link);
	*out = peer;
	return 0;
}

/* No bell is armed with this, so the first ring looks. */
#define NEVER_ANSWERED UINT64_C(0x13579bdf2468ace0)

static struct shm_cord peer_cord(const struct shm_conn *conn, const struct shm_message *hello,
				 enum dapl_direction direction, const struct shm_wishes *wishes)
{
	return (struct shm_cord){ wishes, &conn->peer->bells[hello->bell[direction]],
				  hello->bit[direction], NEVER_ANSWERED, NULL };
}

static struct shm_cord own_cord(const struct shm_port *port)
{
	return (struct shm_cord){ port->wishes, port->cq->bell, port->index % SHM_BELL_BITS,
				  NEVER_ANSWERED, &port->cq->attend };
}

/* Take in what the peer's request or accept says of it. Returns 0 or an errno. */
int shm_meet(struct shm_conn *conn, const struct shm_delivery *delivery)
{
	const struct shm_message *hello = &delivery->message;
	int error;

	for (int i = 0; i < DAPL_DIRECTIONS; i++)
		if (hello->bell[i] >= SHM_BELLS || hello->bit[i] >= SHM_BELL_BITS)
			return EPROTO;
	if (!conn->segment) {
		conn->segment = shm_file_map(SHM_FILE_SEGMENT, delivery->files[SHM_FILE_SEGMENT]);
		if (!conn->segment)
			return errno;
		shm_segment_bind(conn, SHM_PASSIVE);
	}
	error = peer_get(shm_hca_of(conn->conn.hca), delivery->files, &conn->peer);
	if (error)
		return error;
	conn->peer_id = hello->connection;
	conn->peer_domain = hello->domain;
	conn->tx.peer = peer_cord(conn, hello, DAPL_RECEIVES, &conn->tx.lane->receiver);
	conn->rx.peer = peer_cord(conn, hello, DAPL_REQUESTS, &conn->rx.lane->sender);
	shm_probe(conn, hello);
	return 0;
}

static void start_counting(struct shm_conn *conn)
{
	const uint32_t request = dapl_load(&conn->tx.port.wq->tail);
	struct shm_sender *tx = &conn->tx;

	tx->reported = tx->posted = tx->issued = request;
	dapl_store(&tx->done, request);
	dapl_store(&tx->wanted, request);
	conn->rx.next = dapl_load(&conn->rx.port.wq->tail);
	dapl_store(&conn->rx.posted, conn->rx.next);
}

DAT_RETURN shm_attach(struct dapl_conn *base, const struct dapl_attachment *to)
{
	const struct dapl_wq *requests = to->wq[DAPL_REQUESTS];
	struct shm_conn *conn = shm_conn_of(base);
	struct shm_sender *tx = &conn->tx;
	struct shm_receiver *rx = &conn->rx;
	DAT_RETURN ret;

	tx->work_size = sizeof(struct shm_work) + requests->max_segments * sizeof(DAT_LMR_TRIPLET);
	tx->work = malloc((requests->mask + 1) * tx->work_size);
	if (!tx->work)
		return dapl_no_memory("connect");
	tx->port.poll = shm_sender_poll;
	tx->port.wq = to->wq[DAPL_REQUESTS];
	rx->port.poll = shm_receiver_poll;
	rx->port.wq = to->wq[DAPL_RECEIVES];
	ret = shm_port_add(shm_cq_of(to->cq[DAPL_REQUESTS]), &tx->port);
	if (ret)
		goto free_work;
	ret = shm_port_add(shm_cq_of(to->cq[DAPL_RECEIVES]), &rx->port);
	if (ret)
		goto remove_sender;

	tx->own = own_cord(&tx->port);
	rx->own = own_cord(&rx->port);
	/* What the peer sends must land whether or not the consumer polls. */
	dapl_store(&rx->port.wishes->needy, 1);
	conn->domain = shm_pd_of(to->pd)->id;
	start_counting(conn);
	return DAT_SUCCESS;

remove_sender:
	shm_port_remove(&tx->port);
free_work:
	free(tx->work);
	tx->work = NULL;
	return ret;
}

/* Before the message that lets the peer send. */
void shm_start(struct shm_conn *conn)
{
	dapl_ep_start_receives(conn->conn.ep);
	shm_port_go_live(&conn->rx.port);
	shm_port_go_live(&conn->tx.port);
}

void shm_stop(struct dapl_conn *base)
{
	struct shm_conn *conn = shm_conn_of(base);

	dapl_ep_lock(base->ep);
	conn->tx.halted = true;
	dapl_ep_unlock(base->ep);
	atomic_store(&conn->tx.lane->closure, dapl_load(&conn->broken) ? SHM_BROKEN : SHM_CLOSED);
	shm_port_remove(&conn->tx.port);
	shm_port_remove(&conn->rx.port);
	shm_pool_leave(&conn->rx);
}

void shm_unmap_all(struct shm_conn *conn)
{
	shm_file_unmap(SHM_FILE_SEGMENT, conn->segment);
	peer_put(conn->peer);
	free(conn->tx.work);
}
