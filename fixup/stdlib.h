/* SPDX-License-Identifier: BSD-2-Clause */
/* reallocarray() came with glibc 2.26. */
#include_next <stdlib.h>
#include <config.h>

#if !HAVE_DECL_REALLOCARRAY && !defined(reallocarray) && defined(_STDLIB_H)
#include <errno.h>

static inline void *fixup_reallocarray(void *array, size_t count, size_t size)
{
	size_t bytes;

	if (!__builtin_mul_overflow(count, size, &bytes))
		return realloc(array, bytes);
	errno = ENOMEM;
	return NULL;
}
#define reallocarray fixup_reallocarray
#endif
