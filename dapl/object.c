// SPDX-License-Identifier: BSD-2-Clause
/* Handles: per-type pools that are never unmapped, and the calls that take any handle. */
#include <string.h>
#include <sys/mman.h>

#include "dapl/api.h"
#include "dapl/ia.h"
#include "dapl/lmr.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#include <sanitizer/lsan_interface.h>
#define SCAN_FOR_LEAKS(start, size) __lsan_register_root_region(start, size)
#else
#define ASAN_POISON_MEMORY_REGION(start, size) ((void)(start), (void)(size))
#define ASAN_UNPOISON_MEMORY_REGION(start, size) ((void)(start), (void)(size))
#define SCAN_FOR_LEAKS(start, size) ((void)0)
#endif

enum {
	CHUNK_OBJECTS = 256,
	CACHE_LINE = 64,
	/* A handle stays stale for at least this many later frees of its type. */
	QUARANTINE = 64,
	/* The registry's IA handles, and constants such as DAT_EVD_ASYNC_EXISTS, are below this. */
	FIRST_POINTER = 65536,
};

struct pool {
	size_t stride;
	struct dapl_list freed; /* oldest first */
	size_t freed_count;
	char *fresh; /* the part of the newest chunk that was never used */
	size_t fresh_count;
};

struct dapl_lock dapl_process_lock;

static struct pool pools[DAPL_TYPES];

static const enum dapl_lock_rank ranks[DAPL_TYPES] = {
	[DAT_HANDLE_TYPE_EVD] = DAPL_RANK_CQ,
	[DAT_HANDLE_TYPE_EP] = DAPL_RANK_QP,
	[DAT_HANDLE_TYPE_SRQ] = DAPL_RANK_SRQ,
	[DAT_HANDLE_TYPE_CNO] = DAPL_RANK_CNO,
};

/* How much of an object may be read after it is freed. */
static size_t lasting_size(DAT_HANDLE_TYPE type)
{
	return type == DAT_HANDLE_TYPE_LMR ? DAPL_LMR_LASTING_SIZE : sizeof(struct dapl_object);
}

