// SPDX-License-Identifier: BSD-2-Clause
/*
 * Replace malloc() in the program that links this, as MVAPICH2 does. Such an allocator is older
 * than aligned_alloc(), so a block from there, or from any other way round it, is fatal to free.
 */
#include <errno.h>
#include <malloc.h>
#include <stddef.h>

#include "harness.h"

/* A sanitizer has to be the allocator itself. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
static const bool replaced;
#else
static const bool replaced = true;

/* No block is used twice, so each starts as zeros. Its size lies just before it. */
static _Alignas(max_align_t) unsigned char heap[128 << 20];
static atomic_size_t heap_used;

static size_t *size_of(void *block)
{
	if ((uintptr_t)block - (uintptr_t)heap >= sizeof(heap))
		abort();
	return (size_t *)block - 1;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the headers' are reserved. */
void *memalign(size_t alignment, size_t size)
{
	const size_t room = sizeof(size) + alignment + size;
	const size_t at = size < sizeof(heap) ? atomic_fetch_add(&heap_used, room) : sizeof(heap);
	unsigned char *block;

	if (size >= sizeof(heap) || at + room > sizeof(heap)) {
		errno = ENOMEM;
		return NULL;
	}
	block = heap + at + sizeof(size);
	block += -(uintptr_t)block % alignment;
	*size_of(block) = size;
	return block;
}

int posix_memalign(void **block, size_t alignment, size_t size)
{
	*block = memalign(alignment, size);
	return *block ? 0 : ENOMEM;
}

void *calloc(size_t count, size_t size)
{
	size_t total;

	return memalign(_Alignof(max_align_t),
			__builtin_mul_overflow(count, size, &total) ? SIZE_MAX : total);
}

/* Junk in new and in freed blocks shows up code that counts on what the C library leaves there. */
void *malloc(size_t size)
{
	void *block = memalign(_Alignof(max_align_t), size);

	return block ? memset(block, 0xa5, size) : NULL;
}

void free(void *block)
{
	if (block)
		memset(block, 0x5a, *size_of(block));
}

void *realloc(void *block, size_t size)
{
	void *moved = malloc(size);

	if (moved && block) {
		memcpy(moved, block, size < *size_of(block) ? size : *size_of(block));
		free(block);
	}
	return moved;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
#endif

TEST(library_takes_nothing_from_the_c_librarys_allocator)
{
	struct pair p;

	if (!replaced)
		SKIP("a sanitizer is the allocator");
	p = pair_connect();
	pair_ping(p);
	ck_assert_uint_eq(mallinfo2().uordblks + mallinfo2().hblkhd, 0);
	pair_close(p);
}
