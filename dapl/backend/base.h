/* SPDX-License-Identifier: BSD-2-Clause */
/* Compiler hints and return codes, for every file of the provider. */
#ifndef DAPL_BACKEND_BASE_H
#define DAPL_BACKEND_BASE_H

#include <assert.h>
#include <errno.h>
#include <netinet/in.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <dat2/udat.h>
#include <dat2/dat_registry.h>
#include <dat2/dat_ib_extensions.h>

#define likely(x) __builtin_expect(!!(x), 1)
#define unlikely(x) __builtin_expect(!!(x), 0)
#define DAPL_COLD __attribute__((cold, noinline))
#define DAPL_NOINLINE __attribute__((noinline))
#define DAPL_INLINE inline __attribute__((always_inline))

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define container_of(ptr, type, member) ((type *)(void *)((char *)(ptr)-offsetof(type, member)))

#define dapl_load(ptr) atomic_load_explicit(ptr, memory_order_relaxed)
#define dapl_store(ptr, value) atomic_store_explicit(ptr, value, memory_order_relaxed)
#define dapl_load_acquire(ptr) atomic_load_explicit(ptr, memory_order_acquire)
#define dapl_store_release(ptr, value) atomic_store_explicit(ptr, value, memory_order_release)

#define DAPL_ERROR(type, subtype) ((DAT_RETURN)(DAT_CLASS_ERROR | (type) | (subtype)))
#define DAPL_BAD_HANDLE(role) DAPL_ERROR(DAT_INVALID_HANDLE, DAT_INVALID_HANDLE_##role)
#define DAPL_BAD_ARG(position) DAPL_ERROR(DAT_INVALID_PARAMETER, DAT_INVALID_ARG1 + (position)-1)
#define DAPL_BAD_STATE(what) DAPL_ERROR(DAT_INVALID_STATE, DAT_INVALID_STATE_##what)
#define DAPL_NO_RESOURCE(what) DAPL_ERROR(DAT_INSUFFICIENT_RESOURCES, DAT_RESOURCE_##what)
#define DAPL_UNSUPPORTED DAPL_ERROR(DAT_MODEL_NOT_SUPPORTED, DAT_NO_SUBTYPE)
#define DAPL_ABSENT DAPL_ERROR(DAT_PROVIDER_NOT_FOUND, DAT_NAME_NOT_REGISTERED)

static DAPL_INLINE bool dapl_range_holds(uint64_t start, uint64_t size, uint64_t address,
					 uint32_t length)
{
	const uint64_t offset = address - start;

	return offset <= size && offset + length <= size;
}

static inline DAT_BOOLEAN dapl_boolean(bool value)
{
	return value ? DAT_TRUE : DAT_FALSE;
}

#endif
