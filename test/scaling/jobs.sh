# The jobs that count what calls cost, for test/jobs.sh.
# shellcheck shell=bash disable=SC2154 # scripts/common.sh sets $build, and run-jobs $only

# A guest cannot build, so this does. configure could link nothing with these flags.
need_counted() {
	local build=$build/variants/counted
	configure_build
	quietly make -C "$build" -j"$(nproc)" CFLAGS='-Og -fsanitize-coverage=trace-pc' \
		libdaplofa.la libdaploscm.la libdaploucm.la
}

scaling() { # ADAPTER
	local libraries=$build/variants/counted/.libs
	use_adapter "$1" "$libraries/libdaplofa.so.2"
	[ -z "$only" ] || export CK_RUN_CASE=$only
	LD_LIBRARY_PATH=$libraries DAPL_TEST_IA=${adapters[0]} "$build/test/dapl-scaling"
}
