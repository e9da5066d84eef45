/* SPDX-License-Identifier: BSD-2-Clause */
/* What every DAT object begins with, and the pools that keep stale handles readable. */
#ifndef DAPL_OBJECT_H
#define DAPL_OBJECT_H

#include "dapl/control.h"

enum {
	DAPL_TYPES = DAT_HANDLE_TYPE_CSP + 1
};

/* A live object's tag is this plus its type, which other memory is unlikely to hold by chance. */
enum {
	DAPL_TAG_LIVE = 0x0da71100,
	DAPL_TAG_INHERITED = 0x0da7f000
};

struct dapl_ia;

/*
 * This part outlives the object: a call may lock a stale handle, and then finds a wrong tag. The
 * tag and the serial are written under both the object's lock and its control lock.
 */
struct dapl_object {
	const DAT_PROVIDER *provider; /* first: the registry dispatches through it */
	struct dapl_lock lock;
	uint32_t tag;
	uint64_t serial;       /* tells this object from others that had its address */
	struct dapl_list link; /* in the IA's list for the type, or in the pool */
	struct dapl_ia *ia;
	struct dapl_control *control; /* the IA's */
	DAT_CONTEXT context;
};

/* Guards what belongs to no IA: the pools, and the lists of providers and adapters. Taken last. */
extern struct dapl_lock dapl_process_lock;

/* With the object's lock, or for a live object with its control lock. */
static inline bool dapl_object_is(const struct dapl_object *obj, DAT_HANDLE_TYPE type)
{
	return obj->tag == DAPL_TAG_LIVE + (uint32_t)type;
}

/* With no lock: does @handle name an object with this tag, just now? */
bool dapl_handle_has_tag(DAT_HANDLE handle, uint32_t tag);

/* With no lock. If @handle names a live object, lock its control for @guard and return it. */
void *dapl_enter(struct dapl_guard *guard, DAT_HANDLE handle, DAT_HANDLE_TYPE type);

/*
 * After a fork() the child's objects are the parent's. They can be freed, which touches nothing,
 * and not used. dapl_object_disown() is that free: it returns @error for any other bad handle.
 */
void dapl_object_inherit(struct dapl_object *obj);
DAT_RETURN dapl_object_disown(DAT_HANDLE handle, DAT_HANDLE_TYPE type, DAT_RETURN error);

/* All of the rest need the control lock. */

/* Returns @size bytes, cleared past the header, that no handle reaches until they are published. */
void *dapl_object_alloc(DAT_HANDLE_TYPE type, size_t size);
void dapl_object_publish(struct dapl_object *obj, DAT_HANDLE_TYPE type, struct dapl_ia *ia);

/* Make the handle stale. Once this returns, no call on the data path is using the object. */
void dapl_object_retire(struct dapl_object *obj);
void dapl_object_free(struct dapl_object *obj, DAT_HANDLE_TYPE type);

/* The live object of @ia that @handle names, or NULL. */
void *dapl_object_get(DAT_HANDLE handle, DAT_HANDLE_TYPE type, const struct dapl_ia *ia);

#endif
