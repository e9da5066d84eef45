/* SPDX-License-Identifier: BSD-2-Clause */
/* The same-host transport: what its files share. */
#ifndef SHM_SHM_H
#define SHM_SHM_H

#include <sys/types.h>
#include <sys/un.h>

#include "dapl/wq.h"
#include "shm/wire.h"

/* All of this is guarded by the control lock, unless it says otherwise. */

#define SHM_BELLS_SIZE (SHM_BELLS * sizeof(struct shm_bell))

struct shm_hca {
	struct dapl_hca hca;
	struct dapl_list link;
	int files[SHM_FILE_SEGMENT];
	int spare_fd;	/* given up to refuse a connection when there is no other */
	uint64_t probe; /* what peers read and write to see if they can */
	uint32_t last_id;

	/* We go by a table of our own, which the data path reads with no lock. */
	struct shm_key *keys;
	struct shm_keys *published_keys;
	uint32_t keys_used;
	uint32_t free_key; /* the last one freed, whose region names the one before; or 0 */

	struct shm_bell *bells;
	uint64_t bells_used[SHM_BELLS / 64];

	struct dapl_list conns;
	struct dapl_list accepting;
	struct dapl_list listeners;
	struct dapl_list peers;

	struct dapl_timer close_patience;
	bool impatient; /* a close has waited long enough for peers to leave our memory */
};

struct shm_pd {
	struct dapl_pd pd;
	uint32_t id;
};

/* Another adapter's tables, mapped once for all connections to it. */
struct shm_peer {
	struct dapl_list link;
	ino_t inode;
	unsigned int users;
	const struct shm_keys *keys;
	struct shm_bell *bells;
};

/* One end of a lane, as its EVD polls it. Guarded by the EVD's lock. */
struct shm_port {
	/* Returns how much it got done. Only a @thorough poll is sure to leave nothing. */
	unsigned int (*poll)(struct shm_port *port, bool thorough);
	struct dapl_wq *wq;
	struct shm_cq *cq; /* written under the control lock too; NULL once stopped */
	struct shm_wishes *wishes;
	uint32_t index;
	uint32_t last_heard;
	bool live;
	bool hot;
};

enum {
	SHM_HOT_PORTS = 8
};

/* Guarded by the EVD's lock. */
struct shm_cq {
	struct dapl_cq cq;
	struct shm_bell *bell;
	uint32_t hot_count;
	_Atomic uint32_t progress; /* what the consumer's own polls got done */
	struct shm_port *hot[SHM_HOT_PORTS];
	struct shm_port **ports;
	uint32_t capacity;
	uint32_t first_free;
	uint32_t heard; /* counts the ports that were polled for their bit */
	uint32_t next_victim;
	uint64_t armed; /* what we last wrote to the bell */

	/* Guarded by the control lock. */
	struct shm_hca *hca;
	struct dapl_job attend;
	struct dapl_timer look_in;
	uint32_t progress_seen;
};

/* What it takes to tell a port of news. Guarded by the lock under which that news is made. */
struct shm_cord {
	const struct shm_wishes *wishes;
	struct shm_bell *bell;
	uint32_t bit;
	uint64_t answered;    /* the arming that we last woke someone for */
	struct dapl_job *job; /* what wakes the event thread, if the port is our own */
};

/* A request that is not wholly in the ring yet, or may be needed again. */
struct shm_work {
	struct dapl_request request;
	DAT_LMR_TRIPLET iov[];
};

/* What to do when a slot is acknowledged. */
struct shm_sent {
	uint32_t done; /* the requests before this one are complete then */
	uint32_t bulk_end;
	bool pull;
	bool fetch; /* the rest is for these alone */
	uint32_t size;
	uint32_t position; /* in the request */
	uint32_t offset;   /* in the bulk area */
	uint32_t seq;
};

/* Guarded by the EP's lock. Requests go by their numbers in the work queue. */
struct shm_sender {
	struct shm_port port;
	uint32_t reported; /* guarded by the EVD's lock */

	/* These four are read without the lock. */
	_Atomic uint32_t done;
	_Atomic uint32_t wanted; /* the consumer would not notice if those after it were done */
	_Atomic DAT_DTO_COMPLETION_STATUS failure; /* of the first that is not done */
	_Atomic uint64_t ack_seen;

