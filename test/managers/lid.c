// SPDX-License-Identifier: BSD-2-Clause
/*
 * Preloaded, this lends each rxe port a LID, so that ucm and dapl 2.1's datagrams run on it.
 *
 * The LID is the last byte of the port's IPv4 address. An address vector that has a LID is given
 * the global route to that host of the port's network, whatever GID it named. The environment:
 *
 *   DAPL_TEST_LOSS=N        of the handshake datagrams that ucm sends, N% are lost, N% come twice
 *                           and N% are held back until the next has gone. None is lost or held
 *                           more than four times
 *   DAPL_TEST_INFINIBAND=1  the port says that its link is InfiniBand
 *   DAPL_TEST_PKEY=K        the port seems to be in partition K too, at index 1
 *   DAPL_TEST_PROMPT=1      a datagram has left when its post returns: see prompt.c
 */
#include <arpa/inet.h>
#include <dlfcn.h>
#include <infiniband/verbs.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "lid.h"

/* The provider loads libibverbs for itself, where RTLD_NEXT does not look. */
#define REAL(name) ((__typeof__(name) *)real(#name))

#undef ibv_query_port

enum {
	MAX_GIDS = 16,
	NOWHERE = 0xfffffe, /* a QP that no host has */
	GID_LAST = 15,
	OP_OFFSET = 3,
	SENDER_ID_OFFSET = 20,
	MAX_HARMS = 4,
	MAX_HARMED = 4096
};

struct lid_log lid_log;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct verbs_context driver;

static void *real(const char *name)
{
	static void *_Atomic library;

	if (!library)
		library = dlopen("libibverbs.so.1", RTLD_NOW);
	return dlsym(library, name);
}

static unsigned int setting(const char *name)
{
	const char *text = getenv(name);

	return text ? (unsigned int)strtoul(text, NULL, 0) : 0;
}

/* Returns the index of the port's IPv4 GID, or -1. */
static int find_ipv4_gid(struct ibv_context *verbs, uint8_t port, union ibv_gid *gid)
{
	struct in6_addr address;

	for (int i = 0; verbs->device->transport_type == IBV_TRANSPORT_IB && i < MAX_GIDS; i++) {
		if (REAL(ibv_query_gid)(verbs, port, i, gid))
			continue;
		memcpy(&address, gid, sizeof(address));
		if (IN6_IS_ADDR_V4MAPPED(&address))
			return i;
	}
	return -1;
}

static void lend_lid(struct ibv_context *verbs, uint8_t port, struct ibv_port_attr *attr)
{
	union ibv_gid gid;

	if (find_ipv4_gid(verbs, port, &gid) >= 0)
		attr->lid = gid.raw[GID_LAST];
	if (attr->lid && setting("DAPL_TEST_INFINIBAND"))
		attr->link_layer = IBV_LINK_LAYER_INFINIBAND;
}

static void route(struct ibv_context *verbs, struct ibv_ah_attr *attr)
{
	union ibv_gid gid;
	const int index = attr->dlid ? find_ipv4_gid(verbs, attr->port_num, &gid) : -1;

	if (index < 0)
		return;
	gid.raw[GID_LAST] = (uint8_t)attr->dlid;
	attr->is_global = 1;
	attr->grh = (struct ibv_global_route){ gid, 0, (uint8_t)index, 64, 0 };
}

static int query_port(struct ibv_context *verbs, uint8_t port, struct ibv_port_attr *attr,
		      size_t size)
{
	const int error = driver.query_port(verbs, port, attr, size);

	if (!error)
		lend_lid(verbs, port, attr);
	return error;
}

/* Programs that were built with an older rdma-core come this way. */
int ibv_query_port(struct ibv_context *context, uint8_t port_num,
		   struct _compat_ibv_port_attr *port_attr)
{
	const int error = REAL(ibv_query_port)(context, port_num, port_attr);

	if (!error)
		lend_lid(context, port_num, (struct ibv_port_attr *)port_attr);
	return error;
}

int ibv_query_pkey(struct ibv_context *context, uint8_t port_num, int index, __be16 *pkey)
{
	if (index != 1 || !setting("DAPL_TEST_PKEY"))
		return REAL(ibv_query_pkey)(context, port_num, index, pkey);
	*pkey = htons((uint16_t)setting("DAPL_TEST_PKEY"));
	return 0;
}

struct ibv_ah *ibv_create_ah(struct ibv_pd *pd, struct ibv_ah_attr *attr)
{
	struct ibv_ah_attr routed = *attr;

	route(pd->context, &routed);
	return REAL(ibv_create_ah)(pd, &routed);
}

static void log_step(const struct ibv_qp *qp, const struct ibv_qp_attr *attr)
{
	pthread_mutex_lock(&lock);
	if (qp->qp_type == IBV_QPT_RC && attr->qp_state == IBV_QPS_RTR)
		lid_log.rtr = *attr;
	if (qp->qp_type == IBV_QPT_RC && attr->qp_state == IBV_QPS_RTS)
		lid_log.rts = *attr;
	if (qp->qp_type == IBV_QPT_UD && !qp->qp_context)
		lid_log.handshake_qp = (struct ibv_qp *)qp;
	pthread_mutex_unlock(&lock);
}

int ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int attr_mask)
{
	struct ibv_qp_attr routed = *attr;

	log_step(qp, attr);
	if (lid_log.resets_to_refuse && qp == lid_log.handshake_qp &&
	    attr->qp_state == IBV_QPS_RESET) {
		lid_log.resets_to_refuse--;
		return ENOMEM;
	}
	if (attr_mask & IBV_QP_AV)
		route(qp->context, &routed.ah_attr);
	routed.pkey_index = 0;
	return REAL(ibv_modify_qp)(qp, &routed, attr_mask);
}

/* A datagram to send later. It has no completion, and leaves from where it is. */
static struct {
	struct ibv_qp *qp;
	struct ibv_send_wr wr;
	uint8_t bytes[LID_MAX_MESSAGE];
	uint32_t size;
} held;

static void send_copy(struct ibv_qp *qp, struct ibv_send_wr wr, const void *bytes, uint32_t size)
{
	struct ibv_sge sge = { (uintptr_t)bytes, size, 0 };
	struct ibv_send_wr *bad;

	wr.sg_list = &sge;
	wr.send_flags = IBV_SEND_INLINE;
	driver.context.ops.post_send(qp, &wr, &bad);
}

/* A message is lost or held only so often, so that its handshake ends before a test's patience. */
static bool may_harm(const uint8_t *message)
{
	static struct {
		uint32_t sender;
		uint8_t op;
	} harmed[MAX_HARMED];
	static size_t count;
	uint32_t sender;
	int times = 0;

	memcpy(&sender, message + SENDER_ID_OFFSET, sizeof(sender));
	for (size_t i = 0; i < count; i++)
		times += harmed[i].sender == sender && harmed[i].op == message[OP_OFFSET];
	if (times == MAX_HARMS || count == MAX_HARMED)
		return false;
	harmed[count].sender = sender;
	harmed[count++].op = message[OP_OFFSET];
	return true;
}

/* The sender's own request always completes. To be lost or held, it goes to no QP. */
static int post_badly(struct ibv_qp *qp, struct ibv_send_wr wr, unsigned int percent)
{
	static unsigned int seed = 1;
	unsigned int fate = (unsigned int)rand_r(&seed) % 100 / percent;
	const void *bytes = (const void *)(uintptr_t)wr.sg_list->addr;
	const struct ibv_send_wr wanted = wr;
	struct ibv_send_wr *bad;
	int error;

	if ((fate == LID_LOST || fate == LID_HELD) && !may_harm(bytes))
		fate = LID_FATES;
	if (fate == LID_LOST || fate == LID_HELD)
		wr.wr.ud.remote_qpn = NOWHERE;
	if (fate < LID_FATES)
		lid_log.fates[fate]++;
	error = driver.context.ops.post_send(qp, &wr, &bad);
	if (fate == LID_DOUBLED)
		send_copy(qp, wanted, bytes, wr.sg_list->length);
	if (held.qp && fate != LID_LOST) {
		send_copy(held.qp, held.wr, held.bytes, held.size);
		held.qp = NULL;
	}
	if (fate == LID_HELD) {
		held.qp = qp;
		held.wr = wanted;
		held.size = wr.sg_list->length;
		memcpy(held.bytes, bytes, held.size);
	}
	return error;
}

static int post_send(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad)
{
	const unsigned int percent = setting("DAPL_TEST_LOSS");
	int error;

	if (!percent || qp->qp_type != IBV_QPT_UD || qp->qp_context) {
		error = driver.context.ops.post_send(qp, wr, bad);
		prompt_await_sends(qp);
		return error;
	}
	pthread_mutex_lock(&lock);
	error = post_badly(qp, *wr, percent);
	pthread_mutex_unlock(&lock);
	*bad = wr;
	return error;
}

/* The copies need room of their own in the send queue. */
struct ibv_qp *ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *qp_init_attr)
{
	struct ibv_qp *qp;

	if (qp_init_attr->qp_type == IBV_QPT_UD && setting("DAPL_TEST_LOSS")) {
		qp_init_attr->cap.max_send_wr *= 4;
		qp_init_attr->cap.max_inline_data = LID_MAX_MESSAGE;
	}
	qp = REAL(ibv_create_qp)(pd, qp_init_attr);
	if (qp && qp->qp_type == IBV_QPT_UD && setting("DAPL_TEST_PROMPT"))
		prompt_watch(qp);
	return qp;
}

static void drop_held(const struct ibv_qp *qp, const struct ibv_ah *ah)
{
	pthread_mutex_lock(&lock);
	if (held.qp == qp || held.wr.wr.ud.ah == ah)
		held.qp = NULL;
	pthread_mutex_unlock(&lock);
}

int ibv_destroy_qp(struct ibv_qp *qp)
{
	drop_held(qp, NULL);
	prompt_forget(qp);
	return REAL(ibv_destroy_qp)(qp);
}

int ibv_destroy_ah(struct ibv_ah *ah)
{
	drop_held(NULL, ah);
	return REAL(ibv_destroy_ah)(ah);
}

/* Only rxe gets a LID, so one copy of the driver's functions will do. */
struct ibv_context *ibv_open_device(struct ibv_device *device)
{
	struct ibv_context *verbs = REAL(ibv_open_device)(device);

	if (!verbs || device->transport_type != IBV_TRANSPORT_IB)
		return verbs;
	pthread_mutex_lock(&lock);
	if (!driver.query_port)
		driver = *verbs_get_ctx(verbs);
	pthread_mutex_unlock(&lock);
	verbs_get_ctx(verbs)->query_port = query_port;
	if (setting("DAPL_TEST_LOSS") || setting("DAPL_TEST_PROMPT"))
		verbs->ops.post_send = post_send;
	return verbs;
}
