// SPDX-License-Identifier: BSD-2-Clause
/* The registry, from one thread: opening by name, handles, listing and messages. */
#include <stdlib.h>

#include <dat2/dat_ib_extensions.h>

#include "fixture.h"

#define LISTED 11

START_TEST(a_provider_runs_from_the_first_open_to_the_last_close)
{
	DAT_IA_HANDLE first = must_open("one"), second = must_open("one");

	ck_assert_str_eq(params_of(first), "first 0");
	must_close(first);
	ck_assert_int_eq(calls[TINY_FINI], 0);
	must_close(second);
	ck_assert_int_eq(calls[TINY_INIT], 1);
	ck_assert_int_eq(calls[TINY_FINI], 1);
	ck_assert_str_eq(all_messages(), TEST_CONF ":2: a quote is left open\n");
}
END_TEST

START_TEST(a_name_given_twice_means_the_first_that_opens)
{
	ck_assert_str_eq(params_of(must_open("again")), "second 2");
	ck_assert_str_eq(params_of(must_open("again")), "second 2");
	ck_assert_str_eq(messages(), "");
}
END_TEST

static const struct {
	const char *name;
	DAT_RETURN code;
	const char *message;
} failures[] = {
	{ "absent", FAILURE(PROVIDER_NOT_FOUND, NO_SUBTYPE), NULL },
	{ "broken", FAILURE(INTERNAL_ERROR, NO_SUBTYPE), NULL },
	{ "One", FAILURE(PROVIDER_NOT_FOUND, NAME_NOT_REGISTERED), "no entry is named \"One\"" },
	{ "mute", FAILURE(PROVIDER_NOT_FOUND, NAME_NOT_REGISTERED), ":11: libdattiny.so did not" },
	{ "old", FAILURE(PROVIDER_NOT_FOUND, MAJOR_NOT_FOUND), ":12: old is version u1.2" },
	{ "spare", FAILURE(PROVIDER_NOT_FOUND, NAME_NOT_REGISTERED), ":13: spare is nondefault" },
	{ "lost", FAILURE(PROVIDER_NOT_FOUND, NAME_NOT_REGISTERED), ":14: cannot load" },
	{ "foreign", FAILURE(PROVIDER_NOT_FOUND, NAME_NOT_REGISTERED), ":15: libc.so.6 is not" },
};

START_TEST(a_failed_open_says_why_and_leaves_no_provider_running)
{
	DAT_IA_HANDLE ia;

	ck_assert_uint_eq(try_open(failures[_i].name, &ia), failures[_i].code);
	if (failures[_i].message)
		ck_assert_contains(messages(), failures[_i].message);
	else
		ck_assert_str_eq(messages(), "");
	ck_assert_int_eq(calls[TINY_INIT], calls[TINY_FINI]);
}
END_TEST

START_TEST(only_a_threadsafe_line_serves_every_request)
{
	DAT_EVD_HANDLE evd = DAT_HANDLE_NULL;
	DAT_IA_HANDLE ia;

	must_open("safe");
	ck_assert_uint_eq(dat_ia_openv("safe", 8, &evd, &ia, 2, 0, DAT_TRUE), DAT_SUCCESS);
	ck_assert_uint_eq(dat_ia_openv("one", 8, &evd, &ia, 2, 0, DAT_TRUE),
			  FAILURE(PROVIDER_NOT_FOUND, THREAD_SAFETY_NOT_FOUND));
	ck_assert_contains(messages(), ":3: one is nonthreadsafe");
}
END_TEST

START_TEST(bad_arguments_to_open_are_named)
{
	char name[DAT_NAME_MAX_LENGTH + 1] = "";
	DAT_IA_HANDLE ia;

	memset(name, 'x', DAT_NAME_MAX_LENGTH);
	ck_assert_uint_eq(try_open(name, &ia), FAILURE(INVALID_PARAMETER, INVALID_ARG1));
	ck_assert_uint_eq(try_open(NULL, &ia), FAILURE(INVALID_PARAMETER, INVALID_ARG1));
	ck_assert_uint_eq(dat_ia_open("one", 8, NULL, &ia),
			  FAILURE(INVALID_PARAMETER, INVALID_ARG3));
	ck_assert_uint_eq(try_open("one", NULL), FAILURE(INVALID_PARAMETER, INVALID_ARG4));
}
END_TEST

