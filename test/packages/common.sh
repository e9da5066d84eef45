# What the tests of the packages share: a scratch directory, and counting.
# shellcheck shell=bash

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd -P)
# shellcheck disable=SC2034 # for the tests
top=${here%/test/packages}
work=$(mktemp -d) || exit
trap 'rm -rf "$work"' EXIT
passed=0 failed=0
export LC_ALL=C.UTF-8
PATH+=:/usr/sbin:/sbin

# Runs a case, which its first failing command ends, and shows its output if it fails.
# Never call this in a condition: bash would ignore the -e.
check() { # FUNCTION [ARG...]
	local status began=$SECONDS
	(
		set -eE -o pipefail
		trap 'echo "line $LINENO failed: $BASH_COMMAND" >&2' ERR
		"$@"
	) >"$work/output" 2>&1
	status=$?
	if [ "$status" = 0 ]; then
		passed=$((passed + 1))
		echo "ok   $* ($((SECONDS - began)) s)"
	else
		failed=$((failed + 1))
		echo "FAIL $*"
		tail -n 35 "$work/output" | sed 's/^/       /'
	fi
}

# A case that those after it depend on.
require() { # FUNCTION [ARG...]
	local before=$failed
	check "$@"
	[ "$failed" = "$before" ] || { finish || exit; }
}

# -e ignores a command that ! negates.
not() { ! "$@"; } # COMMAND...

finish() {
	echo "$passed passed, $failed failed"
	[ "$failed" = 0 ]
}

version_of() { "$1/config.status" --version | sed -n '1s/.* //p'; } # BUILD_DIR

# Every manual page that the source has is under ROOT, and leads to a page if it is a link.
has_the_manual() { # ROOT
	local page
	for page in "$top"/doc/man/*.[1-8]; do
		page=$1/usr/share/man/man${page##*.}/${page##*/}
		[ -s "$page" ] || ls -L "$page.gz"
	done
}