static struct dapl_object *pool_take(struct pool *pool)
{
	if (pool->freed_count > QUARANTINE) {
		pool->freed_count--;
		return container_of(dapl_list_pop(&pool->freed), struct dapl_object, link);
	}
	if (!pool->fresh_count) {
		void *chunk = mmap(NULL, CHUNK_OBJECTS * pool->stride, PROT_READ | PROT_WRITE,
				   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

		if (chunk == MAP_FAILED)
			return NULL;
		SCAN_FOR_LEAKS(chunk, CHUNK_OBJECTS * pool->stride);
		pool->fresh = chunk;
		pool->fresh_count = CHUNK_OBJECTS;
	}
	return (void *)(pool->fresh + --pool->fresh_count * pool->stride);
}

void *dapl_object_alloc(DAT_HANDLE_TYPE type, size_t size)
{
	const size_t lasting = lasting_size(type);
	struct pool *pool = &pools[type];
	struct dapl_object *obj;

	dapl_lock(&dapl_process_lock);
	if (!pool->stride) {
		pool->stride = (size + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE;
		dapl_list_init(&pool->freed);
	}
	obj = pool_take(pool);
	dapl_unlock(&dapl_process_lock);
	if (!obj)
		return NULL;
	ASAN_UNPOISON_MEMORY_REGION(obj, size);
	memset((char *)obj + lasting, 0, size - lasting);
	obj->context.as_64 = 0;
	dapl_lock_set_rank(&obj->lock, ranks[type]);
	return obj;
}

/* Calls with no lock, or with another IA's, load the tag and then the IA and its control. */
static void set_tag(struct dapl_object *obj, uint32_t tag)
{
	dapl_lock(&obj->lock);
	obj->serial++;
	__atomic_store_n(&obj->tag, tag, __ATOMIC_RELEASE);
	dapl_unlock(&obj->lock);
}

static void count(struct dapl_ia *ia, DAT_HANDLE_TYPE type, bool created)
{
#define COUNTED(name) [DAT_HANDLE_TYPE_##name] = { DCNT_IA_##name##_CREATE, DCNT_IA_##name##_FREE }
	static const struct {
		DAT_IA_COUNTERS created;
		DAT_IA_COUNTERS freed;
	} counters[DAPL_TYPES] = { COUNTED(PZ),	 COUNTED(LMR), COUNTED(RMR), COUNTED(PSP),
				   COUNTED(RSP), COUNTED(EVD), COUNTED(EP),  COUNTED(SRQ) };
#undef COUNTED

	if (counters[type].freed)
		ia->counters[created ? counters[type].created : counters[type].freed]++;
}

void dapl_object_publish(struct dapl_object *obj, DAT_HANDLE_TYPE type, struct dapl_ia *ia)
{
	/* Someone with a stale handle may be reading this word. */
	if (obj->provider != &ia->provider->table)
		obj->provider = &ia->provider->table;
	dapl_assert_held(&ia->control->lock);
	__atomic_store_n(&obj->ia, ia, __ATOMIC_RELAXED);
	__atomic_store_n(&obj->control, ia->control, __ATOMIC_RELAXED);
	dapl_list_add(&ia->objects[type], &obj->link);
	count(ia, type, true);
	set_tag(obj, DAPL_TAG_LIVE + (uint32_t)type);
}

void dapl_object_retire(struct dapl_object *obj)
{
	dapl_assert_held(&obj->control->lock);
	count(obj->ia, (DAT_HANDLE_TYPE)(obj->tag - DAPL_TAG_LIVE), false);
	set_tag(obj, 0);
	dapl_stat_forget(obj);
	dapl_list_del(&obj->link);
}

void dapl_object_free(struct dapl_object *obj, DAT_HANDLE_TYPE type)
{
	const size_t lasting = lasting_size(type);
	struct pool *pool = &pools[type];

	ASAN_POISON_MEMORY_REGION((char *)obj + lasting, pool->stride - lasting);
	dapl_lock(&dapl_process_lock);
	dapl_list_add(&pool->freed, &obj->link);
	pool->freed_count++;
	dapl_unlock(&dapl_process_lock);
}

static uint32_t tag_of(DAT_HANDLE handle)
{
	const struct dapl_object *obj = handle;

	return (uintptr_t)handle < FIRST_POINTER ? 0 : __atomic_load_n(&obj->tag, __ATOMIC_ACQUIRE);
}

bool dapl_handle_has_tag(DAT_HANDLE handle, uint32_t tag)
{
	return tag_of(handle) == tag;
}

void *dapl_enter(struct dapl_guard *guard, DAT_HANDLE handle, DAT_HANDLE_TYPE type)
{
	const uint32_t tag = DAPL_TAG_LIVE + (uint32_t)type;
	struct dapl_object *obj = handle;
	struct dapl_control *control;

	if (tag_of(handle) != tag)
		return NULL;
	control = __atomic_load_n(&obj->control, __ATOMIC_RELAXED);
	dapl_control_lock(control);
	if (tag_of(handle) != tag || __atomic_load_n(&obj->control, __ATOMIC_RELAXED) != control) {
		dapl_control_unlock(control);
		return NULL;
	}
	guard->control = control;
	return obj;
}

void *dapl_object_get(DAT_HANDLE handle, DAT_HANDLE_TYPE type, const struct dapl_ia *ia)
{
	struct dapl_object *obj = handle;

	dapl_assert_held(&ia->control->lock);
	if (tag_of(handle) != DAPL_TAG_LIVE + (uint32_t)type ||
	    __atomic_load_n(&obj->ia, __ATOMIC_RELAXED) != ia)
		return NULL;
	return obj;
}

void dapl_object_inherit(struct dapl_object *obj)
{
	dapl_store(&obj->lock.word, 0);
	obj->tag += DAPL_TAG_INHERITED - DAPL_TAG_LIVE;
}

DAT_RETURN dapl_object_disown(DAT_HANDLE handle, DAT_HANDLE_TYPE type, DAT_RETURN error)
{
	if (!dapl_handle_has_tag(handle, DAPL_TAG_INHERITED + (uint32_t)type))
		return error;
	set_tag(handle, 0);
	return DAT_SUCCESS;
}

static struct dapl_object *enter_any(struct dapl_guard *guard, DAT_HANDLE handle)
{
	const uint32_t type = tag_of(handle) - DAPL_TAG_LIVE;

	return type < DAPL_TYPES ? dapl_enter(guard, handle, (DAT_HANDLE_TYPE)type) : NULL;
}

DAT_RETURN dapl_set_consumer_context(DAT_HANDLE handle, DAT_CONTEXT context)
{
	DAPL_GUARD(guard);
	struct dapl_object *obj = enter_any(&guard, handle);

	if (!obj)
		return DAPL_ERROR(DAT_INVALID_HANDLE, DAT_INVALID_HANDLE1);
	obj->context = context;
	return DAT_SUCCESS;
}

DAT_RETURN dapl_get_consumer_context(DAT_HANDLE handle, DAT_CONTEXT *context)
{
	DAPL_GUARD(guard);
	const struct dapl_object *obj = enter_any(&guard, handle);

	if (!obj)
		return DAPL_ERROR(DAT_INVALID_HANDLE, DAT_INVALID_HANDLE1);
	if (!context)
		return DAPL_BAD_ARG(2);
	*context = obj->context;
	return DAT_SUCCESS;
}

DAT_RETURN dapl_get_handle_type(DAT_HANDLE handle, DAT_HANDLE_TYPE *type)
{
	DAPL_GUARD(guard);
	const struct dapl_object *obj = enter_any(&guard, handle);

	if (!obj)
		return DAPL_ERROR(DAT_INVALID_HANDLE, DAT_INVALID_HANDLE1);
	if (!type)
		return DAPL_BAD_ARG(2);
	*type = (DAT_HANDLE_TYPE)(obj->tag - DAPL_TAG_LIVE);
	return DAT_SUCCESS;
}
