# Prints "SERIES UNIT BYTES MEDIAN LEAST MOST" for the samples named size/BYTES/SERIES/UNIT.
# Needs stats.awk.
END {
	for (name in names) {
		if (split(name, word, "/") != 4 || word[1] != "size")
			continue
		n = gather(name, "", values)
		middle = median(values, n)
		print word[3], word[4], word[2], middle, values[1], values[n]
	}
}
