# The parts of scripts/bench that run natively, on the same-host transport. For bench/measure.
# shellcheck shell=bash disable=SC2154 # bench/measure sets $build, $cpus and $scratch, scripts/bench $BENCH_*

client_cpu=${cpus%,*} server_cpu=${cpus#*,}
peer_port=18601
mib=1048576

pinned() { datperf --cpus "$cpus" -d "$seconds" -t "$1" -m "$2" -s "$3" "${@:4}"; } # TEST MODE BYTES

floor() { limited "$build/bench/floor" "$1" "$2" "$seconds" "$client_cpu" "$server_cpu"; }

writes() { # polls|spins|turns|stream BYTES
	limited "$build/bench/writes" "$1" "${adapters[0]}" "$2" "$seconds" "$client_cpu" "$server_cpu"
}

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

ucx() { # TEST BYTES
	local count server program=$BENCH_UCX/ucx_perftest
	local -x UCX_TLS=sm,self
	if [[ $1 = *_bw ]]; then count=$(transfers "$2" 60); else count=$(transfers $((2 * $2)) 500); fi
	serve "$program" -p "$peer_port" -c "$server_cpu" &&
		visit "$program" 127.0.0.1 -p "$peer_port" -c "$client_cpu" -t "$1" -s "$2" \
			-n "$count" -w $((count / 10)) -f -v &&
		awk -F , -v test="$1" -v bytes="$2" 'NF == 8 {
			if (test ~ /_lat$/)
				print "us", $2
			else
				printf "mb %g\nrate %g\n", $8 * bytes / 1e6, $8 / 1e6
		}' "$scratch/peer"
}

# The better of its tagged and its active messages.
ucx_best() { # lat|bw BYTES
	local tag am
	tag=$(ucx "tag_$1" "$2") && am=$(ucx "ucp_am_$1" "$2") && [[ $tag && $am ]] &&
		awk '!($1 in best) || ($1 == "us") == ($2 < best[$1]) { best[$1] = $2 }
			END { for (unit in best) print unit, best[unit] }' <<<"$tag"$'\n'"$am"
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
	local seconds size lines=()
	seconds=$(full_or_quick 0.12 0.06)
	use_adapter built-in
	for size in 1024 64 8; do
		lines+=("stream-$size pinned send bandwidth $size" "ucx-stream-$size ucx_best bw $size"
			"ucx-ping-$size ucx_best lat $size" "ping-$size pinned send latency $size")
	done
	lines+=("write-polls writes polls 8" "ucx-put ucx ucp_put_lat 8" "line floor line 8"
		"ping-wait pinned send latency 8 --wait" "fabric-ping fabric 8"
		"write-spins writes spins 8" "floor-write floor write 8" "write-turns writes turns 8")
	for size in 262144 "$mib"; do
		lines+=("stream-$size pinned send bandwidth $size" "ucx-stream-$size ucx_best bw $size"
			"writes-$size writes stream $size")
	done
	lines+=("ucx-puts ucx ucp_put_bw $mib" "writes-asleep pinned write bandwidth $mib"
		"floor-large floor stream $mib")
	in_rounds "$(full_or_quick 7 3)" "${lines[@]}"
}

part_sizes() {
	local seconds size lines=()
	seconds=$(full_or_quick 0.06 0.04)
	use_adapter built-in
	for size in $(full_or_quick "8 64 512 4096 32768 262144 $mib" "8 4096 $mib"); do
		lines+=("size/$size/send pinned send latency,bandwidth $size"
			"size/$size/ucx ucx_best lat $size"
			"size/$size/ucx ucx_best bw $size"
			"size/$size/write writes polls $size"
			"size/$size/write writes stream $size"
			"size/$size/direct pinned write latency,bandwidth $size"
			"size/$size/fabric fabric $size")
	done
	in_rounds "$(full_or_quick 3 1)" "${lines[@]}"
}

