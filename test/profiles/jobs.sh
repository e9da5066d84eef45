# The jobs under a driver's profile, for test/jobs.sh.
# shellcheck shell=bash disable=SC2154 # scripts/common.sh sets $build, and run-jobs $only

# mlx5 runs all of test/dapl-profiles. Each of the others runs the cases that concern it.
cases_of() { # DRIVER
	awk -v driver="$1" '{ for (i = 2; i <= NF; i++) if ($i == driver) printf "%s ", $1 }' <<-'CASES'
		ia_has_at_least_the_reads_of_one_ep                     irdma hfi1 bnxt_re qedr
		deepest_and_widest_ep_connects_and_so_does_netpipes     mlx4 irdma hfi1 cxgb4 bnxt_re qedr
		every_receive_that_the_deepest_ep_took_completes        qedr
		small_gathered_send_and_write_arrive_whole              irdma hfi1
		fenced_write_carries_what_the_read_before_it_brought    cxgb4
		rmrs_are_offered_exactly_where_windows_work             mlx4 irdma hfi1 cxgb4 bnxt_re qedr
		cqs_grow_in_step_with_the_queues_that_feed_them         cxgb4 bnxt_re
		queue_that_meets_the_locked_memory_limit_names_it       bnxt_re
		late_flushes_of_an_ended_connection_harm_nobody         hfi1 qedr
		qp_is_not_destroyed_while_another_thread_polls_its_cq   cxgb4 qedr
		disconnect_in_the_middle_of_a_message_loses_no_buffer_of_the_srq  mlx4 hfi1 qedr
		internal_error_of_one_qp_ends_its_connection_alone      cxgb4
	CASES
}

profile_tests() { "$build/test/dapl-profiles"; }

particular_cases() { CK_INCLUDE_TAGS=$(cases_of "$DAPL_TEST_PROFILE") profile_tests; }

# iWARP's rules need siw underneath.
iwarp_cases() { CK_INCLUDE_TAGS=read_into_a_local_buffer_works_or_is_refused_at_the_post profile_tests; }

# The data, SRQ, RMR and teardown suites.
profiled_suites() {
	LD_PRELOAD=libprofile.so LD_LIBRARY_PATH+=:$build/test/profiles/.libs \
		CK_INCLUDE_TAGS=${only:-send rdma completion_modes attributes srq rmr drain close} \
		"$build/test/dapl-test"
}

profiled() { DAPL_TEST_PROFILE=$1 on_adapter "${@:2}"; } # DRIVER ADAPTER FUNCTION...
