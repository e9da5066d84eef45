// SPDX-License-Identifier: BSD-2-Clause
/* Direct access: one copy between two processes, a piece at a time, with no help from the other. */
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "shm/qp.h"

/*
 * The kernel copies each local vector by itself. On x86 those copies land in order, so one call can
 * write a body and then its tail. Elsewhere the tail needs a barrier, and so a call of its own.
 */
#if defined(__x86_64__) || defined(__i386__)
#define COPIES_LAND_IN_ORDER true
#else
#define COPIES_LAND_IN_ORDER false
#endif

/* A system call takes about as long as copying this many bytes. */
enum {
	CALL_COST = 16 * 1024
};

/* What one system call copies. It lies within one of the peer's segments. */
struct piece {
	struct shm_access access; /* for that whole segment */
	struct iovec remote;
	unsigned long count;
	struct iovec local[DAPL_MAX_SEGMENTS + 2];
};

static void append(struct piece *piece, uint64_t address, size_t size)
{
	piece->local[piece->count++] = (struct iovec){ (void *)(uintptr_t)address, size };
}

/* Append bytes [@from, @to) of the segments. */
static void append_range(struct piece *piece, const DAT_LMR_TRIPLET *iov, uint32_t from,
			 uint32_t to)
{
	for (uint64_t start = 0; from < to; start += iov++->segment_length) {
		const uint32_t end = (uint32_t)MIN(start + iov->segment_length, to);

		if (end > from) {
			append(piece, iov->virtual_address + (from - start), end - from);
			from = end;
		}
	}
}

static uint32_t body_length(const struct shm_transfer *transfer)
{
	return transfer->length - MIN(transfer->length, (uint32_t)SHM_TAIL);
}

/* These two lay out bytes [@from, @to), and return where the piece ends. */

static uint32_t lay_out_write(struct piece *piece, const struct shm_transfer *transfer,
			      uint32_t from, uint32_t to)
{
	const uint32_t length = transfer->length;
	const uint32_t body = body_length(transfer);
	const uint32_t overhang =
		(uint32_t)((transfer->remote->virtual_address + length) % SHM_TAIL);
	const uint32_t last_word = length - MIN(length, overhang);

	append_range(piece, transfer->local, from, MIN(to, body));
	if (to < length || (!COPIES_LAND_IN_ORDER && from < body))
		return MIN(to, body);
	if (!COPIES_LAND_IN_ORDER)
		atomic_thread_fence(memory_order_seq_cst);
	append_range(piece, transfer->local, body, last_word);
	append_range(piece, transfer->local, last_word, length);
	return length;
}

static uint32_t lay_out_read(struct piece *piece, const struct shm_transfer *transfer,
			     struct shm_progress *progress, uint32_t to)
{
	const uint32_t body = body_length(transfer);
	const uint32_t tail_from = MAX(progress->position, body);

	append_range(piece, transfer->local, progress->position, MIN(to, body));
	if (to > body)
		append(piece, (uintptr_t)&progress->tail[tail_from - body], to - tail_from);
	return to;
}

static void next_piece(const struct shm_qp *qp, const struct shm_transfer *transfer,
		       struct shm_progress *progress, struct piece *piece)
{
	const uint32_t from = progress->position;
	uint32_t offset = from;
	const DAT_LMR_TRIPLET *segment = shm_segment_at(transfer->remote, &offset);
	uint32_t to = from + MIN(segment->segment_length - offset, (uint32_t)SHM_PIECE);

	if (transfer->end)
		to = MIN(to, transfer->end);
	piece->count = 0;
	to = transfer->write ? lay_out_write(piece, transfer, from, to) :
			       lay_out_read(piece, transfer, progress, to);
	piece->remote =
		(struct iovec){ (void *)(uintptr_t)(segment->virtual_address + offset), to - from };
	piece->access = (struct shm_access){ .key = segment->lmr_context,
					     .rights = transfer->rights,
					     .domain = qp->channel.peer.domain,
					     .qp_number = qp->channel.peer.qp_number,
					     .address = segment->virtual_address,
					     .length = segment->segment_length };
}

static bool peer_is_open(const struct shm_qp *qp)
{
	return atomic_load(&qp->rx.ring->state) == SHM_OPEN;
}

static void end_copy(const struct shm_qp *qp, struct shm_copy *copy, uint32_t key)
{
	atomic_fetch_sub(&qp->channel.doorbells->copies[key % SHM_KEYS], 1);
	atomic_store(&copy->key, 0);
	if (unlikely(atomic_load(&copy->awaited)))
		dapl_futex_wake(&copy->key, 1);
}