START_TEST(a_missing_override_is_reported_and_nothing_takes_its_place)
{
	DAT_COUNT count = -1;

	setenv("DAT_OVERRIDE", TEST_CONF ".missing", 1);
	dat_registry_list_providers(0, &count, NULL);
	ck_assert_int_eq(count, 0);
	ck_assert_contains(all_messages(), ".missing: cannot be read as a dat.conf: No such file");
}
END_TEST

START_TEST(the_debug_variables_choose_what_is_logged)
{
	setenv("DAT_DBG_TYPE", "0", 1);
	must_open("one");
	setenv("DAT_DBG_TYPE", "0x20", 1);
	setenv("DAT_DBG_DEST", "0", 1);
	must_open("one");
	ck_assert_str_eq(all_messages(), "");
	setenv("DAT_DBG_DEST", "0x1", 1);
	must_open("one");
	ck_assert_str_eq(all_messages(), "libdat2: opening one returns DAT_SUCCESS\n");
}
END_TEST

START_TEST(thousands_of_ias_are_open_at_once_and_closed_ones_stay_invalid)
{
	static DAT_IA_HANDLE ias[5000];
	DAT_IA_HANDLE closed = must_open("one");

	must_close(closed);
	for (int i = 0; i < COUNT(ias); i++)
		ias[i] = must_open("one");
	ck_assert_uint_eq(dat_ia_close(closed, DAT_CLOSE_ABRUPT_FLAG), BAD_IA);
	for (int i = 0; i < COUNT(ias); i++)
		must_close(ias[i]);
	ck_assert_int_eq(calls[TINY_FINI], 2);
}
END_TEST

START_TEST(numbers_wrap_around_an_ia_that_stays_open)
{
	DAT_IA_HANDLE kept = must_open("one"), ia;
	int good = 0;

	while (good < 70000 && !try_open("one", &ia) && ia && ia != kept &&
	       DAT_IA_HANDLE_TO_UL(ia) < 65536 && !dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG))
		good++;
	ck_assert_int_eq(good, 70000);
}
END_TEST

START_TEST(a_handle_of_the_wrong_kind_is_refused_and_never_followed)
{
	DAT_HANDLE small = _i ? must_open("one") : NULL, out;
	DAT_HANDLE unmapped = (DAT_HANDLE)(uintptr_t)65536;
	const DAT_DTO_COOKIE cookie = { 0 };
	DAT_EVENT event;

	ck_assert_uint_eq(dat_ep_post_send(small, 0, NULL, cookie, 0),
			  FAILURE(INVALID_HANDLE, INVALID_HANDLE_EP));
	ck_assert_uint_eq(dat_srq_post_recv(small, 0, NULL, cookie),
			  FAILURE(INVALID_HANDLE, INVALID_HANDLE_SRQ));
	ck_assert_uint_eq(dat_evd_dequeue(small, &event), FAILURE(INVALID_HANDLE, INVALID_HANDLE1));
	ck_assert_uint_eq(dat_pz_free(small), FAILURE(INVALID_HANDLE, INVALID_HANDLE_PZ));
	ck_assert_uint_eq(dat_pz_create(_i ? unmapped : NULL, &out), BAD_IA);
	ck_assert_uint_eq(dat_ia_close(_i ? unmapped : NULL, DAT_CLOSE_ABRUPT_FLAG), BAD_IA);
}
END_TEST

START_TEST(calls_on_any_handle_take_ias_and_objects)
{
	DAT_HANDLE handle = must_open("one");
	DAT_CONTEXT context = { .as_64 = 42 }, back;
	DAT_HANDLE_TYPE type;
	int sum = 0;

	if (_i)
		ck_assert_uint_eq(dat_pz_create(handle, &handle), DAT_SUCCESS);
	ck_assert_uint_eq(dat_get_handle_type(handle, &type), DAT_SUCCESS);
	ck_assert_int_eq(type, _i ? DAT_HANDLE_TYPE_PZ : DAT_HANDLE_TYPE_IA);
	ck_assert_uint_eq(dat_set_consumer_context(handle, context), DAT_SUCCESS);
	ck_assert_uint_eq(dat_get_consumer_context(handle, &back), DAT_SUCCESS);
	ck_assert_uint_eq(back.as_64, 42);
	ck_assert_uint_eq(dat_extension_op(handle, TINY_ADD_OP, 2, 3, &sum), DAT_SUCCESS);
	ck_assert_int_eq(sum, 5);
}
END_TEST

