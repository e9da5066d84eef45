/* SPDX-License-Identifier: BSD-2-Clause */
/* mallinfo2() came with glibc 2.33. The tests use it, on heaps that an int can measure. */
#include_next <malloc.h>
#include <config.h>

#if !HAVE_DECL_MALLINFO2
#define mallinfo2 mallinfo
#endif
