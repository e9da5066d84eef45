// SPDX-License-Identifier: BSD-2-Clause
/* A peer that loses its power. */
#include <stdio.h>

#include "cable.h"

/* test/cable/end runs this last, and powers the far machine off when it reads the line. */
TEST(powered_off_peer_breaks_the_connection)
{
	streams_start_endless();
	if (!is_near())
		puts("ready to power off");
	streams_expect_broken();
}