	struct shm_lane *lane;
	uint8_t *bulk;
	struct shm_cord peer;
	struct shm_cord own;
	uint32_t head; /* slots filled */
	uint32_t tail; /* slots acknowledged */
	uint32_t posted;
	uint32_t issued;   /* the backlog is from here to posted */
	uint32_t position; /* how much of that one is in the ring */
	uint32_t bulk_head;
	uint32_t bulk_tail;
	uint32_t pulls; /* slots in the ring that may have to be sent again */
	uint32_t fetches;
	bool needy;
	bool halted;
	bool rewound;
	bool bulk_used; /* beyond its first pages, since the timer last looked */
	bool bulk_dirty;
	char *work;
	size_t work_size;
	struct shm_sent sent[SHM_SLOTS];
};

/* Guarded by the EVD's lock. */
struct shm_receiver {
	struct shm_port port;
	struct shm_lane *lane;
	uint8_t *bulk;
	struct shm_cord peer;
	uint32_t tail;	   /* slots consumed */
	uint32_t position; /* in the request at that slot */
	uint32_t next;	   /* the receive that the next message takes */
	enum shm_refusal refusal;
	bool streaming; /* the last poll found something */

	/* Written under the EP's lock, or the SRQ's if there is one. */
	_Atomic uint32_t posted;
	struct dapl_list starved_link;
	atomic_bool starved;
	struct shm_cord own;
};

enum shm_state {
	SHM_IDLE,
	SHM_CONNECTING,
	SHM_GREETING, /* a socket was accepted, and has said nothing yet */
	SHM_REQUESTED,
	SHM_ACCEPTING,
	SHM_CONNECTED,
	SHM_DISCONNECTING,
	SHM_ENDED,
};

struct shm_conn {
	struct dapl_conn conn;

	/* These do not change while the ports are live. */
	int socket;
	pid_t pid;
	uint32_t id;
	uint32_t domain;
	uint32_t peer_id;
	uint32_t peer_domain;
	const struct shm_key *keys;
	struct shm_peer *peer;

	atomic_bool reads_directly;
	atomic_bool writes_directly;
	atomic_bool violated; /* the peer has broken the protocol */
	atomic_bool broken;   /* that, or we have refused one of its requests */
	atomic_bool trim;     /* the bulk area has pages to give back once it is idle */
	struct shm_receiver rx;
	struct shm_sender tx;

	struct dapl_list link;
	enum shm_state state;
	bool released;
	bool peer_closing;
	struct dapl_list accepting_link;
	unsigned int knocks;
	uint16_t private_size;
	uint8_t private_data[DAPL_MAX_PRIVATE_DATA]; /* held until a listener answers */

	int segment_fd; /* until the request has carried it */
	struct shm_segment *segment;
	struct dapl_watch watch;
	struct dapl_timer timer; /* for the handshake, and then for the bulk area */
	struct dapl_job job;
};

struct shm_listener {
	struct dapl_listener listener;
	struct dapl_list link;
	struct shm_hca *hca;
	struct dapl_watch watch;
};

/* A message as it arrived. */
struct shm_delivery {
	struct shm_message message;
	int files[SHM_FILES];
	int file_count;
};

static inline struct shm_hca *shm_hca_of(struct dapl_hca *hca)
{
	return container_of(hca, struct shm_hca, hca);
}

static inline struct shm_conn *shm_conn_of(struct dapl_conn *conn)
{
	return container_of(conn, struct shm_conn, conn);
}

static inline struct shm_cq *shm_cq_of(struct dapl_cq *cq)
{
	return container_of(cq, struct shm_cq, cq);
}

static inline struct shm_pd *shm_pd_of(struct dapl_pd *pd)
{
	return container_of(pd, struct shm_pd, pd);
}

/* Never 0. */
static inline uint32_t shm_new_id(struct shm_hca *hca)
{
	return ++hca->last_id ? hca->last_id : ++hca->last_id;
}

/* memfd.c. They return NULL with errno set, which is EPROTO for a file that is not as it should be.
 */
void *shm_file_create(enum shm_file kind, int *fd);
void *shm_file_map(enum shm_file kind, int fd);
void shm_file_unmap(enum shm_file kind, const void *memory);

/* keys.c */
DAT_RETURN shm_pd_create(struct dapl_hca *hca, struct dapl_pd **out);
void shm_pd_destroy(struct dapl_pd *pd);
DAT_RETURN shm_mr_create(struct dapl_pd *pd, void *address, size_t length,
			 DAT_MEM_PRIV_FLAGS rights, struct dapl_mr **out);
