# Medians of samples, for report.awk and for the plots of scripts/bench.

# Sorts values[1..n], and returns their median.
function median(values, n,    i, j, value) {
	for (i = 2; i <= n; i++) {
		value = values[i]
		for (j = i; j > 1 && values[j - 1] > value; j--)
			values[j] = values[j - 1]
		values[j] = value
	}
	return (values[int((n + 1) / 2)] + values[int(n / 2) + 1]) / 2
}

# Fills values with the samples of a name, each divided by that of base in the same round if there
# is a base. Returns how many there are.
function gather(name, base, values,    round, n) {
	for (round = 1; round <= rounds; round++) {
		if (!((round, name) in sample))
			continue
		if (base == "")
			values[++n] = sample[round, name]
		else if ((round, base) in sample && sample[round, base] > 0)
			values[++n] = sample[round, name] / sample[round, base]
	}
	return n + 0
}

FILENAME ~ /\.samples$/ {
	sample[$1, $2] = $3 + 0
	names[$2] = 1
	if ($1 > rounds)
		rounds = $1
	next
}
