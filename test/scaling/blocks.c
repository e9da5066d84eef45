// SPDX-License-Identifier: BSD-2-Clause
/* The function that the compiler has the provider call in each of its basic blocks. */
#include <stdatomic.h>

#include "blocks.h"

static _Thread_local uint64_t of_thread;
static _Atomic uint64_t of_process;

void count_block(void) __asm__("__sanitizer_cov_trace_pc");

void count_block(void)
{
	of_thread++;
	atomic_fetch_add_explicit(&of_process, 1, memory_order_relaxed);
}

uint64_t blocks_of_thread(void)
{
	return of_thread;
}

uint64_t blocks_of_process(void)
{
	return atomic_load(&of_process);
}