void shm_mr_destroy(struct dapl_mr *mr);
DAT_RETURN shm_window_create(struct dapl_mr *mr, const DAT_LMR_TRIPLET *range,
			     DAT_MEM_PRIV_FLAGS rights, struct dapl_conn *only,
			     struct dapl_window **out);
void shm_window_revoke(struct dapl_window *base);
void shm_window_destroy(struct dapl_window *base);

/* What a request asks of a key. */
struct shm_access {
	uint32_t key;
	uint32_t rights;
	uint32_t domain;
	uint32_t connection;
	uint64_t address;
	uint32_t length;
};

/* With no lock: the region that @access is to, or 0 if @table does not allow it. */
uint32_t shm_key_check(const struct shm_key *table, const struct shm_access *access);

static DAPL_INLINE bool shm_key_in_force(const struct shm_key *table, uint32_t key)
{
	return dapl_load(&table[key % SHM_KEYS].key) == key;
}

/* An LMR may be freed under posted work, and its memory unmapped. */
static DAPL_INLINE bool shm_still_registered(const struct shm_conn *conn,
					     const DAT_LMR_TRIPLET *iov, uint32_t segments)
{
	for (uint32_t i = 0; i < segments; i++)
		if (unlikely(!shm_key_in_force(conn->keys, iov[i].lmr_context)))
			return false;
	return true;
}

/* srq.c */
DAT_RETURN shm_pool_create(struct dapl_pd *pd, struct dapl_srq *srq, struct dapl_pool **out);
void shm_pool_destroy(struct dapl_pool *pool);
/* With the EVD's lock: make a buffer the next receive, or else wait in line for one. */
bool shm_pool_take(struct shm_receiver *rx);
void shm_pool_leave(struct shm_receiver *rx);

/* cq.c */
DAT_RETURN shm_cq_create(struct dapl_hca *hca, struct dapl_evd *evd, struct dapl_cq **out);
void shm_cq_destroy(struct dapl_cq *base);
DAT_RETURN shm_port_add(struct shm_cq *cq, struct shm_port *port);
void shm_port_go_live(struct shm_port *port);
void shm_port_remove(struct shm_port *port);
/* With the EVD's lock. True if there was anything to do. */
bool shm_cq_collect(struct shm_cq *cq);
void shm_cq_mark_all(struct shm_cq *cq);

/* bell.c */
void shm_bell_init(struct shm_cq *cq);
void shm_cq_attend(struct shm_cq *cq);
DAT_RETURN shm_cq_watch(struct dapl_cq *base, bool watch);
unsigned int shm_cq_arm(struct dapl_cq *base);
void shm_cq_sleep(struct dapl_cq *base, unsigned int ticket, uint64_t deadline);
void shm_cq_disarm(struct dapl_cq *base);
void shm_cq_wake(struct dapl_cq *base);
void shm_bell_mark(struct shm_bell *bell, uint32_t bit);
void shm_ring_slowly(struct shm_conn *conn, struct shm_cord *cord);

/* Call it after a sequentially consistent store of the news, which pairs with the owner's of these.
 */
static DAPL_INLINE void shm_ring(struct shm_conn *conn, struct shm_cord *cord)
{
	if (unlikely(atomic_load(&cord->wishes->heat) != SHM_HOT ||
		     atomic_load(&cord->bell->armed) != cord->answered))
		shm_ring_slowly(conn, cord);
}

/* sender.c */
extern const struct dapl_post_ops shm_post_ops;
DAT_RETURN shm_post_one_send(struct dapl_conn *base, uint32_t seq, const DAT_LMR_TRIPLET *iov);
unsigned int shm_sender_poll(struct shm_port *port, bool thorough);
/* Give the bulk area's pages back if it is idle. False if it is not. */
bool shm_sender_trim(struct shm_conn *conn);

/* issue.c, with the EP's lock: take the acknowledgements, and move the backlog on. */
void shm_sender_advance(struct shm_conn *conn);
void shm_sender_harvest(struct shm_conn *conn);

static inline struct shm_work *shm_work_of(const struct shm_sender *tx, uint32_t seq)
{
	return (void *)(tx->work + (seq & tx->port.wq->mask) * tx->work_size);
}

