# The jobs on scm and ucm, for test/jobs.sh.
# shellcheck shell=bash disable=SC2154,SC2034 # it shares its variables with test/jobs.sh

# LD_PRELOAD is split at blanks, which the build directory's name may hold.
lend_lids() {
	ln -sf "$build/test/managers/.libs/liblid.so" "$scratch/"
	export LD_PRELOAD=$scratch/liblid.so
}

# Prints a line of dat.conf.
manager_line() { # NAME LIBRARY DEVICE
	echo "ofa-v2-$1 u2.0 nonthreadsafe default $2 dapl.2.0 \"$3 1\" \"\""
}

# For use_adapter. scm runs on RoCE as it is.
use_manager() { # scm|ucm PROVIDER
	adapters=(ofa-v2-roce0 ofa-v2-roce1) address=$(address_of roce0)
	export DAT_OVERRIDE=$scratch/dat.conf
	manager_line roce0 "${2/%libdaplofa.so.2/libdaplo$1.so.2}" rxe0 >"$DAT_OVERRIDE"
	manager_line roce1 "${2/%libdaplofa.so.2/libdaplo$1.so.2}" rxe1 >>"$DAT_OVERRIDE"
	[ "$1" = scm ] || lend_lids
}

# The suites that are left out make no connection, or name the library of cma themselves.
manager_suites() { # scm|ucm
	[ -n "$only" ] || export CK_EXCLUDE_TAGS='ia_params memory evd cno cno_proxies bad_handles'
	suites "$1"
}

# On ucm only timeouts tell of an IA that has closed, so they are cut to less than the tests wait.
manager_stress() { # scm|ucm
	export DAPL_UCM_REP_TIME=100 DAPL_UCM_RTU_TIME=100 DAPL_UCM_RETRY=7
	on_adapter "$1" short_faults short_race
}

# Prints a regex for the stock clients' cases. Their other modes differ only in how data moves.
# dapl 2.1 fails dtestsrq, its ucm takes no IP address, which is all that dapltest can give, and on
# scm it crashes in the teardown of dtestx's datagrams.
manager_cases() { # scm|ucm MIX...
	local cases='dtest -b 4096 -B 20$|dtestcm|dtestx$'
	if [[ ${*:2} != *our-registry* ]]; then
		cases+='|dtestx|dtestsrq -c 4 -B|dtestsrq -u|dapltest (mixed|threads)'
	elif [ "$1" = ucm ]; then
		cases+='|dtestx'
	else
		cases+='|dapltest mixed'
	fi
	echo "^($cases)"
}

# Our libraries at both ends, then against dapl 2.1's as the client and as the server.
# Its datagrams need a LID on either manager.
stock_on_manager() { # scm|ucm
	manager=$1
	in_turn stock_alone stock_as_client stock_as_server
}

stock_alone() { stock "$manager" ours ours; }
stock_as_client() { lend_lids && DAPL_TEST_PROMPT=1 stock "$manager" ours our-registry; }
stock_as_server() { lend_lids && DAPL_TEST_PROMPT=1 stock "$manager" our-registry ours; }

managers() {
	local manager
	export DAT_OVERRIDE=$scratch/dat.conf LD_LIBRARY_PATH=$build/.libs
	for manager in scm ucm; do
		manager_line "$manager" "$build/.libs/libdaplo$manager.so.2" rxe0
		manager_line "$manager-1" "$build/.libs/libdaplo$manager.so.2" rxe1
	done >"$DAT_OVERRIDE"
	manager_line cma "$build/.libs/libdaplofa.so.2" rxe0 >>"$DAT_OVERRIDE"
	[ -z "$only" ] || export CK_INCLUDE_TAGS=$only
	in_turn manager_tests datperf_on_managers
}

manager_tests() { "$build/test/dapl-managers"; }

datperf_on_managers() {
	local manager passed=0
	lend_lids
	for manager in scm ucm; do
		datperf_client && passed=$((passed + 1))
		datperf_apart && passed=$((passed + 1))
	done
	echo "$passed passed, $((4 - passed)) failed"
}

datperf_client() { # [HOST]
	"$build/.libs/datperf" -a "ofa-v2-$manager" -t send,datagram,connect -m latency -s 8 -n 20 "$@"
}

# The client is given the address that the server prints.
datperf_apart() {
	local output server line status=0
	exec {output}< <(exec "$build/.libs/datperf" -a "ofa-v2-$manager" --server)
	server=$!
	read -r -u "$output" line && [[ $line =~ address\ ([^,]+) ]] &&
		datperf_client "${BASH_REMATCH[1]}" || status=$?
	((!status)) || kill "$server"
	wait "$server" || status=$?
	exec {output}<&-
	return "$status"
}
