/* SPDX-License-Identifier: BSD-2-Clause */
/* Count the basic blocks that the provider runs. It is built with -fsanitize-coverage=trace-pc. */
#ifndef TEST_SCALING_BLOCKS_H
#define TEST_SCALING_BLOCKS_H

#include <stdint.h>

uint64_t blocks_of_thread(void);
uint64_t blocks_of_process(void);

#endif
