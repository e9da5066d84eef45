/* SPDX-License-Identifier: BSD-2-Clause */
/* memfd_create() came with glibc 2.27. Before Linux 3.17 and RHEL 7.2, it fails with ENOSYS. */
#include_next <sys/mman.h>
#include <config.h>

#if !HAVE_DECL_MEMFD_CREATE && !defined(memfd_create)
#include <sys/syscall.h>
#include <unistd.h>

#define MFD_CLOEXEC 0x0001U
#define MFD_ALLOW_SEALING 0x0002U
#define memfd_create(name, flags) ((int)syscall(__NR_memfd_create, name, flags))
#endif
