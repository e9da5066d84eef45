# Find the skips in a log, and judge them by test/expected-skips.
# shellcheck shell=bash disable=SC2154 # scripts/common.sh sets $top

skips_in() { grep -a '^skipped [^ ]*: ' "$1" || true; } # LOG

matches_any() { # WORD PATTERN[,PATTERN...]
	local pattern patterns
	IFS=, read -ra patterns <<<"$2"
	for pattern in "${patterns[@]}"; do
		# shellcheck disable=SC2053 # it is a pattern
		[[ $1 != $pattern ]] || return 0
	done
	return 1
}

is_expected_skip() { # JOB TEST REASON
	local when jobs tests reason
	while read -r when jobs tests reason; do
		[[ $when = always || ($when = outside-ci && ${CI:-} != true) ]] || continue
		# shellcheck disable=SC2053 # it is a pattern
		[[ $3 = $reason ]] && matches_any "$1" "$jobs" && matches_any "$2" "$tests" && return
	done <"$top/test/expected-skips"
	return 1
}

# Adds JOB.log's expected skips to $skipped, and its others to $failed.
judge_skips() { # JOB LOG
	local line lines test
	mapfile -t lines < <(skips_in "$2")
	for line in "${lines[@]}"; do
		line=${line#skipped } test=${line%%: *}
		if is_expected_skip "$1" "$test" "${line#*: }"; then
			skipped=$((skipped + 1))
		else
			failed=$((failed + 1))
			echo "FAIL a skip that test/expected-skips does not list: $line" >>"$2"
		fi
	done
}
