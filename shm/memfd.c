// SPDX-License-Identifier: BSD-2-Clause
/* The files that peers share: sealed, nameless, and not inherited. */
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "shm/device.h"

static const struct {
	const char *name;
	size_t size;
	int peer_protection;
} files[SHM_FILES] = {
	[SHM_FILE_KEYS] = { "dapl-ng-keys", sizeof(struct shm_keys), PROT_READ },
	[SHM_FILE_DOORBELLS] = { "dapl-ng-doorbells", sizeof(struct shm_doorbells),
				 PROT_READ | PROT_WRITE },
	[SHM_FILE_RINGS] = { "dapl-ng-rings", sizeof(struct shm_rings), PROT_READ | PROT_WRITE },
};

static void *map(enum shm_file kind, int fd, int protection)
{
	void *memory = mmap(NULL, files[kind].size, protection, MAP_SHARED, fd, 0);

	if (memory == MAP_FAILED)
		return NULL;
	madvise(memory, files[kind].size, MADV_DONTFORK);
	/* Most of it is never touched. */
	madvise(memory, files[kind].size, MADV_NOHUGEPAGE);
	return memory;
}

void shm_file_unmap(enum shm_file kind, const void *memory)
{
	if (memory)
		munmap((void *)memory, files[kind].size);
}

/* Past the limit, ftruncate() would kill the process with SIGXFSZ. */
static int resize(int fd, size_t size)
{
	struct rlimit limit;

	if (!getrlimit(RLIMIT_FSIZE, &limit) && limit.rlim_cur < size) {
		errno = EFBIG;
		return -1;
	}
	return ftruncate(fd, (off_t)size);
}

void *shm_file_create(enum shm_file kind, int *fd)
{
	const int file = dapl_fd_above_stdio(
		memfd_create(files[kind].name, MFD_CLOEXEC | MFD_ALLOW_SEALING));
	void *memory = NULL;
	int error;

	if (file < 0)
		return NULL;
	if (!resize(file, files[kind].size) &&
	    !fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW))
		memory = map(kind, file, PROT_READ | PROT_WRITE);
	if (!memory) {
		error = errno;
		close(file);
		errno = error;
		return NULL;
	}
	/* Linux 5.1 has this seal. Before it, peers keep to reading of their own accord. */
	if (!(files[kind].peer_protection & PROT_WRITE))
		fcntl(file, F_ADD_SEALS, F_SEAL_FUTURE_WRITE);
	fcntl(file, F_ADD_SEALS, F_SEAL_SEAL);
	*fd = file;
	return memory;
}

/* A file that could shrink, or run out of huge pages, would kill us with SIGBUS. */
void *shm_file_map(enum shm_file kind, int fd)
{
	const int seals = fcntl(fd, F_GET_SEALS);
	struct statfs system;
	struct stat status;

	if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstat(fd, &status) ||
	    (size_t)status.st_size != files[kind].size || fstatfs(fd, &system) ||
	    system.f_type == HUGETLBFS_MAGIC) {
		errno = EPROTO;
		return NULL;
	}
	return map(kind, fd, files[kind].peer_protection);
}
