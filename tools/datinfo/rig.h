/* SPDX-License-Identifier: BSD-2-Clause */
/* An adapter connected to itself, for trials. A step that fails ends its trial, with the cause. */
#ifndef DATINFO_RIG_H
#define DATINFO_RIG_H

#include <setjmp.h>

#include <dat2/dat_ib_extensions.h>

#include "tools/datinfo/probe.h"

#define RIG_PATIENCE_US (30 * 1000 * 1000)

enum outcome {
	OUTCOME_PASSED,
	OUTCOME_SKIPPED,
	OUTCOME_FAILED,
};

/* The parts of the registered memory. SOURCE holds a pattern with no zero, and the others zeros. */
enum zone {
	SOURCE,
	TARGET,
	ECHO,
	ZONES,
};

struct end {
	DAT_EP_HANDLE ep;
	DAT_EVD_HANDLE connection, requests, receives;
};

struct rig {
	const struct probe *probe;
	char *detail; /* SENTENCE_SIZE bytes: what was done, or why not */
	jmp_buf escape;

	DAT_EP_ATTR attr; /* of the next endpoints. The queues start short, to lock little memory */
	DAT_SRQ_HANDLE srq; /* of the next server, or null */
	DAT_PZ_HANDLE pz;
	DAT_EVD_HANDLE arrivals; /* of connection requests */
	DAT_CONN_QUAL port;
	struct end client, server;

	unsigned char
		*memory; /* never unmapped: work that timed out may land until the IA closes */
	size_t zone_size;
	DAT_LMR_HANDLE lmr;
	DAT_LMR_CONTEXT lmr_context;
	DAT_RMR_CONTEXT rmr_context;

	DAT_EVENT event; /* the latest */
};

/* What the trial creates lasts until the adapter is closed. */
enum outcome rig_run(const struct probe *probe, void (*trial)(struct rig *rig),
		     char detail[SENTENCE_SIZE]);

#define RIG_NOTE(rig, ...) snprintf((rig)->detail, SENTENCE_SIZE, __VA_ARGS__)
__attribute__((noreturn)) void rig_skip(struct rig *rig, const char *reason);
/* Each action completes the sentence "cannot ...". */
__attribute__((noreturn)) void rig_fail(struct rig *rig, const char *action, const char *cause);
void rig_must(struct rig *rig, DAT_RETURN ret, const char *action);

void rig_register(struct rig *rig, size_t zone_size, DAT_MEM_PRIV_FLAGS privileges);
DAT_EVD_HANDLE rig_create_evd(struct rig *rig, DAT_COUNT length, DAT_EVD_FLAGS flags);
void rig_create_ends(struct rig *rig);
/* The client connects. Returns its request. */
DAT_CR_HANDLE rig_request(struct rig *rig, DAT_COUNT size, void *private_data);
void rig_accept(struct rig *rig, DAT_CR_HANDLE request, DAT_COUNT size, void *private_data);
/* A new client and server, connected. */
void rig_connect(struct rig *rig);

void rig_wait(struct rig *rig, DAT_EVD_HANDLE evd, const char *action);
/* Waits for an event of this number, which if it is a completion must be a success. */
void rig_expect(struct rig *rig, DAT_EVD_HANDLE evd, int number, const char *action);
/* Takes the result of the client's post, and waits for its completion. */
void rig_complete(struct rig *rig, DAT_RETURN posted, const char *action);
/* The zone must begin with so many bytes of SOURCE, and end there. Clears it. */
void rig_check(struct rig *rig, enum zone zone, size_t size, const char *action);

/* These post, on the start of the zones: the client from SOURCE to TARGET, and back to ECHO. */
void rig_receive(struct rig *rig, size_t size, uint64_t id);
DAT_RETURN rig_send(struct rig *rig, size_t size, uint64_t id);
DAT_RETURN rig_write(struct rig *rig, size_t size, uint64_t id);
DAT_RETURN rig_read(struct rig *rig, size_t size, uint64_t id);
/* A send, a write and a read of this size, all checked. */
void rig_transfer(struct rig *rig, size_t size);

static inline unsigned char *rig_zone(const struct rig *rig, enum zone zone)
{
	return rig->memory + zone * rig->zone_size;
}

static inline DAT_LMR_TRIPLET rig_local(const struct rig *rig, enum zone zone, size_t size)
{
	return (DAT_LMR_TRIPLET){ (uintptr_t)rig_zone(rig, zone), size, rig->lmr_context };
}

static inline DAT_RMR_TRIPLET rig_remote(const struct rig *rig, size_t size)
{
	return (DAT_RMR_TRIPLET){ (uintptr_t)rig_zone(rig, TARGET), size, rig->rmr_context };
}

static inline const DAT_DTO_COMPLETION_EVENT_DATA *rig_completion(const struct rig *rig)
{
	return &rig->event.event_data.dto_completion_event_data;
}

static inline DAT_DTO_COOKIE cookie_of(uint64_t id)
{
	return (DAT_DTO_COOKIE){ .as_64 = id };
}

#endif
