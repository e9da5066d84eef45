# Instruction counts: taking them, printing them, and checking them. Needs test/jobs.sh.
# shellcheck shell=bash disable=SC2154 # its users set $build and $scratch, and use_adapter the rest

declare -A most_added=([message]=340 [empty]=50)

# Prints the lines that callgrind.awk describes.
count_one() { # WHO MIX ARG...
	LD_LIBRARY_PATH=$build/mix/$2 valgrind -q --tool=callgrind --toggle-collect='counted_*' \
		--collect-systime=yes --combine-dumps=yes --compress-strings=no --compress-pos=no \
		--callgrind-out-file="$scratch/callgrind.$1" "$build/bench/count" "${@:3}" >&2 &&
		awk -v who="$1" -f "$top/bench/callgrind.awk" "$scratch/callgrind.$1"
}

count_rdma() { # ADAPTER [MIX...]
	local mix
	use_adapter "$1" libdaplofa.so.2
	count_one verbs ours verbs "$address" || return
	for mix in ours "${@:2}"; do count_one "$mix" "$mix" dat "${adapters[0]}" || return; done
}

count_shm() {
	use_adapter built-in
	# Callgrind does not zero the cost of a PLT entry that it charges to the caller.
	VALGRIND_OPTS=--skip-plt=no count_one shm ours shm "${adapters[0]}"
}

print_profile() {
	sort -k2,2 -k3,3r -k4,4n -k5,5nr | awk '$1 == "self" {
		title = $2 ": " $3 ", " $4 ($4 == 1 ? " queue" : " queues")
		if (title != last)
			print "\n" (last = title)
		printf "%6d  %s\n", $5, $6
	} END { print "" }'
}

print_counts() {
	sort -k3,3r -k4,4n -k2,2r | awk 'BEGIN {
		row = "%-8s %6s  %-7s %7s %6s %6s %6s %13s %18s\n"
		printf row, "work", "queues", "through", "median", "adds", "least", "most",
			"system calls", "allocating rounds"
	} $1 == "total" {
		if ($2 == "verbs")
			bare = $5
		printf row, $3, $4, $2, $5, bare && $2 != "verbs" ? $5 - bare : "", $6, $7, $8, $9
	}'
}

check_counts() {
	awk -v message="${most_added[message]}" -v empty="${most_added[empty]}" '
	function check(what, value, limit) {
		passed += value <= limit
		failed += value > limit
		if (value > limit)
			printf "FAIL %s: we add %d %s, and the limit is %d\n", title, value, what, limit
	}
	function check_work(work, queues, limit,    ours, bare) {
		title = work " with " queues (queues == 1 ? " queue" : " queues")
		ours = "ours " work " " queues
		bare = "verbs " work " " queues
		if (!cost[ours] || !cost[bare]) {
			print "FAIL " title ": nothing was counted"
			failed++
			return
		}
		check("instructions", cost[ours] - cost[bare], limit)
		check("system calls", calls[ours] - calls[bare], 0)
		check("rounds that allocate", allocating[ours], 0)
	}
	$1 == "total" {
		key = $2 " " $3 " " $4
		cost[key] = $5
		calls[key] = $8
		allocating[key] = $9
	}
	END {
		for (queues = 1; queues <= 2; queues++) {
			check_work("message", queues, message)
			check_work("empty", queues, empty)
		}
		printf "%d passed, %d failed\n", passed, failed
		exit failed > 0
	}'
}
