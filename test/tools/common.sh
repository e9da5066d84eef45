# What the tests of the tools share. They run in the build directory, on the same-host transport.
# shellcheck shell=bash disable=SC2034 # the tests use the variables
set -euo pipefail

tmp=$(mktemp -d)
background=''
trap '[ -z "$background" ] || kill -KILL "$background"; rm -rf "$tmp"' EXIT

# The programs themselves, not libtool's wrappers.
datperf=$PWD/.libs/datperf
export LD_LIBRARY_PATH=$PWD/.libs DAT_OVERRIDE=$tmp/dat.conf

conf_line() { # NAME IA_PARAMS
	printf '%s u2.0 nonthreadsafe default libdaplofa.so.2 dapl.2.0 "%s" ""\n' "$@"
}
conf_line ofa-v2-shm 'shm 0' >"$DAT_OVERRIDE"

fail() {
	echo "FAILED: $*"
	tail -n 60 "$tmp"/*.txt
	exit 1
}

need_jq() {
	command -v jq >/dev/null || { echo "skipped: jq is missing" && exit 77; }
}

# exits STATUS COMMAND...: run it, into out.txt and err.txt. The limit only ends a hang.
exits() {
	local status=0
	echo "${*:2}"
	timeout -k 5 120 "${@:2}" >"$tmp/out.txt" 2>"$tmp/err.txt" || status=$?
	[ "$status" = "$1" ] || fail "status $status, not $1"
}

has() { # FILE REGEX
	grep -qE -e "$2" "$tmp/$1.txt" || fail "$1 lacks: $2"
}

is_empty() { # FILE
	[ ! -s "$tmp/$1.txt" ] || fail "$1 is not empty"
}

json_holds() { # JQ_FILTER
	jq -es "length == 1 and (.[0] | $1)" "$tmp/out.txt" >/dev/null || fail "not true: $1"
}

# start COMMAND...: run it in the background, and set $first_line to the first that it prints.
start() {
	echo "$* &"
	rm -f "$tmp/pipe"
	mkfifo "$tmp/pipe"
	"$@" >"$tmp/pipe" 2>"$tmp/background-err.txt" &
	background=$!
	exec 3<"$tmp/pipe"
	read -rt 120 -u 3 first_line || fail "it printed nothing"
}

# ends STATUS: wait for that command. Its output ends only when its children are gone too.
ends() {
	local status=0
	timeout 120 cat <&3 >"$tmp/background-out.txt" || fail "it, or a child of it, lives on"
	wait "$background" || status=$?
	background=''
	[ "$status" = "$1" ] || fail "status $status in the background, not $1"
}
