// SPDX-License-Identifier: BSD-2-Clause
/*
 * The memory of a connected endpoint with default attributes. This program stands in front of
 * glibc's allocator, and tells DAT's blocks from rdma-core's by the caller. Prints NAME VALUE
 * lines.
 */
#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "bench/rig.h"

enum {
	PAIRS = 128,
	MAX_BLOCKS = 64 * PAIRS
};

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_memalign(size_t alignment, size_t size);
void __libc_free(void *block);

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* guards the blocks */
static void *blocks[MAX_BLOCKS];			 /* DAT's live ones */
static size_t block_count;
static _Atomic bool watching;
static _Atomic size_t pool_bytes; /* DAT's private mappings, which it keeps */

static bool is_dat(const void *caller)
{
	static const char *const names[] = { "/libdaplo", "/libdat2.", "/libscm.", "/libucm." };
	Dl_info info;

	if (!watching || !dladdr(caller, &info))
		return false;
	for (size_t i = 0; i < sizeof(names) / sizeof(*names); i++)
		if (strstr(info.dli_fname, names[i]))
			return true;
	return false;
}

static void *note(void *block, const void *caller)
{
	if (!block || !is_dat(caller))
		return block;
	pthread_mutex_lock(&lock);
	if (block_count == MAX_BLOCKS)
		abort();
	blocks[block_count++] = block;
	pthread_mutex_unlock(&lock);
	return block;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's are reserved */
void *malloc(size_t size)
{
	return note(__libc_malloc(size), __builtin_return_address(0));
}

void *calloc(size_t count, size_t size)
{
	return note(__libc_calloc(count, size), __builtin_return_address(0));
}

void *aligned_alloc(size_t alignment, size_t size)
{
	return note(__libc_memalign(alignment, size), __builtin_return_address(0));
}

int posix_memalign(void **out, size_t alignment, size_t size)
{
	*out = note(__libc_memalign(alignment, size), __builtin_return_address(0));
	return *out ? 0 : ENOMEM;
}

void free(void *block)
{
	pthread_mutex_lock(&lock);
	for (size_t i = 0; i < block_count; i++)
		if (blocks[i] == block)
			blocks[i] = blocks[--block_count];
	pthread_mutex_unlock(&lock);
	__libc_free(block);
}

static void *move(void *old, size_t size, const void *caller)
{
	void *block = note(__libc_malloc(size), caller);

	if (block && old) {
		const size_t had = malloc_usable_size(old);

		memcpy(block, old, had < size ? had : size);
		free(old);
	}
	return block;
}

void *realloc(void *old, size_t size)
{
	return move(old, size, __builtin_return_address(0));
}

void *reallocarray(void *old, size_t count, size_t size)
{
	return move(old, count * size, __builtin_return_address(0));
}

void *mmap(void *address, size_t length, int protection, int flags, int fd, off_t offset)
{
	if ((flags & MAP_PRIVATE) && is_dat(__builtin_return_address(0)))
		pool_bytes += length;
	return (void *)syscall(SYS_mmap, address, length, protection, flags, fd, offset);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

/* With the allocator's word in front of each block. */
static double own_bytes(void)
{
	size_t bytes = 0;

	pthread_mutex_lock(&lock);
	for (size_t i = 0; i < block_count; i++)
		bytes += malloc_usable_size(blocks[i]) + sizeof(size_t);
	pthread_mutex_unlock(&lock);
	return (double)bytes;
}

static double heap_bytes(void)
{
	const struct mallinfo2 info = mallinfo2();

	return (double)(info.uordblks + info.hblkhd);
}

/* Shared with a device or a peer. */
static double mapped_bytes(void)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	double bytes = 0;
	char line[4352];

	if (!maps)
		fatal("cannot read /proc/self/maps: %s", strerror(errno));
	while (fgets(line, sizeof(line), maps)) {
		char *rest;
		const uint64_t start = strtoull(line, &rest, 16);
		const uint64_t end = strtoull(rest + 1, &rest, 16);

		if (rest[strlen(" rwx")] == 's')
			bytes += (double)(end - start);
	}
	fclose(maps);
	return bytes;
}

int main(int argc, char **argv)
{
	double heap, mapped, own;
	struct lane lane;
	struct rig rig;

	if (argc != 2)
		bad_usage("give an adapter's name");
	rig_open(&rig, argv[1]);
	lane_open(&rig, &lane, 1);
	pair_connect(&rig, &lane);

	mapped = mapped_bytes();
	heap = heap_bytes();
	watching = true;
	for (int i = 0; i < PAIRS; i++)
		pair_connect(&rig, &lane);
	own = own_bytes();
	heap = heap_bytes() - heap;
	if (own < 1)
		fatal("saw no allocation by the provider");
	printf("own-bytes %g\n", (own + (double)pool_bytes) / (2 * PAIRS));
	printf("other-heap %g\n", (heap - own) / (2 * PAIRS));
	printf("shared-maps %g\n", (mapped_bytes() - mapped) / (2 * PAIRS));
	rig_close(&rig);
	return EXIT_SUCCESS;
}
