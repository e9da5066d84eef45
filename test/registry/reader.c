// SPDX-License-Identifier: BSD-2-Clause
/* The dat.conf reader: files as people save them, malformed lines, and limits. */
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <uchar.h>
#include <unistd.h>

#include "dat/conf.h"
#include "suites.h"

#define HEAD "Ib u2.0 nonthreadsafe default lib.so dapl.2.0 "
#define CLEAN HEAD "\"ib0 0\" \"\""
#define AS_CLEAN "Ib u2.0 0 1 lib.so [ib0 0];"

static char entries[256], errors[512];
static unsigned int entry_count, last_line;

static void on_entry(void *context, const struct dat_conf_entry *entry)
{
	const size_t used = strlen(entries);

	(void)context;
	snprintf(entries + used, sizeof(entries) - used, "%.20s u%u.%u %d %d %s [%s];",
		 entry->info.ia_name, entry->info.dapl_version_major,
		 entry->info.dapl_version_minor, entry->info.is_thread_safe, entry->is_default,
		 entry->library, entry->ia_params);
	entry_count++;
	last_line = entry->line;
}

static void on_error(void *context, unsigned int line, const char *cause)
{
	const size_t used = strlen(errors);

	(void)context;
	snprintf(errors + used, sizeof(errors) - used, "%u: %s;", line, cause);
}

static const struct dat_conf_sink sink = { on_entry, on_error, NULL };

static void parse(const char *text)
{
	dat_conf_parse(text, strlen(text), &sink);
}

static const struct {
	const char *text, *entries;
} readable[] = {
	{ CLEAN "\n", AS_CLEAN },
	{ CLEAN, AS_CLEAN },
	{ CLEAN "\r\n" CLEAN "\r" CLEAN "\r\n\x1a", AS_CLEAN AS_CLEAN AS_CLEAN },
	{ "\uFEFF" CLEAN "\n\uFEFF" CLEAN, AS_CLEAN AS_CLEAN },
	{ "# it's \"odd\n\n \t" CLEAN " # so is \"this\n", AS_CLEAN },
	{ "Ib\tu2.0\u00a0nonthreadsafe  default\xa0lib.so dapl.2.0 \"ib0\t0\" \"\"", AS_CLEAN },
	{ "Ib U2.0 NonThreadSafe Default lib.so DAPL.2.0 \"ib0 0\" \"\"", AS_CLEAN },
	{ HEAD "\u201cib0 0\u201d \u201c\u201d", AS_CLEAN },
	{ HEAD "\x93ib0 0\x94 \x93\x94", AS_CLEAN },
	{ HEAD "'ib0 0' ''", AS_CLEAN },
	{ HEAD "\"ib0 0\"", AS_CLEAN },
	{ HEAD "\"ib0\" \"\"", AS_CLEAN },
	{ HEAD "\" ib0  0 \" \"\"", AS_CLEAN },
	{ HEAD "ib0 0 \"\"", AS_CLEAN },
	{ HEAD "mlx5_0 2", "Ib u2.0 0 1 lib.so [mlx5_0 2];" },
	{ HEAD "\"192.0.2.1\"", "Ib u2.0 0 1 lib.so [192.0.2.1 0];" },
	{ HEAD "\"\" \"\"", "Ib u2.0 0 1 lib.so [];" },
	{ "\u00e0 u1.2 threadsafe nondefault \"/a \\\"b#.so\" x.1.2 \"c 1\" \"\"",
	  "\u00e0 u1.2 1 0 /a \"b#.so [c 1];" },
	{ "# caf\xe9\n\xe9 u2.0 threadsafe default l d.2.0 x # \xe2\x80",
	  "\xe9 u2.0 1 1 l [x 0];" },
	{ "kernel k2.0 threadsafe default lib.ko x.1.2 \"c 1\" \"\"", "" },
	{ "", "" },
};

START_TEST(ordinary_ways_to_write_a_line_are_understood)
{
	parse(readable[_i].text);
	ck_assert_str_eq(errors, "");
	ck_assert_str_eq(entries, readable[_i].entries);
}
END_TEST

START_TEST(zeros_that_pad_a_line_are_blanks)
{
	static const char text[] = CLEAN "\0\0\n" CLEAN;

	dat_conf_parse(text, sizeof(text), &sink);
	ck_assert_str_eq(errors, "");
	ck_assert_str_eq(entries, AS_CLEAN AS_CLEAN);
}
END_TEST

START_TEST(wide_text_is_read_in_either_byte_order_with_or_without_a_mark)
{
	static const char16_t text[] =
		u"\uFEFF#\r\n\u00e9 u2.0 threadsafe default l d.2.0 \u201cx\u201d";
	const int unit = _i & 1 ? 4 : 2, big_endian = _i & 2, first = _i & 4 ? 1 : 0;
	unsigned char data[sizeof(text) * 2];
	size_t size = 0;

	for (int i = first; text[i]; i++)
		for (int byte = 0; byte < unit; byte++)
			data[size++] = text[i] >> 8 * (big_endian ? unit - 1 - byte : byte);
	dat_conf_parse(data, size, &sink);
	ck_assert_str_eq(errors, "");
	ck_assert_str_eq(entries, "\u00e9 u2.0 1 1 l [x 0];");
	ck_assert_uint_eq(last_line, 2);
}
END_TEST

