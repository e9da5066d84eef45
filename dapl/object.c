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

static struct pool pools[DAPL_TYPES];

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

	if (!pool->stride) {
		pool->stride = (size + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE;
		dapl_list_init(&pool->freed);
	}
	obj = pool_take(pool);
	if (!obj)
		return NULL;
	ASAN_UNPOISON_MEMORY_REGION(obj, size);
	memset((char *)obj + lasting, 0, size - lasting);
	obj->context.as_64 = 0;
	return obj;
}

static void set_tag(struct dapl_object *obj, uint32_t tag)
{
	dapl_lock(&obj->lock);
	obj->tag = tag;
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
	obj->ia = ia;
	dapl_list_add(&ia->objects[type], &obj->link);
	count(ia, type, true);
	set_tag(obj, DAPL_TAG_LIVE + (uint32_t)type);
}

void dapl_object_retire(struct dapl_object *obj)
{
	count(obj->ia, (DAT_HANDLE_TYPE)(obj->tag - DAPL_TAG_LIVE), false);
	set_tag(obj, 0);
	dapl_list_del(&obj->link);
}

void dapl_object_free(struct dapl_object *obj, DAT_HANDLE_TYPE type)
{
	const size_t lasting = lasting_size(type);
	struct pool *pool = &pools[type];

	dapl_list_add(&pool->freed, &obj->link);
	pool->freed_count++;
	ASAN_POISON_MEMORY_REGION((char *)obj + lasting, pool->stride - lasting);
}

static bool has_tag(DAT_HANDLE handle, uint32_t tag)
{
	const struct dapl_object *obj = handle;

	return (uintptr_t)handle >= FIRST_POINTER && obj->tag == tag;
}

void *dapl_object_get(DAT_HANDLE handle, DAT_HANDLE_TYPE type, const struct dapl_ia *ia)
{
	struct dapl_object *obj = handle;

	if (!has_tag(handle, DAPL_TAG_LIVE + (uint32_t)type) || (ia && obj->ia != ia))
		return NULL;
	return obj;
}

void dapl_object_inherit(struct dapl_object *obj)
{
	obj->lock = (struct dapl_lock){ 0 };
	obj->tag += DAPL_TAG_INHERITED - DAPL_TAG_LIVE;
}

DAT_RETURN dapl_object_disown(DAT_HANDLE handle, DAT_HANDLE_TYPE type, DAT_RETURN error)
{
	if (!has_tag(handle, DAPL_TAG_INHERITED + (uint32_t)type))
		return error;
	set_tag(handle, 0);
	return DAT_SUCCESS;
}

static struct dapl_object *any_object(DAT_HANDLE handle)
{
	for (int type = 0; type < DAPL_TYPES; type++)
		if (dapl_object_get(handle, (DAT_HANDLE_TYPE)type, NULL))
			return handle;
	return NULL;
}

DAT_RETURN dapl_set_consumer_context(DAT_HANDLE handle, DAT_CONTEXT context)
{
	DAPL_CONTROL();
	struct dapl_object *obj = any_object(handle);

	if (!obj)
		return DAPL_ERROR(DAT_INVALID_HANDLE, DAT_INVALID_HANDLE1);
	obj->context = context;
	return DAT_SUCCESS;
}

DAT_RETURN dapl_get_consumer_context(DAT_HANDLE handle, DAT_CONTEXT *context)
{
	DAPL_CONTROL();
	const struct dapl_object *obj = any_object(handle);

	if (!obj)
		return DAPL_ERROR(DAT_INVALID_HANDLE, DAT_INVALID_HANDLE1);
	if (!context)
		return DAPL_BAD_ARG(2);
	*context = obj->context;
	return DAT_SUCCESS;
}

DAT_RETURN dapl_get_handle_type(DAT_HANDLE handle, DAT_HANDLE_TYPE *type)
{
	DAPL_CONTROL();
	const struct dapl_object *obj = any_object(handle);

	if (!obj)
		return DAPL_ERROR(DAT_INVALID_HANDLE, DAT_INVALID_HANDLE1);
	if (!type)
		return DAPL_BAD_ARG(2);
	*type = (DAT_HANDLE_TYPE)(obj->tag - DAPL_TAG_LIVE);
	return DAT_SUCCESS;
}
