# SPDX-License-Identifier: BSD-2-Clause
# Turns abi.tsv into a C program that compiles, and exits with 0, only if the headers agree with it.
function check(condition) { printf "_Static_assert(%s, \"%s\");\n", condition, $2 }
function same_type(a, b) { return "__builtin_types_compatible_p(" a ", " b ")" }
function need_macro() { printf "#ifndef %s\n#error %s is missing\n#endif\n", $2, $2 }
function at_run_time(condition) {
	body = body sprintf("\tif (!(%s))\n\t\tfailed = puts(\"%s differs\");\n", condition, $2)
}

BEGIN {
	FS = "\t"
	print "#include <netinet/in.h>\n#include <string.h>\n#include <dat/udat.h>"
	print "#include <dat/dat_registry.h>\n#define TEXT(...) #__VA_ARGS__"
	print "#define EXPANDED(...) TEXT(__VA_ARGS__)"
}

$1 == "type" { check("sizeof(" $2 ") == " $3 " && _Alignof(" $2 ") == " $4 " && " same_type($2, $5)) }

$1 == "member" {
	split($2, part, ".")
	member = "((" part[1] " *)0)->" part[2]
	check("offsetof(" part[1] ", " part[2] ") == " $3 " && sizeof(" member ") == " $4)
	check(same_type("__typeof__(" member ")", $5))
}

$1 == "const" {
	at_run_time("(long long)(" $2 ") == " $3 "LL && sizeof(" $2 ") == " $4)
	if ($5 == "macro")
		need_macro()
}

$1 == "function" { check(same_type("__typeof__(" $2 ")", $3)) }

$1 == "alias" || $1 == "macro" { need_macro() }

# One alias names a constant that does not exist. Ours names the one that was meant.
$1 == "alias" && $3 !~ / |_DTO_PER_EP_IN$/ {
	at_run_time("!strcmp(EXPANDED(" $2 "), TEXT(" ($3 == "(nothing)" ? "" : $3) "))")
}

END { print "int main(void)\n{\n\tint failed = 0;\n\n" body "\treturn failed != 0;\n}" }
