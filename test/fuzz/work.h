/* SPDX-License-Identifier: BSD-2-Clause */
/* The work that the consumer posts in the ring fuzzer. */
#ifndef FUZZ_WORK_H
#define FUZZ_WORK_H

#include "rig.h"

enum {
	PEER_BYTES = 80000
};

/* What the peer grants, and has the provider pull from. */
extern uint8_t peer_memory[PEER_BYTES];

void work_open(void);
uint32_t choose_length(struct input *in);
void post_receives(struct input *in);
void post_requests(struct input *in);
void post_long_receive(void);

#endif
