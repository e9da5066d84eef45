# Instruction counts: taking them, printing them, and checking them. Needs test/jobs.sh.
# shellcheck shell=bash disable=SC2154 # its users set $build and $scratch, and use_adapter the rest

# What we may add to bare verbs, by work and number of queues.
most_added='message 1 300  message 2 300  empty 1 50  empty 2 50  write 2 175  read 2 200
	gather 2 420  alternate 2 535  srq 2 395  datagram 2 525'
connected=(message write read gather alternate srq)

# Prints the lines that callgrind.awk describes.
count_one() { # WHO MIX ARG...
	LD_LIBRARY_PATH=$build/mix/$2 valgrind -q --tool=callgrind --toggle-collect='counted_*' \
		--collect-systime=yes --combine-dumps=yes --compress-strings=no --compress-pos=no \
		--callgrind-out-file="$scratch/callgrind.$1" "$build/bench/count" "${@:3}" >&2 &&
		awk -v who="$1" -f "$top/bench/callgrind.awk" "$scratch/callgrind.$1"
}

# The workarounds for rxe's own faults are off: an adapter needs none of them.
count_rdma() { # ADAPTER [MIX...]
	local mix
	use_adapter "$1" libdaplofa.so.2
	count_one verbs ours verbs "$address" "${connected[@]}" || return
	for mix in ours "${@:2}"; do
		DAPL_QUIRKS=0 count_one "$mix" "$mix" dat "${adapters[0]}" "${connected[@]}" || return
		printf 'signals %s ' "$mix"
		DAPL_QUIRKS=0 LD_LIBRARY_PATH=$build/mix/$mix timeout 60 "$build/bench/signals" "${adapters[0]}" ||
			return
	done
	count_datagrams "$@"
}

# They need scm, and on Soft-RoCE dapl 2.1's need a LID.
count_datagrams() { # ADAPTER [MIX...]
	local mix
	[ "$1" = rxe ] || { most_added=${most_added%datagram*} && return; }
	count_one verbs ours verbs "$address" datagram || return
	use_adapter scm libscm.so
	for mix in ours "${@:2}"; do
		(lend_lids && DAPL_QUIRKS=0 count_one "$mix" "$mix" dat "${adapters[0]}" datagram) || return
	done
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
		row = "%-9s %6s  %-7s %7s %6s %6s %6s %13s %18s\n"
		printf row, "work", "queues", "through", "median", "adds", "least", "most",
			"system calls", "allocating rounds"
	} $1 == "total" {
		if ($2 == "verbs")
			bare = $5
		printf row, $3, $4, $2, $5, bare && $2 != "verbs" ? $5 - bare : "", $6, $7, $8, $9
	} $1 == "signals" {
		signals = signals sprintf("%s asks for %d completions in %d suppressed writes\n", $2, $3, $4)
	} END { printf "%s", signals }'
}

check_counts() {
	awk -v limits="$(xargs <<<"$most_added")" '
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
	$1 == "signals" && $2 == "ours" { signals = $3; suppressed = $4 }
	END {
		for (i = split(limits, row); i; i -= 3)
			check_work(row[i - 2], row[i - 1], row[i])
		title = suppressed + 0 " suppressed writes"
		check("completions", suppressed ? signals : 1, suppressed / 16)
		printf "%d passed, %d failed\n", passed, failed
		exit failed > 0
	}'
}
