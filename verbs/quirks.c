// SPDX-License-Identifier: BSD-2-Clause
/* The table of quirks: which driver needs which workaround. */
#include "dapl/backend/base.h"
#include "verbs/quirks.h"

enum vendor {
	VENDOR_RXE = 0xffffff,
	VENDOR_SIW = 0x626d74,
	VENDOR_BROADCOM = 0x14e4,
	VENDOR_CHELSIO = 0x1425,
	VENDOR_QLOGIC = 0x1077,
	VENDOR_INTEL = 0x8086,
	VENDOR_ALIBABA = 0x1ded,
};

/*
 * Those of rxe and siw were seen on Linux 6.12 with rdma-core 44. The others are read from Linux
 * 6.12 and rdma-core 64. Unless a row names versions, we know of no upstream fix.
 */
static const struct {
	enum vendor vendor;
	enum verbs_quirk quirk;
	bool iwarp_only;
} table[] = {
	/* rxe and siw place a packet with memcpy(), so a write's last word can land early. */
	{ VENDOR_RXE, QUIRK_UNORDERED_WRITES, false },
	{ VENDOR_SIW, QUIRK_UNORDERED_WRITES, false },
	/* rxe enters the error state without waiting for a packet that is being copied. */
	{ VENDOR_RXE, QUIRK_ERROR_STATE_LAGS, false },
	/* rxe takes a retry count of 7 to mean for ever, and would never give up on a dead peer. */
	{ VENDOR_RXE, QUIRK_ENDLESS_RETRIES, false },
	/* rxe checks an access against a window's region, and not against its range. */
	{ VENDOR_RXE, QUIRK_UNCHECKED_WINDOWS, false },
	/* rxe marks an invalidation with the kernel's bit, which here is IBV_WC_IP_CSUM_OK. */
	{ VENDOR_RXE, QUIRK_WRONG_INVALIDATE_FLAG, false },
	/* rxe reports a message that is too long for its receive as IBV_WC_LOC_QP_OP_ERR. */
	{ VENDOR_RXE, QUIRK_WRONG_LENGTH_ERROR, false },

	/* siw refuses a receive with no segment, and takes one whose segment is empty. */
	{ VENDOR_SIW, QUIRK_RECEIVE_NEEDS_SEGMENT, false },
	/* siw takes no receive as solicited. Waking for all is better than waking for none. */
	{ VENDOR_SIW, QUIRK_NO_SOLICITED_EVENTS, false },
	/* libsiw fails a queue at one mmap offset: see siw_mmap.c. */
	{ VENDOR_SIW, QUIRK_BAD_MMAP_OFFSET, false },
	/* siw runs on a socket in the kernel: see the siw files of openib_cma. */
	{ VENDOR_SIW, QUIRK_KERNEL_TCP, false },
	/* siw writes to that socket in the thread that posts: see siw_sigpipe.c. */
	{ VENDOR_SIW, QUIRK_POST_RAISES_SIGPIPE, false },
	/* siw flushes as it enters the error state, or never, and raises no LAST_WQE_REACHED. */
	{ VENDOR_SIW, QUIRK_NO_LATE_FLUSHES, false },
	/* siw raises QP_REQ_ERR if the reader closes before siw has seen its own answer leave. */
	{ VENDOR_SIW, QUIRK_FAILS_ANSWERED_READS, false },
	/* siw lends TCP the pages of an unsignalled request, and completes later ones meanwhile. */
	{ VENDOR_SIW, QUIRK_LENDS_UNSIGNALLED, false },
	/* siw does not enforce iWARP's rule for the buffer of a read. */
	{ VENDOR_SIW, QUIRK_READS_NEED_NO_REMOTE_WRITE, false },

	/* bnxt_re from version 51 unmaps a CQ whose resize is refused. A resize also busy-waits. */
	{ VENDOR_BROADCOM, QUIRK_NO_CQ_RESIZE, false },
	/* bnxt_re has no send with invalidate before version 47, and never reports the key. */
	{ VENDOR_BROADCOM, QUIRK_NO_INVALIDATE, false },

	/* In cxgb4 and qedr, a poll uses the library's QP, with no lock against its destruction. */
	{ VENDOR_CHELSIO, QUIRK_DESTROY_RACES_POLL, false },
	{ VENDOR_QLOGIC, QUIRK_DESTROY_RACES_POLL, false },
	/* qedr reports the larger of its two depths, and trims the other queue in silence. */
	{ VENDOR_QLOGIC, QUIRK_TRIMS_QUEUES, false },
	/* cxgb4 reports an internal error of one QP as IBV_EVENT_DEVICE_FATAL. */
	{ VENDOR_CHELSIO, QUIRK_FALSE_DEVICE_FATAL, false },
	/* cxgb4 drops the fence flag from writes and reads. */
	{ VENDOR_CHELSIO, QUIRK_FENCES_SENDS_ONLY, false },

	/* On iWARP, irdma and erdma fill a request's read depths in from the local device. */
	{ VENDOR_INTEL, QUIRK_NO_READ_DEPTHS, true },
	{ VENDOR_ALIBABA, QUIRK_NO_READ_DEPTHS, true },
};

unsigned int verbs_quirks_of(const struct ibv_device_attr *attr, bool iwarp)
{
	unsigned int quirks = 0;

	for (size_t i = 0; i < ARRAY_SIZE(table); i++)
		if ((uint32_t)table[i].vendor == attr->vendor_id && (iwarp || !table[i].iwarp_only))
			quirks |= table[i].quirk;
	return quirks;
}
