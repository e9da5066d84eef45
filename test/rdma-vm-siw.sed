# rdma-vm-setup's edits to siw's source. They change nothing until peer_to_peer is set.

# Make MPA's peer-to-peer mode (RFC 6581) a module parameter.
s/^extern const bool peer_to_peer;/extern bool peer_to_peer;/
s/^const bool peer_to_peer;/bool peer_to_peer;\nmodule_param(peer_to_peer, bool, 0644);/

# In that mode, listen for the peer's first frame before sending the reply that invites it.
# A frame that comes before siw listens is never read.
/^int siw_accept(/,/^}/ {
	/siw_sk_assign_rtr_upcalls(cep);/d
	s/^\trv = siw_send_mpareqrep(/\tif (wait_for_peer_rts)\n\t\tsiw_sk_assign_rtr_upcalls(cep);\n&/
}
