/* SPDX-License-Identifier: BSD-2-Clause */
/* Answering datstat. All of it is guarded by the IA's control lock. */
#ifndef DAPL_STAT_H
#define DAPL_STAT_H

#include "dapl/object.h"

struct stat_record;

/* An IA's socket. */
struct dapl_stat {
	struct dapl_watch listener;
	struct dapl_list sessions; /* oldest first */
	unsigned int session_count;
	uint32_t last_number[DAPL_TYPES];
};

/* A post or a dequeue reads no clock, so a wait is timed from the first listing that saw it. */
struct dapl_stall {
	uint64_t since;	   /* 0 if the last listing saw no wait */
	uint64_t progress; /* a count that stands still for as long as the wait lasts */
};

/* How far a listing has come. All zero is its start. */
struct dapl_stat_cursor {
	unsigned int section;
	struct dapl_list *next; /* in the section's list of objects; NULL before its first */
};

/* stat.c */
/* An IA that cannot have its socket works without. */
void dapl_stat_start(struct dapl_ia *ia);
void dapl_stat_stop(struct dapl_ia *ia);
/* In the child of a fork(). */
void dapl_stat_abandon(struct dapl_ia *ia);
/* @obj is about to leave its IA's list. */
void dapl_stat_forget(const struct dapl_object *obj);

/* stat_records.c. Both take records that are all zero. */
void dapl_stat_describe_ia(const struct dapl_ia *ia, struct stat_record *record);
/* Describe the next object, or the next few LMRs. The last record is STAT_END. */
void dapl_stat_describe_next(struct dapl_ia *ia, struct dapl_stat_cursor *cursor,
			     struct stat_record *record);

#endif