# Prints "BYTES FIGURE" lines. MVAPICH2 opens no adapter on one host unless it is told to.
osu() { # osu_latency|osu_bw dat|own
	[ "$2" = own ] || local -x MV2_DAPL_PROVIDER=${adapters[0]} MV2_USE_SHARED_MEM=0 \
		MV2_USE_SHMEM_COLL=0 MPICH_NOLOCAL=1
	local program=$BENCH_MPI/libexec/osu-micro-benchmarks/$1
	limited "$BENCH_MPI/bin/mpiexec" -n 1 taskset -c "$client_cpu" "$program" : \
		-n 1 taskset -c "$server_cpu" "$program" </dev/null | awk '/^[0-9]/ && NF == 2'
}

# With its default of 64, a window of 64 messages makes MVAPICH2 send all later ones by rendezvous.
with_deep_queue() { MV2_DEFAULT_MAX_SEND_WQE=256 "$@"; } # COMMAND...

part_mpi() {
	use_adapter built-in
	in_rounds "$(full_or_quick 11 1)" \
		"mpi-ping/dat osu osu_latency dat" "mpi-ping/own osu osu_latency own" \
		"mpi-stream/dat osu osu_bw dat" "mpi-stream/own osu osu_bw own" \
		"mpi-stream/deep with_deep_queue osu osu_bw dat"
}

# Prints the whole run's microseconds for each transfer: a median would hide the stalls.
crowd() { # PAIRS CPUS COUNT DATPERF_ARG...
	local count pair pids=() pid began=$EPOCHREALTIME failed=0
	count=$(full_or_quick "$3" $(($3 / 4)))
	for ((pair = 0; pair < $1; pair++)); do
		limited taskset -c "$2" "$build/.libs/datperf" --adapter "${adapters[0]}" \
			-n "$count" "${@:4}" >/dev/null &
		pids+=($!)
	done
	for pid in "${pids[@]}"; do wait "$pid" || failed=1; done
	((!failed)) && awk -v from="$began" -v to="$EPOCHREALTIME" -v count="$count" \
		'BEGIN { print (to - from) * 1e6 / count }'
}

waiting() { crowd "$1" "$2" 10000 --wait -t send -m latency -s 8; } # PAIRS CPUS

# Four pairs that never yield, as MPI's ranks. Prints their mean half round trip.
spinning() {
	local seconds=0.4 pair
	for pair in 1 2 3 4; do writes polls 8 & done |
		awk '$1 == "mean" { n++; rate += 1 / $2 } END { if (n == 4) print n / rate }'
}

with_no_spin() { DAPL_WAIT_SPIN_US=0 "$@"; } # COMMAND...

on_baseline() { LD_LIBRARY_PATH=$BENCH_BASELINE "$@"; } # COMMAND...

part_crowd() {
	use_adapter built-in
	in_rounds "$(full_or_quick 7 2)" \
		"crowd-2/spin waiting 1 $client_cpu" "crowd-2/none with_no_spin waiting 1 $client_cpu" \
		"crowd-8/spin waiting 4 $cpus" "crowd-8/none with_no_spin waiting 4 $cpus"
}

part_baseline() {
	local name command lines=()
	use_adapter built-in
	while read -r name command; do
		lines+=("now/$name $command" "before/$name on_baseline $command")
	done <<-WORK
		wait-2    waiting 1 $client_cpu
		wait-8    waiting 4 $cpus
		poll-8    crowd 4 $cpus 5000 -t send -m latency -s 8
		write-8   crowd 4 $cpus 5000 -t write -m latency -s 8
		large-8   crowd 4 $cpus 500 -t send -m bandwidth -s $mib
		spin-8    spinning
	WORK
	in_rounds "$(full_or_quick 7 2)" "${lines[@]}"
}

part_growth() {
	use_adapter built-in
	take count count_samples count_shm
	take shm memory
	in_rounds "$(full_or_quick 9 2)" "shm scale growth 0.04" \
		"shm scale threads 0.2 $client_cpu $server_cpu"
}
