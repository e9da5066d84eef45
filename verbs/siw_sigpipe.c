// SPDX-License-Identifier: BSD-2-Clause
/* siw sends without MSG_NOSIGNAL, so a post to a peer that has just died could end the process. */
#include <signal.h>

#include "verbs/verbs.h"

/* A program that blocks the signal itself may have one pending, which is not ours to take. */
int verbs_post_send_quietly(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad)
{
	const struct dapl_cancel cancel = dapl_cancel_disable();
	sigset_t sigpipe, saved;
	int error;

	sigemptyset(&sigpipe);
	sigaddset(&sigpipe, SIGPIPE);
	pthread_sigmask(SIG_BLOCK, &sigpipe, &saved);
	error = ibv_post_send(qp, wr, bad);
	if (!sigismember(&saved, SIGPIPE)) {
		sigtimedwait(&sigpipe, NULL, &(struct timespec){ 0 });
		pthread_sigmask(SIG_SETMASK, &saved, NULL);
	}
	dapl_cancel_restore(&cancel);
	return error;
}
