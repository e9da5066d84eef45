// SPDX-License-Identifier: BSD-2-Clause
/* The registry under threads, cancellation, fork and exit. */
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fixture.h"

static enum tiny_moment pause_moment;
static sem_t paused, resumed;
static atomic_flag has_paused = ATOMIC_FLAG_INIT;

static void pause_once(enum tiny_moment moment, const char *name)
{
	if (moment != pause_moment || strcmp(name, "one") || atomic_flag_test_and_set(&has_paused))
		return;
	sem_post(&paused);
	sem_wait(&resumed);
}

static pthread_t spawn(void *(*run)(void *), void *arg)
{
	pthread_t thread;

	ck_assert_int_eq(pthread_create(&thread, NULL, run, arg), 0);
	return thread;
}

/* Closes the IA that it is given, or else one that it opens. Returns null on success. */
static void *use_one(void *ia)
{
	if (!ia && try_open("one", &ia))
		return "open failed";
	return dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG) ? "close failed" : NULL;
}

/* Returns once the new thread is held inside the provider. */
static pthread_t pause_in(enum tiny_moment moment, DAT_IA_HANDLE ia)
{
	pthread_t thread;

	sem_init(&paused, 0, 0);
	sem_init(&resumed, 0, 0);
	pause_moment = moment;
	on_moment = pause_once;
	thread = spawn(use_one, ia);
	sem_wait(&paused);
	return thread;
}

static void finish(pthread_t thread)
{
	void *problem;

	sem_post(&resumed);
	ck_assert_int_eq(pthread_join(thread, &problem), 0);
	ck_assert_ptr_null(problem);
}

START_TEST(a_close_never_waits_for_a_thread_that_is_inside_a_provider)
{
	DAT_IA_HANDLE other = must_open("left"), object;
	const pthread_t thread = pause_in(_i, NULL);

	ck_assert_uint_eq(dats_get_ia_handle(other, &object), DAT_SUCCESS);
	must_close(other);
	finish(thread);
	ck_assert_int_eq(calls[TINY_FINI], 2);
}
END_TEST

START_TEST(of_two_threads_that_close_an_ia_one_reaches_the_provider)
{
	DAT_IA_HANDLE ia = must_open("one");
	const pthread_t thread = pause_in(TINY_CLOSE, ia);

	ck_assert_uint_eq(dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG), BAD_IA);
	finish(thread);
	ck_assert_int_eq(calls[TINY_CLOSE], 1);
}
END_TEST

START_TEST(a_cancelled_open_or_close_runs_to_its_end)
{
	const pthread_t thread = pause_in(_i, NULL);

	ck_assert_int_eq(pthread_cancel(thread), 0);
	finish(thread);
	must_close(must_open("one"));
	ck_assert_int_eq(calls[TINY_FINI], 2);
}
END_TEST

START_TEST(a_child_forked_during_an_open_or_close_can_open)
{
	const pthread_t thread = pause_in(_i, NULL);
	const pid_t child = fork();
	int status;

	if (!child)
		_exit(use_one(NULL) != NULL);
	ck_assert_int_eq(waitpid(child, &status, 0), child);
	ck_assert_int_eq(status, 0);
	finish(thread);
}
END_TEST

static void *churn(void *name)
{
	for (int i = 0; i < 300; i++) {
		DAT_IA_HANDLE ia = must_open(name);

		ck_assert_str_eq(params_of(ia), strcmp(name, "one") ? "second 2" : "first 0");
		must_close(ia);
	}
	return NULL;
}

START_TEST(threads_that_open_and_close_at_once_each_get_the_right_entry)
{
	pthread_t threads[6];

	for (int i = 0; i < COUNT(threads); i++)
		threads[i] = spawn(churn, i % 3 ? "again" : "one");
	for (int i = 0; i < COUNT(threads); i++)
		ck_assert_int_eq(pthread_join(threads[i], NULL), 0);
	ck_assert_int_eq(calls[TINY_FINI], calls[TINY_INIT]);
}
END_TEST

static void *use_until_exit(void *started)
{
	while (!use_one(NULL))
		sem_post(started);
	abort();
}

START_TEST(exit_is_safe_while_threads_use_the_registry)
{
	static sem_t started;

	sem_init(&started, 0, 0);
	ck_assert_str_eq(params_of(must_open("one")), "first 0");
	pthread_detach(spawn(use_until_exit, &started));
	pthread_detach(spawn(use_until_exit, &started));
	sem_wait(&started);
	exit(EXIT_SUCCESS);
}
END_TEST

TCase *threads_case(void)
{
	TCase *tc = case_with_fixture("threads");

	tcase_add_loop_test(tc, a_close_never_waits_for_a_thread_that_is_inside_a_provider, 0,
			    TINY_MOMENTS);
	tcase_add_test(tc, of_two_threads_that_close_an_ia_one_reaches_the_provider);
	tcase_add_loop_test(tc, a_cancelled_open_or_close_runs_to_its_end, 0, TINY_MOMENTS);
	tcase_add_loop_test(tc, a_child_forked_during_an_open_or_close_can_open, 0, TINY_MOMENTS);
	tcase_add_test(tc, threads_that_open_and_close_at_once_each_get_the_right_entry);
	tcase_add_test(tc, exit_is_safe_while_threads_use_the_registry);
	return tc;
}
