# The jobs on other systems, for test/jobs.sh.
# shellcheck shell=bash disable=SC2154 # scripts/common.sh sets $build and $top

need_conda() {
	need_programs micromamba
	[ "$HOSTTYPE" = x86_64 ] || echo "the toolchains are those of x86-64"
}

need_cross() { need_programs {aarch64,powerpc64le}-linux-gnu-gcc qemu-{aarch64,ppc64le}; }

# The product is optimised, since warnings and orderings depend on that. The tests need not be.
on_system() { # SYSTEM FUNCTION...
	local system=$1 emulator=() toolchain
	if ! toolchain=$("$top/test/systems/toolchain" "$system"); then
		echo "skipped job: the toolchain for $system cannot be fetched"
		echo "0 passed, 0 failed, 1 skipped"
		return
	fi
	export DAPL_BUILD_DIR=$build
	"$top/test/systems/build" "$system" &&
		"$top/test/systems/build" "$system" CFLAGS=-O0 test/{dapl-test,unload/unload} \
			test/{shm/suite,registry/suite,registry/libdattiny.la} || return
	build=$build/systems/$system
	if [[ $system = glibc* ]]; then
		export GCONV_PATH=$toolchain/x86_64-conda-linux-gnu/sysroot/usr/lib64/gconv
	else
		emulator=("qemu-$system" -L "$toolchain")
	fi
	[ -z "$only" ] || export CK_INCLUDE_TAGS=$only
	on_adapter built-in "${@:2}"
}

registry_suite() {
	env -u CK_INCLUDE_TAGS -u CK_EXCLUDE_TAGS "${emulator[@]}" "$build/test/registry/suite" |
		awk '{ print }
			/^[0-9]+%: Checks/ { run = $3 + 0; bad = $5 + $7 }
			END { printf "%d passed, %d failed\n", run - bad, run ? bad : 1 }'
}

shm_suites() { "${emulator[@]}" "$build/test/shm/suite"; }
provider_suites() { "${emulator[@]}" "$build/test/dapl-test"; }

# Leaves out what test/systems/beyond-qemu lists, and reports each row as a skip.
emulated() { # COMMAND...
	local tag reason
	export CK_EXCLUDE_TAGS='' DAPL_TEST_EMULATED=1
	# A test cannot start itself anew there, so all run as one that measures the heap would.
	GLIBC_TUNABLES=$(grep -o 'glibc\.malloc[^"]*' "$top/test/suites/harness/census.h")
	export GLIBC_TUNABLES
	while read -r tag reason; do
		CK_EXCLUDE_TAGS+=" $tag"
		echo "skipped $tag: qemu-user $reason"
	done < <(grep '^[^#]' "$top/test/systems/beyond-qemu")
	"$@"
}
