// SPDX-License-Identifier: BSD-2-Clause
/* The counted work, through DAT. */
#include "bench/count.h"
#include "bench/rig.h"

static struct lane lane;
static struct pair pair;

static void counted_post(void)
{
	lane_post(&lane, pair);
}

static bool counted_take_receive(void)
{
	return take_completion(lane.receives);
}

static bool counted_take_send(void)
{
	return take_completion(lane.sends);
}

void count_dat(char *adapter, int queues)
{
	const struct work work = { &lane.in, &lane.out, counted_post, counted_take_receive,
				   counted_take_send };
	struct rig rig;

	rig_open(&rig, adapter);
	lane_open(&rig, &lane, queues);
	pair = pair_connect(&rig, &lane);
	count_rounds(&work, queues);
	pair_close(&rig, pair);
	rig_close(&rig);
}
