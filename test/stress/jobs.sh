# The sanitizers' jobs, for test/jobs.sh.
# shellcheck shell=bash disable=SC2154 # scripts/common.sh sets $build, and run-jobs $scratch

declare -A sanitizer_flags=(
	[asan]='-fsanitize=address,undefined -fno-sanitize-recover=all'
	[tsan]='-fsanitize=thread -Wno-tsan'
)

# A guest cannot build, so these do, before any job starts. Such a build has few of the targets.
need_asan() { build_sanitized asan test/dapl-faults; }
need_tsan() { build_sanitized tsan; }

build_sanitized() { # SANITIZER [TARGET...]
	pkg-config check || return 0
	local build=$build/variants/$1
	configure_build CPPFLAGS=-DDAPL_CHECK_LOCKS CFLAGS="-Og -g1 ${sanitizer_flags[$1]}"
	quietly make -C "$build" -j"$(nproc)" libdaplofa.la test/dapl-test test/dapl-race \
		test/unload/unload "${@:2}"
}

# Runs each function, and adds up their summaries. One that fails without saying so counts too.
in_turn() { # FUNCTION...
	local step status=0
	for step; do
		("$step") 2>&1 || status=1
	done >"$scratch/output"
	awk '/^[0-9]+ passed, [0-9]+ failed/ { passed += $1; failed += $3; skipped += $5; next }
		{ print }
		END { printf "%d passed, %d failed, %d skipped\n", passed, failed, skipped }' \
		"$scratch/output"
	return "$status"
}

on_adapter() { # ADAPTER FUNCTION...
	use_adapter "$1" "$build/.libs/libdaplofa.so.2"
	export LD_LIBRARY_PATH=$build/.libs DAPL_TEST_IA=${adapters[0]}
	in_turn "${@:2}"
}

sanitized() { # SANITIZER ADAPTER FUNCTION...
	build=$build/variants/$1
	export TSAN_OPTIONS=halt_on_error=1 UBSAN_OPTIONS=print_stacktrace=1
	# This also keeps frames off the real stack, where pthread_cancel would leave them poisoned.
	export ASAN_OPTIONS=detect_stack_use_after_return=1
	on_adapter "${@:2}"
}

all_suites() { "$build/test/dapl-test"; }

# What ThreadSanitizer cannot follow. doc/testing.md gives the reasons.
beyond_tsan='forked_children_do_not_harm_the_parents_traffic
atomics_return_the_old_value_and_need_their_own_privilege
target_polls_the_tail_of_a_write_or_a_send_and_reuses_the_slot'

tsan_suites() { CK_EXCLUDE_TAGS=${beyond_tsan//$'\n'/ } all_suites; }

faults() { "$build/test/dapl-faults"; }
race() { "$build/test/dapl-race"; }
ring_race() { through_rings race; }

# A guest takes half a second to fork a sanitized process, so there the tests share one.
# Read the first failure: what it leaves open fails the tests that follow.
short_faults() { CK_FORK=no DAPL_FAULTS_ONCE=1 faults; }
short_race() { CK_FORK=no DAPL_RACE_CONNECTIONS=${DAPL_RACE_CONNECTIONS:-100} race; }
data_suites() { CK_FORK=no CK_INCLUDE_TAGS='send rdma threads' all_suites; }
teardown_suites() { CK_INCLUDE_TAGS='close drain srq rmr removal' all_suites; }
