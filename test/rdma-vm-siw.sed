# rdma-vm-setup's edits to siw's source.

# A request whose last segment has left succeeds, even if the peer closes at that moment. siw would
# fail it, and with it a stock client now and then, whatever the provider does. The answer to a read
# is left as it is: the provider copes with that, and a test shows it.
/^static int siw_qp_sq_proc_tx(/,/^}/ {
	s/if (unlikely(c_tx->tx_suspend)) {/if (c_tx->tx_suspend \&\& (tx_type(wqe) == SIW_OP_READ_RESPONSE || !(c_tx->pkt.ctrl.ddp_rdmap_ctrl \& DDP_FLAG_LAST))) {/
}

# Make MPA's peer-to-peer mode (RFC 6581) a module parameter, which is off at first.
s/^extern const bool peer_to_peer;/extern bool peer_to_peer;/
s/^const bool peer_to_peer;/bool peer_to_peer;\nmodule_param(peer_to_peer, bool, 0644);/

# Listen for the peer's first frame before sending the reply that invites it. A frame that comes
# before siw listens is not read until another follows.
/^int siw_accept(/,/^}/ {
	/siw_sk_assign_rtr_upcalls(cep);/d
	/siw_qp_socket_assoc(cep, qp);/d
	s/^\trv = siw_send_mpareqrep(/\tif (wait_for_peer_rts)\n\t\tsiw_sk_assign_rtr_upcalls(cep);\n\telse\n\t\tsiw_qp_socket_assoc(cep, qp);\n&/
}

# A deregistration waits for a segment that is being copied into the region.
/^void siw_mr_drop_mem(/,/^}/ {
	s/^\tsiw_mem_put(mem);/\tif (kref_read(\&mem->ref) > 1)\n\t\tsynchronize_rcu_expedited();\n&/
}

# One thread at a time sends for a QP. When the socket fills, an acknowledgement can start siw's own
# thread before the one that posted has left, and the two then garble the stream.
s/^\tspinlock_t sq_lock;/&\n\tstruct mutex tx_lock;/
s/^\tspin_lock_init(&qp->sq_lock);/&\n\tmutex_init(\&qp->tx_lock);/
/^int siw_qp_sq_process(/,/^}/ {
	s/^next_wqe:/\tguard(mutex)(\&qp->tx_lock);\n\tif (wqe->wr_status == SIW_WR_IDLE)\n\t\treturn 0;\n&/
}
