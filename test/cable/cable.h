/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Tests between two machines. Both run each test at once: the near one connects, the far one
 * accepts. test/cable/end makes the links, and names the end in DAPL_CABLE_END.
 */
#ifndef TEST_CABLE_H
#define TEST_CABLE_H

#include "harness.h"

/* Link N is on ethN, and the ends agree on their steps over the interface after the last. */
enum {
	LINK_RXE,
	LINK_SIW,
	LINKS
};

enum host {
	HOST_NEAR = 1,
	HOST_FAR,
	HOST_SILENT, /* its hardware address is known, and nothing answers to it */
	HOST_ABSENT,
};

/* link.c */

bool is_near(void);
/* Whether to wait as long as the default settings do. */
bool is_patient(void);
struct sockaddr_in link_address(int link, enum host host);
/* Find the other end's run of this test. */
struct peer meet(void);
/* Return once the other end has called this too. */
void keep_step(struct peer other);
struct side *link_open(int link);
void link_establish(struct peer other, struct side *s);
/* Pass all that this end sends through netem, on every link. */
void links_impair(const char *netem);
bool link_has_dropped(int link);
void links_mend(void);

/* stream.c: a thread that exchanges sends, writes and reads with its like, and checks each byte. */

struct stream {
	struct side *side;
	struct region mem;
	DAT_RMR_TRIPLET remote;
	pthread_t thread;
	unsigned int rounds;
	atomic_uint rounds_done;
	struct queue {
		DAT_EVD_HANDLE evd;
		uint64_t posted, completed;
		DAT_DTO_COMPLETION_STATUS failure; /* the first */
	} receives, requests;
};

extern struct stream streams[LINKS];

/* Connect one on each link, with DAPL_ACK_RETRY set to @retries. Returns the other end. */
struct peer streams_connect(const char *retries);
/* Connect them, and return while traffic flows both ways. */
struct peer streams_start_endless(void);
void streams_expect_broken(void);

/* It runs for @rounds, or until a transfer fails. */
void stream_start(struct stream *stream, unsigned int rounds);
/* Whether all rounds were done. */
bool stream_join(struct stream *stream);
/* After the connection's last event: every post has completed, once. */
void stream_close(struct stream *stream);

#endif
