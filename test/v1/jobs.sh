# The jobs of DAT 1.2, and that of a real MPI. test/jobs.sh sources this.
# shellcheck shell=bash disable=SC2154 # scripts/common.sh sets $build

need_mpi() {
	[[ -n ${MPICC:-} && -n ${MPIEXEC:-} ]] || echo "MPICC and MPIEXEC are not set"
}

# The adapters are the same, under lines as compat-dapl wrote them.
v1_suites() { # ADAPTER
	use_adapter "$1" libdaplcma.so.1
	sed -i 's/ u2\.0 / u1.2 /' "$DAT_OVERRIDE"
	export LD_LIBRARY_PATH=$build/.libs DAPL_TEST_IA=${adapters[0]}
	[ -z "${adapters[1]:-}" ] || export DAPL_TEST_IA2=${adapters[1]}
	[ -z "$only" ] || export CK_RUN_SUITE=$only
	"$build/test/dapl-test-v1"
}

v1_instructions() { cd "$build" && "$top/test/v1/instructions"; }

# The launcher must pass LD_LIBRARY_PATH on, or the ranks use the installed libraries.
mpi_job() { LD_LIBRARY_PATH=$build/.libs${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} "$top/test/mpi/run"; }
