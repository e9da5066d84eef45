/* SPDX-License-Identifier: BSD-2-Clause */
/* What every DAT object begins with, and the pools that keep stale handles readable. */
#ifndef DAPL_OBJECT_H
#define DAPL_OBJECT_H

#include "dapl/list.h"
#include "dapl/lock.h"

enum {
	DAPL_TYPES = DAT_HANDLE_TYPE_CSP + 1
};

/* A live object's tag is this plus its type, which other memory is unlikely to hold by chance. */
enum {
	DAPL_TAG_LIVE = 0x0da71100,
	DAPL_TAG_INHERITED = 0x0da7f000
};

struct dapl_ia;

/* This part outlives the object: a call may lock a stale handle, and then finds a wrong tag. */
struct dapl_object {
	const DAT_PROVIDER *provider; /* first: the registry dispatches through it */
	struct dapl_lock lock;
	uint32_t tag;	       /* written under both this lock and the control lock */
	struct dapl_list link; /* in the IA's list for the type, or in the pool */
	struct dapl_ia *ia;
	DAT_CONTEXT context;
};

static inline bool dapl_object_is(const struct dapl_object *obj, DAT_HANDLE_TYPE type)
{
	return obj->tag == DAPL_TAG_LIVE + (uint32_t)type;
}

/* All of the rest need the control lock. */

/* Returns @size bytes, cleared past the header, that no handle reaches until they are published. */
void *dapl_object_alloc(DAT_HANDLE_TYPE type, size_t size);
void dapl_object_publish(struct dapl_object *obj, DAT_HANDLE_TYPE type, struct dapl_ia *ia);

/* Make the handle stale. Once this returns, no call on the data path is using the object. */
void dapl_object_retire(struct dapl_object *obj);
void dapl_object_free(struct dapl_object *obj, DAT_HANDLE_TYPE type);

/* The live object that @handle names, or NULL. With an @ia, it must also belong to that one. */
void *dapl_object_get(DAT_HANDLE handle, DAT_HANDLE_TYPE type, const struct dapl_ia *ia);

/*
 * After a fork() the child's objects are the parent's. They can be freed, which touches nothing,
 * and not used. dapl_object_disown() is that free: it returns @error for any other bad handle.
 */
void dapl_object_inherit(struct dapl_object *obj);
DAT_RETURN dapl_object_disown(DAT_HANDLE handle, DAT_HANDLE_TYPE type, DAT_RETURN error);

#endif
