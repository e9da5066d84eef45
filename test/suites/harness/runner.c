// SPDX-License-Identifier: BSD-2-Clause
/* Collect the tests that were linked in, run them under Check, and print the totals. */
#include <net/if.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "runner.h"

#define MAX_SUITES 64
#define TEST_SECONDS "120"

static struct {
	char name[64];
	Suite *suite;
} suites[MAX_SUITES];
static int suite_count;
static int *skipped; /* shared with the tests' processes */

static Suite *suite_of(const char *file)
{
	const char *base = basename(file);
	char name[sizeof(suites[0].name)];

	snprintf(name, sizeof(name), "%.*s", (int)strcspn(base, "."), base);
	for (int i = 0; i < suite_count; i++)
		if (!strcmp(suites[i].name, name))
			return suites[i].suite;
	if (suite_count == MAX_SUITES) {
		fprintf(stderr, "%s: too many suites: raise MAX_SUITES\n", file);
		exit(2);
	}
	memcpy(suites[suite_count].name, name, sizeof(name));
	suites[suite_count].suite = suite_create(suites[suite_count].name);
	return suites[suite_count++].suite;
}

void runner_add(const char *file, const TTest *test, int count)
{
	const char *base = basename(file);
	char tags[256];
	TCase *tcase;

	setenv("CK_DEFAULT_TIMEOUT", TEST_SECONDS, 0);
	tcase = tcase_create(test->name);
	snprintf(tags, sizeof(tags), "%.*s %s", (int)strcspn(base, "."), base, test->name);
	tcase_set_tags(tcase, tags);
	tcase_add_loop_test(tcase, test, 0, count);
	suite_add_tcase(suite_of(file), tcase);
}

void runner_skip(const char *reason)
{
	printf("skipped %s: %s\n", tcase_name(), reason);
	++*skipped;
}

static int run_suites(void)
{
	SRunner *runner = srunner_create(NULL);
	int run, failed;

	for (int i = 0; i < suite_count; i++)
		srunner_add_suite(runner, suites[i].suite);
	srunner_run_all(runner, CK_ENV);
	run = srunner_ntests_run(runner);
	failed = srunner_ntests_failed(runner);
	srunner_free(runner);

	if (!run)
		fprintf(stderr, "no test matches CK_RUN_SUITE, CK_RUN_CASE and the tags\n");
	printf("%d passed, %d failed, %d skipped\n", run - failed - *skipped, failed, *skipped);
	return run && !failed ? EXIT_SUCCESS : EXIT_FAILURE;
}

/*
 * shm's qualifiers belong to a network namespace. Test programs run side by side, and one could
 * take a qualifier that another has just freed. So each has a namespace of its own, where it may.
 */
static bool isolate_shm(void)
{
	const char *adapter = getenv("DAPL_TEST_IA");
	struct ifreq loopback = { .ifr_name = "lo", .ifr_flags = IFF_UP };
	bool up;
	int fd;

	if (!adapter || !strstr(adapter, "shm") || unshare(CLONE_NEWNET))
		return true;
	fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	up = !ioctl(fd, SIOCSIFFLAGS, &loopback);
	close(fd);
	return up;
}

int main(int argc, char **argv)
{
	if (argc == 2 && !strcmp(argv[1], "--list")) {
		for (int i = 0; i < suite_count; i++)
			puts(suites[i].name);
		return EXIT_SUCCESS;
	}
	if (argc != 1) {
		fprintf(stderr, "usage: DAPL_TEST_IA=NAME %s [--list]\n", argv[0]);
		return 2;
	}

	skipped = mmap(NULL, sizeof(*skipped), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
		       -1, 0);
	if (skipped == MAP_FAILED) {
		perror("mmap");
		return 2;
	}
	if (!isolate_shm()) {
		perror("cannot bring the loopback interface up");
		return 2;
	}
	setvbuf(stdout, NULL, _IOLBF, 0);
	return run_suites();
}
