# Prints the tables that bench/rows describes as Markdown, aligned so that a terminal shows them too.
# Needs stats.awk. Give it the samples, then the rows, and -v parts="PART...".

function number(value, whole) {
	if (value >= 100 || (whole && value == int(value)))
		return sprintf("%.0f", value)
	return sprintf(value >= 10 ? "%.1f" : value >= 1 ? "%.2f" : "%.3f", value)
}

# Returns "MEDIAN (LEAST to MOST)", and sets middle.
function summary(name, base,    values, n) {
	n = gather(name, base, values)
	if (!n)
		return "none"
	middle = median(values, n)
	if (n == 1)
		return number(middle, base == "")
	return number(middle) " (" number(values[1]) " to " number(values[n]) ")"
}

function add_row(text,    i, cells) {
	height++
	split(text, cells, "|")
	for (i = 1; i <= COLUMNS; i++) {
		cell[height, i] = cells[i]
		if (length(cells[i]) > width[i])
			width[i] = length(cells[i])
		if (height > 1 && cells[i] != "")
			used[i] = 1
	}
}

function print_row(row,    i, text) {
	for (i = 1; i <= COLUMNS; i++) {
		if (!used[i])
			continue
		text = sprintf("%-" width[i] "s", row ? cell[row, i] : "")
		if (!row)
			gsub(/ /, "-", text)
		printf "| %s ", text
	}
	print "|"
}

function end_table(    row) {
	if (height > 1) {
		print "### " title "\n"
		print_row(1)
		print_row(0)
		for (row = 2; row <= height; row++)
			print_row(row)
		print ""
	}
	height = 0
	split("", width)
	split("", used)
}

# Judges the figure that summary() returned last.
function verdict(target, figure,    word, last, limit, met) {
	targets++
	if (figure == "none")
		return "NOT MEASURED"
	last = split(target, word, " ")
	limit = word[last] + 0
	met = target ~ /^at most/ ? middle <= limit : target ~ /^under/ ? middle < limit : middle >= limit
	met_targets += met
	return met ? "yes" : "NO"
}

BEGIN { COLUMNS = 7 }

/^(#|$)/ { next }

/^=/ {
	end_table()
	wanted = index(" " parts " ", " " $2 " ")
	title = $0
	sub(/^= [^ ]+ +/, "", title)
	add_row("Work|Ours|Beside|Its figure|Ratio|Target|Met")
	next
}

wanted {
	split($0, field, / *\| */)
	beside = field[4] == "" ? "" : summary(field[4], "")
	judged = ours = summary(field[2], "")
	ratio = ""
	if (field[4] != "" && field[5] !~ /^ours /)
		judged = ratio = summary(field[2], field[4])
	sub(/^ours /, "", field[5])
	add_row(field[1] "|" ours "|" field[3] "|" beside "|" ratio "|" field[5] "|" \
		(field[5] == "" ? "" : verdict(field[5], judged)))
}

END {
	end_table()
	printf "%d of %d targets are met.\n", met_targets, targets
}