/* Pairs with wait_for_copies(): the peer sees that we copy, or we see its revocation or its close.
 */
static bool begin_copy(const struct shm_qp *qp, struct shm_copy *copy, const struct piece *piece)
{
	const struct shm_key *table = qp->channel.keys->table;
	const uint32_t key = piece->access.key;

	if (!peer_is_open(qp) || !shm_key_allows(table, &piece->access))
		return false;
	copy->remote = piece->remote;
	dapl_store_release(&copy->key, key);
	atomic_fetch_add(&qp->channel.doorbells->copies[key % SHM_KEYS], 1);
	if (peer_is_open(qp) && shm_key_in_force(table, key))
		return true;
	end_copy(qp, copy, key);
	return false;
}

/*
 * The call names the peer's event thread, and not its process: an exec() ends that thread before it
 * replaces the memory, so no copy can reach the new program. Returns 0 or an errno, which is
 * ECANCELED if the peer has stopped waiting for the copy.
 */
static int call_kernel(const struct shm_qp *qp, const struct shm_copy *copy,
		       const struct piece *piece, bool write)
{
	const pid_t thread = (pid_t)qp->channel.peer.thread;
	const volatile struct iovec *shared = &copy->remote;
	const ssize_t moved =
		write ? process_vm_writev(thread, piece->local, piece->count, &copy->remote, 1, 0) :
			process_vm_readv(thread, piece->local, piece->count, &copy->remote, 1, 0);
	const bool whole = moved == (ssize_t)piece->remote.iov_len;

	/* A write lands once. A read may hold what the peer has stored since, and is done again. */
	if (write && whole)
		return 0;
	if (shared->iov_base != piece->remote.iov_base || shared->iov_len != piece->remote.iov_len)
		return ECANCELED;
	if (whole)
		return 0;
	return moved < 0 ? errno : EFAULT;
}

enum shm_copy_result shm_copy_piece(struct shm_qp *qp, const struct shm_transfer *transfer,
				    struct shm_progress *progress, uint32_t *cost)
{
	struct shm_copy *copy = &qp->channel.rings->copy[qp->channel.role][transfer->queue];
	atomic_bool *possible = transfer->write ? &qp->writes_directly : &qp->reads_directly;
	struct piece piece;
	int error;

	next_piece(qp, transfer, progress, &piece);
	if (!dapl_load(possible) || !begin_copy(qp, copy, &piece))
		return peer_is_open(qp) ? SHM_COPY_REFUSED : SHM_COPY_CLOSED;
	error = call_kernel(qp, copy, &piece, transfer->write);
	end_copy(qp, copy, piece.access.key);
	*cost += MAX((uint32_t)piece.remote.iov_len, (uint32_t)CALL_COST);

	if (error == ECANCELED)
		return SHM_COPY_OK;
	if (error == EFAULT)
		return SHM_COPY_FAULT;
	/* The kernel can withdraw access at any time, as when a process changes its credentials. */
	if (error) {
		dapl_store(possible, false);
		return SHM_COPY_REFUSED;
	}
	progress->position += (uint32_t)piece.remote.iov_len;
	return SHM_COPY_OK;
}

void shm_land_tail(const struct shm_transfer *transfer, const struct shm_progress *progress)
{
	const uint32_t body = body_length(transfer);

	shm_scatter(transfer->local, body, progress->tail, transfer->length - body);
}

/* Is the thread that the peer names one of its own? Seen from another pid namespace, it is not. */
static bool thread_is_peers(const struct shm_channel *channel)
{
	return !syscall(SYS_tgkill, channel->pid, (pid_t)channel->peer.thread, 0);
}

void shm_probe(struct shm_qp *qp)
{
	const struct shm_qp_address *peer = &qp->channel.peer;
	const pid_t thread = (pid_t)peer->thread;
	uint64_t value = 0;
	const struct iovec local = { &value, sizeof(value) };
	const struct iovec remote = { (void *)(uintptr_t)peer->probe_address, sizeof(value) };
	const bool reads = qp->qp.hca->settings.shm_direct && peer->probe_address &&
			   thread_is_peers(&qp->channel) &&
			   process_vm_readv(thread, &local, 1, &remote, 1, 0) == sizeof(value) &&
			   value == peer->probe_value;
	const bool writes =
		reads && process_vm_writev(thread, &local, 1, &remote, 1, 0) == sizeof(value);

	dapl_store(&qp->reads_directly, reads);
	dapl_store(&qp->writes_directly, writes);
	dapl_store(&qp->rx.ring->can_pull, reads);
	dapl_log(DAPL_LOG_CM, "RDMA to process %d goes %s", qp->channel.pid,
		 writes ? "directly" : "through the ring");
}
