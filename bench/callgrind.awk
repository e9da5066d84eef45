# Reads the dumps of bench/count. For each piece of work and number of queues, prints
#
#   total WHO WORK QUEUES MEDIAN LEAST MOST SYSTEM_CALLS ALLOCATING_ROUNDS
#   self  WHO WORK QUEUES INSTRUCTIONS FUNCTION
#
# The system calls and the functions are those of the median round. Set WHO with -v who=NAME.

/^desc: Trigger:/ {
	dump++
	if ($3 == "Client" && $5 != "unused")
		dumps[$5 " " $6, ++rounds[$5 " " $6]] = dump
}
/^ob=/ { library = substr($0, 4); sub(/.*\//, "", library) }
# Functions with no symbol go by their library's name.
/^fn=/ { name = /^fn=0x/ ? library : substr($0, 4) }
# The line after this one repeats the callee's cost.
/^calls=/ { getline; next }
/^[0-9]/ && $2 + $3 {
	cost[dump] += $2
	system_calls[dump] += $3
	if (!((dump, name) in self))
		names[dump, ++functions[dump]] = name
	self[dump, name] += $2
	if (name ~ /^(__libc_|_int_|_mid_)?((m|c|re|aligned_)alloc|(posix_)?memalign|free)$/)
		allocates[dump] = 1
}

END {
	for (work in rounds) {
		n = rounds[work]
		allocating = 0
		for (i = 1; i <= n; i++) {
			dump = dumps[work, i]
			allocating += allocates[dump]
			for (j = i; j > 1 && cost[sorted[j - 1]] > cost[dump]; j--)
				sorted[j] = sorted[j - 1]
			sorted[j] = dump
		}
		dump = sorted[int((n + 1) / 2)]
		printf "total %s %s %d %d %d %d %d\n", who, work, cost[dump], cost[sorted[1]],
			cost[sorted[n]], system_calls[dump], allocating
		for (i = 1; i <= functions[dump]; i++)
			print "self", who, work, self[dump, names[dump, i]], names[dump, i]
	}
}
