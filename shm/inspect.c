// SPDX-License-Identifier: BSD-2-Clause
/* What datstat is told of a connection. */
#include <sys/syscall.h>
#include <unistd.h>

#include "shm/cm.h"

void shm_id_inspect(struct dapl_cm_id *base, struct dapl_conn_status *status)
{
	const struct shm_id *id = shm_id_of(base);

	status->peer_pid = id->channel.pid;
	if (id->state == SHM_ID_IDLE || id->state == SHM_ID_AWAITING_CLEAR)
		status->step = DAPL_STEP_LISTENER;
	else if (id->state == SHM_ID_SENDING_REQUEST || id->state == SHM_ID_SENDING_ACCEPT)
		status->step = DAPL_STEP_DESCRIPTORS;
}

/* It goes through the conditions of shm_probe() again, so the data path need keep no reason. */
static enum dapl_fallback explain_fallback(const struct shm_qp *qp, int32_t *error)
{
	const struct shm_qp_address *peer = &qp->channel.peer;
	uint64_t value;
	const struct iovec local = { &value, sizeof(value) };
	const struct iovec remote = { (void *)(uintptr_t)peer->probe_address, sizeof(value) };

	if (!qp->qp.hca->settings.shm_direct)
		return DAPL_FALLBACK_SETTING;
	if (!peer->probe_address)
		return DAPL_FALLBACK_PEER_SETTING;
	if (syscall(SYS_tgkill, qp->channel.pid, (pid_t)peer->thread, 0))
		return DAPL_FALLBACK_NAMESPACE;
	if (process_vm_readv((pid_t)peer->thread, &local, 1, &remote, 1, 0) < 0)
		*error = errno;
	return DAPL_FALLBACK_KERNEL;
}

void shm_qp_inspect(struct dapl_qp *base, struct dapl_conn_status *status)
{
	struct shm_qp *qp = shm_qp_of(base);

	status->peer_qp = qp->channel.peer.qp_number;
	status->starved = atomic_load(&qp->rx.starved);
	if (!dapl_load(&qp->reads_directly) || !dapl_load(&qp->writes_directly))
		status->fallback = explain_fallback(qp, &status->fallback_error);
}
