# The jobs on scm and ucm, for test/jobs.sh.
# shellcheck shell=bash disable=SC2154,SC2034 # it shares its variables with test/jobs.sh

# Prints a line of dat.conf.
manager_line() { # NAME LIBRARY DEVICE
	echo "ofa-v2-$1 u2.0 nonthreadsafe default $2 dapl.2.0 \"$3 1\" \"\""
}

managers() {
	local manager
	export DAT_OVERRIDE=$scratch/dat.conf LD_LIBRARY_PATH=$build/.libs
	for manager in scm ucm; do
		manager_line "$manager" "$build/.libs/libdaplo$manager.so.2" rxe0
		manager_line "$manager-1" "$build/.libs/libdaplo$manager.so.2" rxe1
	done >"$DAT_OVERRIDE"
	manager_line cma "$build/.libs/libdaplofa.so.2" rxe0 >>"$DAT_OVERRIDE"
	[ -z "$only" ] || export CK_INCLUDE_TAGS=$only
	"$build/test/dapl-managers"
}
