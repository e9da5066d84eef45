// SPDX-License-Identifier: BSD-2-Clause
/* The process at the other end of a socket: whose it is, and the files that it has sent. */
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "shm/cm.h"

bool shm_peer_authenticate(struct shm_channel *channel)
{
	struct ucred peer = { .uid = (uid_t)-1 };
	socklen_t size = sizeof(peer);

	getsockopt(channel->socket, SOL_SOCKET, SO_PEERCRED, &peer, &size);
	channel->pid = peer.pid;
	if (dapl_is_our_user(&peer))
		return true;
	dapl_warn("refused process %d of user %u: shm connects only processes of one user",
		  peer.pid, peer.uid);
	return false;
}

static void peer_put(struct shm_peer *peer)
{
	if (!peer || --peer->refs)
		return;
	shm_file_unmap(SHM_FILE_KEYS, peer->keys);
	shm_file_unmap(SHM_FILE_DOORBELLS, peer->doorbells);
	dapl_list_del(&peer->link);
	free(peer);
}

static int peer_get(struct shm_cm *cm, const int *files, struct shm_peer **out)
{
	struct shm_peer *peer;
	struct stat status;
	int error;

	if (fstat(files[SHM_FILE_KEYS], &status))
		return errno;
	dapl_list_for_each(node, &cm->peers) {
		peer = container_of(node, struct shm_peer, link);
		if (peer->inode == status.st_ino) {
			peer->refs++;
			*out = peer;
			return 0;
		}
	}
	peer = malloc(sizeof(*peer));
	if (!peer)
		return ENOMEM;
	*peer = (struct shm_peer){ .inode = status.st_ino, .refs = 1 };
	peer->keys = shm_file_map(SHM_FILE_KEYS, files[SHM_FILE_KEYS]);
	if (peer->keys)
		peer->doorbells = shm_file_map(SHM_FILE_DOORBELLS, files[SHM_FILE_DOORBELLS]);
	if (!peer->doorbells) {
		error = errno;
		peer_put(peer);
		return error;
	}
	dapl_list_add(&cm->peers, &peer->link);
	*out = peer;
	return 0;
}

static int map_files(struct shm_id *id, const int *files)
{
	if (id->channel.role == SHM_PASSIVE) {
		id->channel.rings = shm_file_map(SHM_FILE_RINGS, files[SHM_FILE_RINGS]);
		if (!id->channel.rings)
			return errno;
	}
	return peer_get(shm_cm_of(id->id.cm), files, &id->peer);
}

int shm_channel_open(struct shm_id *id, const struct shm_delivery *delivery)
{
	const struct shm_qp_address *address = &delivery->message.qp;
	int error;

	for (int i = 0; i < DAPL_DIRECTIONS; i++)
		if (address->doorbell[i] >= SHM_DOORBELLS || address->bit[i] >= SHM_DOORBELL_BITS)
			return EPROTO;
	error = map_files(id, delivery->files);
	if (!id->peer)
		return error == EPERM || error == EACCES ? EPROTO : error;
	id->channel.keys = id->peer->keys;
	id->channel.doorbells = id->peer->doorbells;
	id->channel.peer = *address;
	return 0;
}

void shm_channel_close(struct shm_id *id)
{
	shm_file_unmap(SHM_FILE_RINGS, id->channel.rings);
	peer_put(id->peer);
	close(id->channel.socket);
}
