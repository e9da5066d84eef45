# The tests of DAT 1.2.
V1_CHECKS = test/v1/abi test/v1/registry test/v1/together
TESTS += $(V1_CHECKS)
EXTRA_DIST += $(V1_CHECKS) test/v1/abi.awk test/v1/abi.tsv test/v1/instructions test/v1/jobs.sh \
	test/v1/on-shm test/v1/shm
EXTRA_DIST += test/mpi/connections.c test/mpi/connections.h test/mpi/job.c test/mpi/run

V1_TEST_CPPFLAGS = $(DAT1_CPPFLAGS) -include $(srcdir)/test/v1/as_dat2.h

check_PROGRAMS += test/v1/both test/v1/steps test/v1/steps-mock
test_v1_both_LDADD = -ldl
test_v1_steps_SOURCES = test/registry/steps.c
test_v1_steps_CPPFLAGS = $(V1_TEST_CPPFLAGS)
test_v1_steps_LDADD = libdat.la
test_v1_steps_mock_SOURCES = test/registry/steps.c test/registry/interfaces.c
test_v1_steps_mock_CPPFLAGS = $(V1_TEST_CPPFLAGS)
test_v1_steps_mock_LDFLAGS = -export-dynamic
test_v1_steps_mock_LDADD = libdat.la

if HAVE_CHECK
# The harness, and the suites that need nothing of 2.0, are compiled again as a 1.2 program.
V1_TEST_LIBS = test/v1/libharness.la libdat.la $(CHECK_LIBS)

check_LTLIBRARIES += test/v1/libharness.la
test_v1_libharness_la_CPPFLAGS = $(V1_TEST_CPPFLAGS)
test_v1_libharness_la_CFLAGS = $(HARNESS_CFLAGS)
test_v1_libharness_la_SOURCES = test/v1/as_dat2.h test/suites/harness/census.c \
	test/suites/harness/expect.c test/suites/harness/leftovers.c test/suites/harness/output.c \
	test/suites/harness/pair.c test/suites/harness/peer.c test/suites/harness/runner.c \
	test/suites/harness/side.c test/suites/harness/waiter.c

TESTS += test/v1/shm
check_PROGRAMS += test/dapl-test-v1
test_dapl_test_v1_CPPFLAGS = $(V1_TEST_CPPFLAGS)
test_dapl_test_v1_CFLAGS = $(HARNESS_CFLAGS) $(RDMA_CFLAGS)
test_dapl_test_v1_LDFLAGS = -no-install
test_dapl_test_v1_LDADD = $(V1_TEST_LIBS) $(RDMA_LIBS)
test_dapl_test_v1_SOURCES = test/v1/rejects.c test/v1/translation.c \
	test/suites/consumer_attributes.c \
	test/suites/consumer_connections.c test/suites/consumer_data.c \
	test/suites/consumer_teardown.c test/suites/drain.c

check_PROGRAMS += test/v1/count
test_v1_count_CPPFLAGS = $(V1_TEST_CPPFLAGS)
test_v1_count_CFLAGS = $(HARNESS_CFLAGS)
test_v1_count_LDFLAGS = -no-install
test_v1_count_LDADD = $(V1_TEST_LIBS)
endif
