/* SPDX-License-Identifier: BSD-2-Clause */
/* The server as a child process, which never outlives its parent. */
#ifndef DATPERF_CHILD_H
#define DATPERF_CHILD_H

#include <stdbool.h>

/* Forks, and returns true in the child. Call it before any thread exists. */
bool child_start(void);
/* Waits for the child, and exits unless it succeeded. */
void child_join(void);

#endif
