// SPDX-License-Identifier: BSD-2-Clause
/* Nothing tells ucm that a peer has died, so its requests wait, and datstat says so. */
#include <unistd.h>

#include "datstat.h"
#include "support.h"

static void offer_memory(struct peer parent)
{
	struct side *s = side_on("ucm");
	const DAT_RMR_TRIPLET target = remote_at(&s->mem, 0, 8);

	peer_serve(parent, s);
	peer_tell(parent, &target, sizeof(target));
	peer_await(parent);
}

TEST(write_that_the_peer_does_not_answer_is_named)
{
	const struct peer server = peer_start(offer_memory);
	struct side *s = side_on("ucm");
	DAT_RMR_TRIPLET target;

	peer_connect(server, s);
	peer_hear(server, &target, sizeof(target));
	peer_kill(server);
	OK(post_write(s, 0, target, 1));
	expect_status(datstat_until(getpid(), "has not finished in"), 1);
	side_close(s);
}
