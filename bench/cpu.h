/* SPDX-License-Identifier: BSD-2-Clause */
/* Keeps a thread on one CPU. */
#ifndef BENCH_CPU_H
#define BENCH_CPU_H

#include <sched.h>
#include <stdlib.h>

#include "tools/common/report.h"

static inline void pin_thread(const char *cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(strtoul(cpu, NULL, 10), &set);
	if (sched_setaffinity(0, sizeof(set), &set))
		fatal("cannot run on CPU %s", cpu);
}

#endif
