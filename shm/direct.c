// SPDX-License-Identifier: BSD-2-Clause
/* Cross-memory access: one copy between two processes, with no help from the other. */
#include <sys/param.h>
#include <sys/uio.h>

#include "shm/copy.h"
#include "shm/shm.h"

/*
 * The kernel copies each local vector by itself. On x86 those copies land in order, so one call can
 * write a body and then its tail. Elsewhere the tail needs a barrier, and so a call of its own.
 */
#if defined(__x86_64__) || defined(__i386__)
#define COPIES_LAND_IN_ORDER true
#else
#define COPIES_LAND_IN_ORDER false
#endif

/* The kernel moves a little under 2 GiB in one call. */
enum {
	MAX_CALL = 1 << 30
};

struct vectors {
	unsigned long count;
	struct iovec iov[DAPL_MAX_SEGMENTS + 2];
};

static void append(struct vectors *vectors, uint64_t address, size_t size)
{
	vectors->iov[vectors->count++] = (struct iovec){ (void *)(uintptr_t)address, size };
}

/* Append bytes [@from, @to) of the segments. */
static void append_range(struct vectors *vectors, const DAT_LMR_TRIPLET *iov, uint32_t from,
			 uint32_t to)
{
	for (uint64_t start = 0; from < to; start += iov++->segment_length) {
		const uint32_t end = (uint32_t)MIN(start + iov->segment_length, to);

		if (end > from) {
			append(vectors, iov->virtual_address + (from - start), end - from);
			from = end;
		}
	}
}

/* A copy between our segments and the peer's. */
struct transfer {
	pid_t pid;
	bool outward;
	const DAT_LMR_TRIPLET *local;
	const DAT_LMR_TRIPLET *remote;
};

static int call(const struct transfer *transfer, const struct vectors *local, uint32_t from,
		uint32_t to)
{
	struct vectors remote;
	ssize_t moved;

	remote.count = 0;
	append_range(&remote, transfer->remote, from, to);
	if (transfer->outward)
		moved = process_vm_writev(transfer->pid, local->iov, local->count, remote.iov,
					  remote.count, 0);
	else
		moved = process_vm_readv(transfer->pid, local->iov, local->count, remote.iov,
					 remote.count, 0);
	if (moved == (ssize_t)(to - from))
		return 0;
	return moved < 0 ? errno : EFAULT;
}

/* Copy bytes [0, @end), but if that takes several calls leave out the last: @local is set for it.
 */
static int copy_body(const struct transfer *transfer, uint32_t end, struct vectors *local,
		     uint32_t *from)
{
	for (*from = 0;; *from += MAX_CALL) {
		int error;

		local->count = 0;
		append_range(local, transfer->local, *from,
			     *from + MIN(end - *from, (uint32_t)MAX_CALL));
		if (end - *from <= MAX_CALL)
			return 0;
		error = call(transfer, local, *from, *from + MAX_CALL);
		if (error)
			return error;
	}
}

static int write_in_order(const struct transfer *transfer, uint32_t length)
{
	const uint32_t body = length - MIN(length, (uint32_t)SHM_TAIL);
	const uint32_t overhang =
		(uint32_t)((transfer->remote->virtual_address + length) % SHM_TAIL);
	const uint32_t last_word = length - MIN(length, overhang);
	struct vectors local;
	uint32_t from;
	int error = copy_body(transfer, body, &local, &from);

	if (!error && !COPIES_LAND_IN_ORDER && body) {
		error = call(transfer, &local, from, body);
		atomic_thread_fence(memory_order_release);
		local.count = 0;
		from = body;
	}
	if (error)
		return error;
	append_range(&local, transfer->local, body, last_word);
	append_range(&local, transfer->local, last_word, length);
	return call(transfer, &local, from, length);
}

static bool peer_is_open(const struct shm_conn *conn)
{
	return atomic_load(&conn->rx.lane->closure) == SHM_OPEN;
}

