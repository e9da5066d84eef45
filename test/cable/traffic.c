// SPDX-License-Identifier: BSD-2-Clause
/* Traffic on links that lose packets, or go silent. Each test uses rxe and siw at once. */
#include "cable.h"

enum {
	LOSSY_ROUNDS = 30,
	WRITE_BYTES = SIDE_BYTES / 3, /* more than a page */
};

static void write_and_reuse(struct peer other, struct side *s)
{
	const DAT_RMR_TRIPLET mine = remote_at(&s->mem, WRITE_BYTES, WRITE_BYTES);
	DAT_RMR_TRIPLET theirs;

	peer_tell(other, &mine, sizeof(mine));
	peer_hear(other, &theirs, sizeof(theirs));
	OK(post_recv(s, SIDE_BYTES - 1, 1, 1));
	link_establish(other, s);
	links_impair("delay 100ms");
	keep_step(other);

	fill(s->mem.bytes, WRITE_BYTES, is_near());
	OK(post_write(s, 0, theirs, 2));
	expect_done(s->request_evd, 2);
	memset(s->mem.bytes, 0, WRITE_BYTES);
	OK(post_send(s, 0, 1, 3));
	expect_done(s->request_evd, 3);
	expect_done(s->recv_evd, 1);
	links_impair("");
	keep_step(other);
	ck_assert(is_filled(s->mem.bytes + WRITE_BYTES, WRITE_BYTES, !is_near()));
}

/* siw completes a write once TCP has it, when its packets may still be waiting for the link. */
TEST(source_of_a_completed_write_may_be_reused)
{
	const struct peer other = meet();

	links_mend();
	links_impair("");
	for (int link = 0; link < LINKS; link++) {
		struct side *s = link_open(link);

		write_and_reuse(other, s);
		side_close(s);
	}
	links_mend();
}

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
