// SPDX-License-Identifier: BSD-2-Clause
/* The tools' JSON writer and datperf's histogram. */
#include <check.h>
#include <math.h>
#include <stdlib.h>

#include "tools/common/json.h"
#include "tools/datperf/stats.h"

static const char *const strings[][2] = {
	{ "", "\"\"" },
	{ "a\"b\\c", "\"a\\\"b\\\\c\"" },
	{ "\n\x1f", "\"\\u000a\\u001f\"" },
	{ "\xc3\xa9\xe2\x82\xac\xf0\x9f\x98\x80", "\"\xc3\xa9\xe2\x82\xac\xf0\x9f\x98\x80\"" },
	{ "\x80\xff", "\"\\ufffd\\ufffd\"" },
	{ "\xe2\x82", "\"\\ufffd\\ufffd\"" },			    /* cut short */
	{ "\xc0\xaf", "\"\\ufffd\\ufffd\"" },			    /* too long a form */
	{ "\xed\xa0\x80", "\"\\ufffd\\ufffd\\ufffd\"" },	    /* a surrogate */
	{ "\xf4\x90\x80\x80", "\"\\ufffd\\ufffd\\ufffd\\ufffd\"" }, /* past U+10FFFF */
};

static struct histogram histogram;
static char text[256];

static struct json open_text(void)
{
	const struct json json = { .out = fmemopen(text, sizeof(text), "w") };

	ck_assert_ptr_nonnull(json.out);
	return json;
}

START_TEST(strings_are_escaped)
{
	struct json json = open_text();

	json_string(&json, NULL, strings[_i][0]);
	fclose(json.out);
	ck_assert_str_eq(text, strings[_i][1]);
}
END_TEST

START_TEST(containers_nest_and_infinity_is_null)
{
	struct json json = open_text();

	json_begin_object(&json, NULL);
	json_begin_array(&json, "a");
	json_end_array(&json);
	json_double(&json, "b", INFINITY);
	json_end_object(&json);
	fclose(json.out);
	ck_assert_str_eq(text, "{\n  \"a\": [],\n  \"b\": null\n}\n");
}
END_TEST

START_TEST(percentiles_go_by_rank)
{
	histogram = (struct histogram){ 0 };
	for (uint64_t ns = 1001; ns > 0; ns--)
		histogram_add(&histogram, ns);
	ck_assert_uint_eq(histogram_percentile(&histogram, 50), 501);
	ck_assert_uint_eq(histogram_percentile(&histogram, 99), 991);
}
END_TEST

START_TEST(any_duration_is_kept_within_one_part_in_2000)
{
	histogram = (struct histogram){ 0 };
	for (uint64_t ns = 0; ns < UINT64_MAX / 2; ns += ns / 3 + 1) {
		uint64_t found;

		histogram_add(&histogram, ns);
		found = histogram_percentile(&histogram, 100);
		ck_assert_uint_le(found > ns ? found - ns : ns - found, ns / 2000);
	}
}
END_TEST

int main(void)
{
	Suite *suite = suite_create("tools");
	SRunner *runner = srunner_create(suite);
	TCase *tests = tcase_create("units");
	int failed;

	tcase_set_timeout(tests, 120);
	tcase_add_loop_test(tests, strings_are_escaped, 0, sizeof(strings) / sizeof(*strings));
	tcase_add_test(tests, containers_nest_and_infinity_is_null);
	tcase_add_test(tests, percentiles_go_by_rank);
	tcase_add_test(tests, any_duration_is_kept_within_one_part_in_2000);
	suite_add_tcase(suite, tests);
	srunner_run_all(runner, CK_ENV);
	failed = srunner_ntests_failed(runner);
	srunner_free(runner);
	return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