START_TEST(wide_text_may_have_surrogates_and_end_in_half_a_unit)
{
	char16_t text[] = u"\uFEFF\U0001F50C u2.0 threadsafe default l d.2.0 x # ?\n";

	text[COUNT(text) - 3] = 0xd800;
	dat_conf_parse(text, sizeof(text) - 1, &sink);
	ck_assert_str_eq(errors, "");
	ck_assert_str_eq(entries, "\U0001F50C u2.0 1 1 l [x 0];");
}
END_TEST

static const struct {
	const char *line, *error;
} malformed[] = {
	{ HEAD "\"ib0 0", "2: a quote is left open" },
	{ HEAD "\"ib0 0 \"\"", "2: a quote is left open" },
	{ HEAD "\"ib0\\", "2: a quote is left open" },
	{ HEAD "ib0 0\" \"\"", "2: a quote inside a word" },
	{ HEAD "\\", "2: an entry cannot continue" },
	{ HEAD, "2: only 6 of 8 fields" },
	{ CLEAN " more", "2: more than 8 fields" },
	{ "\033" CLEAN, "2: control character 0x1b" },
	{ "\"\" u2.0 threadsafe default l d.2.0 x", "2: the name must have" },
	{ "a 2.0 threadsafe default l d.2.0 x", "2: the API version is \"2.0\"" },
	{ "a u4294967298.0 threadsafe default l d.2.0 x", "2: the API version" },
	{ "a u2.0 safe default l d.2.0 x", "2: field 3 is \"safe\"" },
	{ "a u2.0 threadsafe non l d.2.0 x", "2: field 4 is \"non\"" },
	{ "a u2.0 threadsafe default \"\" d.2.0 x", "2: the library is empty" },
	{ "a u2.0 threadsafe default l \"ib0 0\" \"\"", "2: the provider version" },
};

START_TEST(a_malformed_line_is_named_and_the_others_load)
{
	char text[512];

	snprintf(text, sizeof(text), CLEAN "\r\n%s\n" CLEAN, malformed[_i].line);
	parse(text);
	ck_assert_contains(errors, malformed[_i].error);
	ck_assert_str_eq(entries, AS_CLEAN AS_CLEAN);
	ck_assert_uint_eq(last_line, 3);
}
END_TEST

START_TEST(a_line_may_reach_its_limit_but_not_pass_it)
{
	char text[2 * DAT_CONF_MAX_LINE + 8];
	const int width = DAT_CONF_MAX_LINE - (int)strlen(HEAD);

	snprintf(text, sizeof(text), HEAD "%0*d\n" HEAD "%0*d", width + 1, 0, width, 0);
	parse(text);
	ck_assert_str_eq(errors, "1: the line is longer than 4096 bytes;");
	ck_assert_uint_eq(entry_count, 1);
}
END_TEST

START_TEST(a_name_may_reach_its_limit_but_not_pass_it)
{
	char text[1024];

	snprintf(text, sizeof(text), "%0254d" CLEAN "\n%0253d" CLEAN, 0, 0);
	parse(text);
	ck_assert_str_eq(errors, "1: the name must have 1 to 255 bytes;");
	ck_assert_uint_eq(entry_count, 1);
}
END_TEST

START_TEST(a_file_may_reach_its_limit_but_not_pass_it)
{
	static char text[DAT_CONF_MAX_FILE + 1];

	memset(text, '\n', sizeof(text));
	memcpy(text, CLEAN, sizeof(CLEAN) - 1);
	dat_conf_parse(text, DAT_CONF_MAX_FILE, &sink);
	dat_conf_parse(text, DAT_CONF_MAX_FILE + 1, &sink);
	ck_assert_str_eq(entries, AS_CLEAN);
	ck_assert_str_eq(errors, "0: larger than 1024 KiB;");
}
END_TEST

START_TEST(what_is_not_a_text_file_is_refused_with_the_cause)
{
	static const char junk[] = "\177ELF\2\1\1\0\0\0>\n" CLEAN;
	char dir[] = "/tmp/dat-reader-XXXXXX";

	dat_conf_parse(junk, sizeof(junk), &sink);
	ck_assert_ptr_nonnull(mkdtemp(dir));
	ck_assert_int_eq(chdir(dir), 0);
	dat_conf_read(dir, &sink);
	dat_conf_read("fifo", &sink);
	ck_assert_int_eq(mkfifo("fifo", 0600), 0);
	dat_conf_read("fifo", &sink);
	unlink("fifo");
	rmdir(dir);
	ck_assert_str_eq(errors, "0: not a text file;0: a directory, not a file;"
				 "0: No such file or directory;0: not a regular file;");
	ck_assert_uint_eq(entry_count, 0);
}
END_TEST

TCase *reader_case(void)
{
	TCase *tc = tcase_create("reader");

	tcase_add_loop_test(tc, ordinary_ways_to_write_a_line_are_understood, 0, COUNT(readable));
	tcase_add_loop_test(tc, wide_text_is_read_in_either_byte_order_with_or_without_a_mark, 0,
			    8);
	tcase_add_loop_test(tc, a_malformed_line_is_named_and_the_others_load, 0, COUNT(malformed));
	tcase_add_test(tc, wide_text_may_have_surrogates_and_end_in_half_a_unit);
	tcase_add_test(tc, zeros_that_pad_a_line_are_blanks);
	tcase_add_test(tc, a_line_may_reach_its_limit_but_not_pass_it);
	tcase_add_test(tc, a_name_may_reach_its_limit_but_not_pass_it);
	tcase_add_test(tc, a_file_may_reach_its_limit_but_not_pass_it);
	tcase_add_test(tc, what_is_not_a_text_file_is_refused_with_the_cause);
	return tc;
}
