// SPDX-License-Identifier: BSD-2-Clause
/* Reading a fuzzer's input, and reporting on its claims and goals. */
#include <stdio.h>
#include <stdlib.h>

#include "fuzz.h"

uint64_t take(struct input *in, size_t bytes)
{
	uint64_t value = 0;

	for (size_t i = 0; i < bytes && in->left; i++, in->left--)
		value |= (uint64_t)*in->next++ << 8 * i;
	return value;
}

unsigned int choose(struct input *in, size_t count)
{
	return (unsigned int)(take(in, 1) % count);
}

uint64_t spoil(struct input *in, uint64_t right)
{
	switch (choose(in, 256)) {
	case 1:
		return right + 1;
	case 2:
		return right - 1;
	case 3:
		return right + (uint64_t)(int16_t)take(in, 2);
	case 4:
		return take(in, 8);
	default:
		return right;
	}
}

/* Not on stderr, which test/fuzz/run closes to the product's complaints. */
void refute(const char *file, int line, const char *claim)
{
	printf("%s:%d: this is false: %s\n", file, line, claim);
	fflush(stdout);
	abort();
}

extern const struct goal *const __start_goals[], *const __stop_goals[];

__attribute__((destructor)) static void print_goals(void)
{
	for (const struct goal *const *entry = __start_goals; entry != __stop_goals; entry++)
		printf("goal %8lu  %s\n", (*entry)->count, (*entry)->what);
}
