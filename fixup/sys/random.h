/* SPDX-License-Identifier: BSD-2-Clause */
/* getrandom() came with glibc 2.25. Before Linux 3.17 and RHEL 7.4, it fails with ENOSYS. */
#include <config.h>

#if HAVE_DECL_GETRANDOM
#include_next <sys/random.h>
#elif !defined(getrandom)
#include <sys/syscall.h>
#include <unistd.h>

#define GRND_NONBLOCK 0x0001
#define getrandom(buffer, size, flags) ((ssize_t)syscall(__NR_getrandom, buffer, size, flags))
#endif
