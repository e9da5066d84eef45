# The parts of scripts/bench that run natively, on the same-host transport. For bench/measure.
# shellcheck shell=bash disable=SC2154 # bench/measure sets $build, $cpus and $scratch

client_cpu=${cpus%,*} server_cpu=${cpus#*,}
peer_port=18601
mib=1048576

pinned() { datperf --cpus "$cpus" -d "$seconds" -t "$1" -m "$2" -s "$3" "${@:4}"; } # TEST MODE BYTES

floor() { limited "$build/bench/floor" "$1" "$2" "$seconds" "$client_cpu" "$server_cpu"; }

# Starts a peer's server, and returns once it listens. Sets $server.
serve() { # COMMAND...
	timeout --foreground -k 5 "$limit" taskset -c "$server_cpu" "$@" >/dev/null &
	server=$!
	until [ -n "$(ss -Hltn "sport = $peer_port")" ]; do
		kill -0 "$server" 2>/dev/null || return
		sleep 0.01
	done
}

# Runs the client of $server, and leaves the last line of its output in $scratch/peer.
visit() { # COMMAND...
	limited taskset -c "$client_cpu" "$@" | tail -n 1 >"$scratch/peer" && wait "$server" && return
	kill "$server" 2>/dev/null
	return 1
}

# The peers take a count. This one fills about $seconds, if a transfer costs NS and 10 GB/s.
transfers() { # BYTES NS
	awk -v s="$seconds" -v bytes="$1" -v ns="$2" 'BEGIN { printf "%d", s * 1e9 / (ns + bytes / 10) }'
}

ucx() { # tag_lat|tag_bw BYTES
	local count server
	local -x UCX_TLS=sm,self
	if [ "$1" = tag_bw ]; then count=$(transfers "$2" 100); else count=$(transfers $((2 * $2)) 700); fi
	serve ucx_perftest -p "$peer_port" -c "$server_cpu" &&
		visit ucx_perftest 127.0.0.1 -p "$peer_port" -c "$client_cpu" -t "$1" -s "$2" \
			-n "$count" -w $((count / 10)) -f -v &&
		awk -F , -v test="$1" -v bytes="$2" 'NF == 8 {
			if (test == "tag_lat")
				print "us", $2
			else
				printf "mb %g\nrate %g\n", $8 * bytes / 1e6, $8 / 1e6
		}' "$scratch/peer"
}

# fi_pingpong reports a mean, where the others report a median.
fabric() { # BYTES
	local server command=(fi_pingpong -p shm -e rdm -S "$1" -I "$(transfers $((2 * $1)) 1000)")
	serve "${command[@]}" -B "$peer_port" &&
		visit "${command[@]}" -P "$peer_port" 127.0.0.1 &&
		awk 'NF == 8 { print "us", $7 }' "$scratch/peer"
}

# Those that are compared run next to each other.
part_shm() {
	local seconds
	seconds=$(full_or_quick 0.2 0.1)
	use_adapter built-in
	in_rounds "$(full_or_quick 11 3)" \
		"line floor line 8" \
		"ucx-ping ucx tag_lat 8" \
		"ping pinned send latency 8" \
		"ping-wait pinned send latency 8 --wait" \
		"fabric-ping fabric 8" \
		"stream pinned send bandwidth 8" \
		"ucx-stream ucx tag_bw 8" \
		"large-send pinned send bandwidth $mib" \
		"ucx-large ucx tag_bw $mib" \
		"large-write pinned write bandwidth $mib" \
		"floor-large floor stream $mib" \
		"write pinned write latency 8" \
		"floor-write floor write 8"
}

part_sizes() {
	local seconds size lines=()
	seconds=$(full_or_quick 0.08 0.04)
	use_adapter built-in
	for size in $(full_or_quick "8 64 512 4096 32768 262144 $mib" "8 4096 $mib"); do
		lines+=("size/$size/send pinned send latency,bandwidth $size"
			"size/$size/ucx ucx tag_lat $size"
			"size/$size/ucx ucx tag_bw $size"
			"size/$size/write pinned write latency,bandwidth $size"
			"size/$size/fabric fabric $size")
	done
	in_rounds "$(full_or_quick 5 1)" "${lines[@]}"
}

# Prints the whole run's microseconds for each round trip: a median would hide the stalls.
crowd() { # PAIRS CPUS default|SPIN_US
	local count pair pids=() pid began=$EPOCHREALTIME failed=0
	count=$(full_or_quick 20000 5000)
	[ "$3" = default ] || local -x DAPL_WAIT_SPIN_US=$3
	for ((pair = 0; pair < $1; pair++)); do
		limited taskset -c "$2" "$build/.libs/datperf" --adapter "${adapters[0]}" --wait \
			-t send -m latency -s 8 -n "$count" >/dev/null &
		pids+=($!)
	done
	for pid in "${pids[@]}"; do wait "$pid" || failed=1; done
	((!failed)) && awk -v from="$began" -v to="$EPOCHREALTIME" -v count="$count" \
		'BEGIN { print (to - from) * 1e6 / count }'
}

part_crowd() {
	use_adapter built-in
	in_rounds "$(full_or_quick 7 2)" \
		"crowd-2/spin crowd 1 $client_cpu default" "crowd-2/none crowd 1 $client_cpu 0" \
		"crowd-8/spin crowd 4 $cpus default" "crowd-8/none crowd 4 $cpus 0"
}

part_growth() {
	use_adapter built-in
	take count count_samples count_shm
	take shm memory
	in_rounds "$(full_or_quick 9 2)" "shm scale growth 0.04" \
		"shm scale threads 0.2 $client_cpu $server_cpu"
}