/* The tail is placed only if the peer's memory was still ours to read when the copy ended. */
static int read_in_order(const struct shm_conn *conn, const struct transfer *transfer,
			 uint32_t length)
{
	const uint32_t body = length - MIN(length, (uint32_t)SHM_TAIL);
	uint8_t tail[SHM_TAIL];
	struct vectors local;
	uint32_t from;
	int error = copy_body(transfer, body, &local, &from);

	append(&local, (uintptr_t)tail, length - body);
	if (!error)
		error = call(transfer, &local, from, length);
	if (!peer_is_open(conn))
		return EPIPE;
	if (!error)
		shm_scatter(transfer->local, body, tail, length - body);
	return error;
}

/*
 * Access can be withdrawn at any time, as when a process changes its credentials. Even ESRCH need
 * not mean death: it is all that the kernel says once the peer's main thread has exited.
 */
static int judge(int error, atomic_bool *possible)
{
	if (!error || error == EFAULT || error == EPIPE)
		return error;
	dapl_store(possible, false);
	return EAGAIN;
}

/* Pairs with key_revoke() and shm_stop(): the peer sees that we are busy, or we see its change. */
static bool enter(const struct shm_conn *conn, const struct shm_access *access)
{
	const struct shm_key *table = conn->peer->keys->table;
	const uint32_t region = shm_key_check(table, access);

	atomic_store(&conn->tx.lane->busy, region);
	return region && atomic_load(&table[access->key % SHM_KEYS].key) == access->key &&
	       peer_is_open(conn);
}

static void leave(const struct shm_conn *conn)
{
	atomic_store(&conn->tx.lane->busy, 0);
	if (atomic_load(&conn->peer->keys->revoking) || !peer_is_open(conn))
		shm_say(conn, SHM_WAKE);
}

/* What the peer's keys do not allow goes through the ring, so that the peer learns of it too. */
int shm_access_directly(struct shm_conn *conn, const struct dapl_request *request)
{
	const bool outward = request->op == DAPL_OP_WRITE;
	const DAT_LMR_TRIPLET remote = { .virtual_address = request->remote_address,
					 .segment_length = request->length };
	const struct transfer transfer = { conn->pid, outward, request->iov, &remote };
	const struct shm_access access = {
		.key = request->remote_key,
		.rights = outward ? DAT_MEM_PRIV_REMOTE_WRITE_FLAG : DAT_MEM_PRIV_REMOTE_READ_FLAG,
		.domain = conn->peer_domain,
		.connection = conn->peer_id,
		.address = request->remote_address,
		.length = request->length,
	};
	int error;

	if (!enter(conn, &access))
		error = EAGAIN;
	else if (outward)
		error = judge(write_in_order(&transfer, request->length), &conn->writes_directly);
	else
		error = judge(read_in_order(conn, &transfer, request->length),
			      &conn->reads_directly);
	leave(conn);
	/* The peer has closed. In the ring the request waits for the flush. */
	return error == EPIPE ? EAGAIN : error;
}

int shm_pull(struct shm_conn *conn, const DAT_LMR_TRIPLET *to, const DAT_LMR_TRIPLET *from,
	     uint32_t length)
{
	const struct transfer transfer = { conn->pid, false, to, from };

	if (!peer_is_open(conn))
		return EPIPE;
	if (!dapl_load(&conn->reads_directly))
		return EAGAIN;
	return judge(read_in_order(conn, &transfer, length), &conn->reads_directly);
}

/* Reading the word shows too that the pid is the peer's, and not a stranger's of the same number.
 */
void shm_probe(struct shm_conn *conn, const struct shm_message *hello)
{
	uint64_t value = 0;
	const struct iovec local = { &value, sizeof(value) };
	const struct iovec remote = { (void *)(uintptr_t)hello->probe_address, sizeof(value) };
	const bool reads = conn->conn.hca->settings.shm_direct && hello->probe_address &&
			   conn->pid &&
			   process_vm_readv(conn->pid, &local, 1, &remote, 1, 0) == sizeof(value) &&
			   value == hello->probe_value;
	const bool writes =
		reads && process_vm_writev(conn->pid, &local, 1, &remote, 1, 0) == sizeof(value);

	dapl_store(&conn->reads_directly, reads);
	dapl_store(&conn->writes_directly, writes);
	dapl_store(&conn->rx.lane->pulls, reads);
	dapl_log(DAPL_LOG_CM, "RDMA to process %d goes %s", conn->pid,
		 writes ? "directly" : "through the ring");
}
