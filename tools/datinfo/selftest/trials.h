/* SPDX-License-Identifier: BSD-2-Clause */
/* The trials of the self-test. Each has a process and an open adapter to itself. */
#ifndef DATINFO_TRIALS_H
#define DATINFO_TRIALS_H

#include "tools/datinfo/rig.h"

enum {
	PAGE = 4096,
	/* Many packets long, yet three of them can be locked under an ordinary user's limit. */
	BULK = 256 * 1024,
};

/* limits.c */
void try_sizes(struct rig *rig);
void try_segments(struct rig *rig);
void try_depth(struct rig *rig);
void try_reads(struct rig *rig);
void try_evd(struct rig *rig);
void try_objects(struct rig *rig);
void try_private_data(struct rig *rig);
void try_srq(struct rig *rig);

/* features.c */
void try_write_order(struct rig *rig);
void try_protection(struct rig *rig);
void try_rmr_of_pz(struct rig *rig);
void try_rmr_of_ep(struct rig *rig);
void try_immediate_data(struct rig *rig);
void try_atomics(struct rig *rig);
void try_datagrams(struct rig *rig);
void try_cno(struct rig *rig);

/* teardown.c */
void try_graceful_disconnect(struct rig *rig);
void try_abrupt_disconnect(struct rig *rig);
void try_free(struct rig *rig);
void try_close(struct rig *rig);

#endif