START_TEST(an_ia_maps_both_ways_until_a_close_succeeds)
{
	DAT_HANDLE ia = must_open("one"), object, back, pz;

	ck_assert_uint_eq(dat_pz_create(ia, &pz), DAT_SUCCESS);
	ck_assert_uint_eq(dat_ia_close(pz, DAT_CLOSE_ABRUPT_FLAG), BAD_IA);
	ck_assert_uint_eq(DAT_GET_TYPE(dat_ia_close(ia, DAT_CLOSE_GRACEFUL_FLAG)),
			  DAT_INVALID_STATE);
	ck_assert_uint_eq(dats_get_ia_handle(ia, &object), DAT_SUCCESS);
	ck_assert_str_eq(DAT_HANDLE_TO_PROVIDER(object)->device_name, "one");
	ck_assert_uint_eq(dats_get_ia_handle(object, &back), DAT_SUCCESS);
	ck_assert_ptr_eq(back, ia);
	must_close(ia);
	ck_assert_uint_eq(dats_get_ia_handle(ia, &back), BAD_IA);
	ck_assert_uint_eq(dats_get_ia_handle(object, &back), BAD_IA);
}
END_TEST

START_TEST(a_query_holds_its_provider_until_it_is_closed)
{
	DAT_IA_HANDLE query;
	DAT_IA_ATTR attr;

	ck_assert_uint_eq(dat_ib_open_query("again", &query, DAT_IA_ALL, &attr, 0, NULL), 0);
	ck_assert_str_eq(attr.vendor_name, "second 2");
	ck_assert_uint_eq(dat_ia_close(query, DAT_CLOSE_ABRUPT_FLAG), BAD_IA);
	ck_assert_int_eq(calls[TINY_FINI], calls[TINY_INIT] - 1);
	ck_assert_uint_eq(dat_ib_close_query(query), DAT_SUCCESS);
	ck_assert_int_eq(calls[TINY_FINI], calls[TINY_INIT]);
	ck_assert_uint_eq(dat_ib_close_query(query), BAD_IA);
}
END_TEST

static const struct {
	char *first, *second;
	DAT_HA_RELATIONSHIP answer;
} relations[] = {
	{ "left", "right", DAT_HA_TRUE },      { "one", "again", DAT_HA_FALSE },
	{ "left", "one", DAT_HA_CONFLICTING }, { "safe", "left", DAT_HA_TRUE },
	{ "safe", "safe", DAT_HA_UNKNOWN },
};

START_TEST(both_providers_are_asked_whether_they_are_related)
{
	DAT_HA_RELATIONSHIP answer;

	ck_assert(!dat_registry_providers_related(relations[_i].first, relations[_i].second,
						  &answer));
	ck_assert_int_eq(answer, relations[_i].answer);
	ck_assert_int_eq(calls[TINY_FINI], calls[TINY_INIT]);
}
END_TEST

START_TEST(listing_counts_truncates_and_loads_nothing)
{
	DAT_PROVIDER_INFO info[LISTED + 1], *list[LISTED + 1];
	DAT_COUNT count;

	for (int i = 0; i < COUNT(list); i++)
		list[i] = &info[i];
	ck_assert_uint_eq(dat_registry_list_providers(0, &count, NULL),
			  FAILURE(INVALID_PARAMETER, INVALID_ARG1));
	ck_assert_int_eq(count, LISTED);
	ck_assert_uint_eq(dat_registry_list_providers(2, &count, list), DAT_SUCCESS);
	ck_assert_int_eq(count, 2);
	ck_assert_str_eq(info[1].ia_name, "safe");
	ck_assert_uint_eq(dat_registry_list_providers(COUNT(list), &count, list), DAT_SUCCESS);
	ck_assert_int_eq(count, LISTED);
	ck_assert_int_eq(calls[TINY_INIT], 0);
}
END_TEST

