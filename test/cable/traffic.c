// SPDX-License-Identifier: BSD-2-Clause
/* Traffic on links that lose packets, or go silent. Each test uses rxe and siw at once. */
#include "cable.h"

enum {
	LOSSY_ROUNDS = 30
};

TEST(data_is_intact_under_loss_and_delay)
{
	const struct peer other = streams_connect("7");

	links_impair("loss 2%% delay 2ms");
	keep_step(other);
	for (int link = 0; link < LINKS; link++)
		stream_start(&streams[link], LOSSY_ROUNDS);
	for (int link = 0; link < LINKS; link++) {
		if (!stream_join(&streams[link])) {
			expect_ended(streams[link].side->conn_evd); /* for the line that says why */
			ck_abort_msg("eth%d failed in round %u", link, streams[link].rounds_done);
		}
		ck_assert(link_has_dropped(link));
	}
	links_mend();
	keep_step(other);
	for (int link = 0; link < LINKS; link++) {
		if (is_near())
			OK(dat_ep_disconnect(streams[link].side->ep, DAT_CLOSE_GRACEFUL_FLAG));
		expect_event(streams[link].side->conn_evd, DAT_CONNECTION_EVENT_DISCONNECTED);
		stream_close(&streams[link]);
	}
}

/* As behind a switch: both ports stay up, so only the silence tells. */
TEST(pulled_cable_breaks_both_ends)
{
	const struct peer other = streams_start_endless();

	links_impair("loss 100%%");
	streams_expect_broken();
	keep_step(other);
	links_mend();
}
