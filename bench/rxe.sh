# The parts of scripts/bench that run in a guest, on rxe. For bench/measure.
# shellcheck shell=bash disable=SC2154 # bench/measure sets $build, and use_adapter $address

on_debian() { LD_LIBRARY_PATH=$build/mix/debian "$@"; } # COMMAND...

# A stream's window is small enough for rxe not to drop packets.
emulated() { datperf --cpus 0,1 -d "$seconds" -W 16 -t "$1" -m "$2" -s "$3" "${@:4}"; }

part_count() {
	take count count_samples count_rdma rxe debian
}

rdmacm() { limited "$build/bench/rdmacm" "$address" "$seconds" 0 1; }

part_cycle() {
	local seconds
	seconds=$(full_or_quick 0.3 0.15)
	use_adapter rxe libdaplofa.so.2
	in_rounds "$(full_or_quick 11 3)" "bare/cycle rdmacm" \
		"ours/cycle emulated connect latency 8" "debian/cycle on_debian emulated connect latency 8" \
		"ours/adapter scale close" "debian/adapter on_debian scale close"
}

# dapl 2.1 needs a LID for ucm and for datagrams, and its own registry may crash as it unloads it.
through() { # scm|ucm ours|our-registry COMMAND...
	use_adapter "$1" "lib$1.so"
	lend_lids
	LD_LIBRARY_PATH=$build/mix/$2 "${@:3}"
}

part_managers() {
	local seconds manager who lines=()
	seconds=$(full_or_quick 0.3 0.15)
	for manager in scm ucm; do
		for who in ours our-registry; do
			take "$manager/$who" through "$manager" "$who" memory
			lines+=("$manager/$who/cycle through $manager $who emulated connect latency 8")
		done
	done
	lines+=("datagram through ucm ours emulated datagram latency 8"
		"reliable through ucm ours emulated send latency 8")
	in_rounds "$(full_or_quick 7 3)" "${lines[@]}"
}

part_rxe() {
	local seconds name command lines=()
	seconds=$(full_or_quick 0.3 0.15)
	use_adapter rxe libdaplofa.so.2
	while read -r name command; do
		lines+=("ours/$name $command" "debian/$name on_debian $command")
	done <<-'WORK'
		ping         emulated send latency 8
		ping-wait    emulated send latency 8 --wait
		stream       emulated send bandwidth 65536
		stream-wait  emulated send bandwidth 65536 --wait
	WORK
	in_rounds "$(full_or_quick 15 3)" "${lines[@]}"
}

part_rxe_growth() {
	# shellcheck disable=SC2034 # limited() reads it
	local limit=600
	use_adapter rxe libdaplofa.so.2
	take rxe memory
	in_rounds "$(full_or_quick 3 1)" "rxe scale growth 0.2"
}
