/* SPDX-License-Identifier: BSD-2-Clause */
/* Datagram endpoints: one QP, and an address handle for each peer that connect or accept resolves.
 */
#ifndef DAPL_UD_H
#define DAPL_UD_H

#include "dapl/conn.h"

/* Guarded by the control lock. */
struct dapl_ud {
	struct dapl_list resolving; /* connection records, by their ud_link */
	void *exchanges;	    /* for tsearch(): what ESTABLISHED and reject events point to */
	void *by_path;		    /* for tsearch(): the address handles */
	struct dapl_list unused;    /* handles that are freed, while a send may still name them */
	uint32_t last_serial;
	uint32_t first_free;

	/* The address handles by number. Written under the EP's lock too. */
	struct dapl_ud_ah **table;
	uint32_t capacity;

	struct dapl_shortcut shortcut; /* of its sends; guarded by the EP's lock alone */
};

/* ud.c, with the control lock */
DAT_RETURN dapl_ud_create(struct dapl_ep *ep);
/* The EP's QP is stopped, if it has one. */
void dapl_ud_destroy(struct dapl_ep *ep);
/* Let @conn resolve a peer for @ep, whose QP is made the first time. */
DAT_RETURN dapl_ud_join(struct dapl_conn *conn, struct dapl_ep *ep);
/* Release @conn, with no event. */
void dapl_ud_leave(struct dapl_conn *conn);
/* These two release @conn, and post its event. */
void dapl_ud_resolved(struct dapl_conn *conn, struct dapl_private_data data);
void dapl_ud_failed(struct dapl_conn *conn, DAT_EVENT_NUMBER number, struct dapl_private_data data);
dapl_conn_action dapl_on_ud_news, dapl_on_ud_broken;
DAT_RETURN dapl_ud_exchange_free(struct dapl_ep *ep, DAT_CONTEXT context);

/* ud_ah.c, likewise */
DAT_RETURN dapl_ud_ah_get(struct dapl_ep *ep, const struct dapl_path *path,
			  DAT_IB_ADDR_HANDLE *handle);
DAT_RETURN dapl_ud_ah_put(struct dapl_ep *ep, const DAT_IB_ADDR_HANDLE *handle);
void dapl_ud_ah_destroy_all(struct dapl_ep *ep);
/* With the EP's lock instead. NULL unless @handle is one of the EP's, and is not freed. */
struct dapl_ah *dapl_ud_ah_find(const struct dapl_ud *ud, const DAT_IB_ADDR_HANDLE *handle);

#endif