START_TEST(a_program_may_register_a_provider_itself)
{
	const DAT_PROVIDER_INFO info = { "own", 2, 0, DAT_FALSE };
	DAT_IA_HANDLE ia;

	dat_provider_init(&info, "direct 0");
	ia = must_open("own");
	ck_assert_str_eq(params_of(ia), "direct 0");
	must_close(ia);
	dat_provider_fini(&info);
	ck_assert_uint_eq(try_open("own", &ia), FAILURE(PROVIDER_NOT_FOUND, NAME_NOT_REGISTERED));
}
END_TEST

START_TEST(a_provider_in_use_can_be_neither_replaced_nor_removed)
{
	const DAT_PROVIDER_INFO info = { "one", 2, 0, DAT_FALSE };
	DAT_IA_HANDLE object;

	ck_assert_uint_eq(dats_get_ia_handle(must_open("one"), &object), DAT_SUCCESS);
	ck_assert_uint_eq(dat_registry_add_provider(DAT_HANDLE_TO_PROVIDER(object), &info),
			  FAILURE(PROVIDER_ALREADY_REGISTERED, NO_SUBTYPE));
	ck_assert_uint_eq(dat_registry_remove_provider(DAT_HANDLE_TO_PROVIDER(object), &info),
			  FAILURE(PROVIDER_IN_USE, NO_SUBTYPE));
}
END_TEST

START_TEST(every_return_code_has_a_name)
{
	const char *type, *subtype;

	for (DAT_RETURN code = 0; code <= DAT_COMM_NOT_SUPPORTED; code += 0x10000)
		ck_assert_uint_eq(dat_strerror(code, NULL, NULL), DAT_SUCCESS);
	for (DAT_RETURN code = 0; code <= DAT_THREAD_SAFETY_NOT_FOUND; code++)
		ck_assert_uint_eq(dat_strerror(code, NULL, NULL), DAT_SUCCESS);
	ck_assert_uint_eq(dat_strerror(BAD_IA, &type, &subtype), DAT_SUCCESS);
	ck_assert_str_eq(type, "DAT_INVALID_HANDLE");
	ck_assert_str_eq(subtype, "DAT_INVALID_HANDLE_IA");
	ck_assert_uint_eq(DAT_GET_TYPE(dat_strerror(0x1234567, &type, NULL)),
			  DAT_INVALID_PARAMETER);
	ck_assert_str_eq(type, "unknown type");
}
END_TEST

TCase *registry_case(void)
{
	TCase *tc = case_with_fixture("registry");

	tcase_add_test(tc, a_provider_runs_from_the_first_open_to_the_last_close);
	tcase_add_test(tc, a_name_given_twice_means_the_first_that_opens);
	tcase_add_loop_test(tc, a_failed_open_says_why_and_leaves_no_provider_running, 0,
			    COUNT(failures));
	tcase_add_test(tc, only_a_threadsafe_line_serves_every_request);
	tcase_add_test(tc, bad_arguments_to_open_are_named);
	tcase_add_test(tc, a_missing_override_is_reported_and_nothing_takes_its_place);
	tcase_add_test(tc, the_debug_variables_choose_what_is_logged);
	tcase_add_test(tc, thousands_of_ias_are_open_at_once_and_closed_ones_stay_invalid);
	tcase_add_test(tc, numbers_wrap_around_an_ia_that_stays_open);
	tcase_add_loop_test(tc, a_handle_of_the_wrong_kind_is_refused_and_never_followed, 0, 2);
	tcase_add_loop_test(tc, calls_on_any_handle_take_ias_and_objects, 0, 2);
	tcase_add_test(tc, an_ia_maps_both_ways_until_a_close_succeeds);
	tcase_add_test(tc, a_query_holds_its_provider_until_it_is_closed);
	tcase_add_loop_test(tc, both_providers_are_asked_whether_they_are_related, 0,
			    COUNT(relations));
	tcase_add_test(tc, listing_counts_truncates_and_loads_nothing);
	tcase_add_test(tc, a_program_may_register_a_provider_itself);
	tcase_add_test(tc, a_provider_in_use_can_be_neither_replaced_nor_removed);
	tcase_add_test(tc, every_return_code_has_a_name);
	return tc;
}