/* The slot at the head is filled in: hand it over. */
static DAPL_INLINE void shm_publish(struct shm_conn *conn, struct shm_slot *slot)
{
	struct shm_sender *tx = &conn->tx;

	atomic_store(&slot->lap, shm_lap(tx->head++) + SHM_SLOTS);
	shm_ring(conn, &tx->peer);
}

/* receiver.c */
DAT_RETURN shm_post_one_receive(struct dapl_conn *base, uint32_t seq, const DAT_LMR_TRIPLET *iov);
int shm_post_receive(struct dapl_conn *base, uint32_t seq, const DAT_LMR_TRIPLET *iov,
		     uint32_t segments);
unsigned int shm_receiver_poll(struct shm_port *port, bool thorough);

/* direct.c. Each returns 0 or an errno: EAGAIN asks for the ring, EPIPE is a closed peer. */
void shm_probe(struct shm_conn *conn, const struct shm_message *hello);
int shm_access_directly(struct shm_conn *conn, const struct dapl_request *request);
int shm_pull(struct shm_conn *conn, const DAT_LMR_TRIPLET *to, const DAT_LMR_TRIPLET *from,
	     uint32_t length);

/* socket.c */
socklen_t shm_socket_address(struct sockaddr_un *address, uint16_t port);
int shm_socket_open(void);
bool shm_socket_identify(struct shm_conn *conn);
/* These return 0 or an errno. shm_say() needs no lock. */
int shm_say(const struct shm_conn *conn, enum shm_message_type type);
int shm_say_more(struct shm_conn *conn, enum shm_message_type type, struct dapl_private_data data);
int shm_hear(const struct shm_conn *conn, struct shm_delivery *delivery);
void shm_delivery_close(const struct shm_delivery *delivery);

/* attach.c */
void shm_segment_bind(struct shm_conn *conn, enum shm_role role);
int shm_meet(struct shm_conn *conn, const struct shm_delivery *delivery);
DAT_RETURN shm_attach(struct dapl_conn *base, const struct dapl_attachment *to);
void shm_start(struct shm_conn *conn);
void shm_stop(struct dapl_conn *base);
void shm_unmap_all(struct shm_conn *conn);

/* conn.c */
/* Takes over @socket, unless it returns NULL. */
struct shm_conn *shm_conn_new(struct shm_hca *hca, int socket);
int shm_conn_watch(struct shm_conn *conn);
void shm_conn_destroy(struct shm_conn *conn);
enum dapl_verdict shm_conn_verdict(const struct shm_conn *conn);
enum dapl_verdict shm_conn_end(struct shm_conn *conn, DAT_EVENT_NUMBER event);
/* The region of ours that the peer is accessing directly, or 0. */
uint32_t shm_conn_visitor(const struct shm_conn *conn);
void shm_disconnect(struct dapl_conn *base);
void shm_release(struct dapl_conn *base);
/* These two need no lock. */
DAPL_COLD void shm_break(struct shm_conn *conn);
DAPL_COLD void shm_violation(struct shm_conn *conn);

/* active.c */
DAT_RETURN shm_conn_create(struct dapl_hca *hca, const union dapl_address *remote,
			   struct dapl_conn **out);
void shm_connect(struct dapl_conn *base, struct dapl_private_data data, DAT_QOS qos);
enum dapl_verdict shm_knock(struct shm_conn *conn);
enum dapl_verdict shm_on_accept(struct shm_conn *conn, const struct shm_delivery *delivery);
enum dapl_verdict shm_on_reject(struct shm_conn *conn, const struct shm_delivery *delivery);

/* passive.c */
DAT_RETURN shm_listen(struct dapl_hca *hca, uint16_t port, struct dapl_listener **out);
void shm_unlisten(struct dapl_listener *base);
void shm_accept(struct dapl_conn *base, struct dapl_private_data data);
void shm_reject(struct dapl_conn *base, struct dapl_private_data data);
enum dapl_verdict shm_on_request(struct shm_conn *conn, const struct shm_delivery *delivery);
enum dapl_verdict shm_on_ready(struct shm_conn *conn, const struct shm_delivery *delivery);

static inline struct dapl_private_data shm_private_data(const struct shm_delivery *delivery)
{
	return (struct dapl_private_data){ delivery->message.private_data,
					   delivery->message.private_size };
}

#endif
