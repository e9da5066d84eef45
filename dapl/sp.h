/* SPDX-License-Identifier: BSD-2-Clause */
/* Service points, which listen, and the connection requests that they deliver. */
#ifndef DAPL_SP_H
#define DAPL_SP_H

#include "dapl/ep.h"

/* A PSP, an RSP or a CSP. Guarded by the control lock. */
struct dapl_sp {
	struct dapl_object obj;
	DAT_HANDLE_TYPE type;
	struct dapl_listener *listeners[DAPL_MAX_MANAGERS]; /* one for each of the adapter's */
	struct dapl_evd *evd;
	DAT_CONN_QUAL qualifier;
	DAT_PSP_FLAGS flags;
	struct dapl_ep *ep; /* an RSP's; only a handle to report, once it is spent */
	bool refusing;	    /* its backlog was full at the last request, and it has said so */
	bool spent;	    /* an RSP has had its one request */
	DAT_COMM comm;	    /* a CSP's */
	union dapl_address address; /* a CSP's */
};

/* Guarded by the control lock. */
struct dapl_cr {
	struct dapl_object obj;
	struct dapl_conn *conn;
	struct dapl_ep *ep;	    /* if the request came with one */
	const struct dapl_evd *evd; /* where its event went */
	DAT_CONN_QUAL qualifier;
	union dapl_address remote;
	DAT_COUNT private_size;
	uint8_t private_data[DAPL_MAX_PRIVATE_DATA];
};

void dapl_sp_destroy(struct dapl_object *obj);
void dapl_cr_destroy(struct dapl_object *obj);

/* @evd is being freed with the request's event still in it, so nobody will ever answer. */
void dapl_cr_unseen(DAT_CR_HANDLE handle, const struct dapl_evd *evd);

#endif
