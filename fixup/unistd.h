/* SPDX-License-Identifier: BSD-2-Clause */
/* gettid() came with glibc 2.30. */
#include_next <unistd.h>
#include <config.h>

#if !HAVE_DECL_GETTID && !defined(gettid)
#include <sys/syscall.h>

#define gettid() ((pid_t)syscall(__NR_gettid))
#endif
