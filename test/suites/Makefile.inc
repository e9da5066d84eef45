# The provider suites: one program, run on every transport.
if HAVE_CHECK
# A program that uses the harness takes these flags, and gets its main() from the library.
HARNESS_CFLAGS = $(AM_CFLAGS) $(CHECK_CFLAGS) -I$(srcdir)/test/suites/harness
HARNESS_LIBS = test/libharness.la libdat2.la $(CHECK_LIBS)

check_LTLIBRARIES += test/libharness.la
test_libharness_la_CFLAGS = $(HARNESS_CFLAGS)
test_libharness_la_SOURCES = \
	test/suites/harness/census.c \
	test/suites/harness/census.h \
	test/suites/harness/datstat.c \
	test/suites/harness/datstat.h \
	test/suites/harness/expect.c \
	test/suites/harness/harness.h \
	test/suites/harness/in_flight.c \
	test/suites/harness/in_flight.h \
	test/suites/harness/leftovers.c \
	test/suites/harness/output.c \
	test/suites/harness/pair.c \
	test/suites/harness/peer.c \
	test/suites/harness/rerun.c \
	test/suites/harness/runner.c \
	test/suites/harness/runner.h \
	test/suites/harness/scratch.c \
	test/suites/harness/shared.c \
	test/suites/harness/shared.h \
	test/suites/harness/side.c \
	test/suites/harness/teardown.h \
	test/suites/harness/traffic.c \
	test/suites/harness/waiter.c

check_PROGRAMS += test/dapl-test
test_dapl_test_CFLAGS = $(HARNESS_CFLAGS)
test_dapl_test_LDFLAGS = -no-install
test_dapl_test_LDADD = $(HARNESS_LIBS)
EXTRA_test_dapl_test_DEPENDENCIES = datstat

# One file, and one line, for each suite.
test_dapl_test_SOURCES =
test_dapl_test_SOURCES += test/suites/ia.c
test_dapl_test_SOURCES += test/suites/ia_params.c
test_dapl_test_SOURCES += test/suites/memory.c
test_dapl_test_SOURCES += test/suites/evd.c
test_dapl_test_SOURCES += test/suites/cno.c
test_dapl_test_SOURCES += test/suites/ep.c
test_dapl_test_SOURCES += test/suites/ep_states.c
test_dapl_test_SOURCES += test/suites/service.c
test_dapl_test_SOURCES += test/suites/connect.c
test_dapl_test_SOURCES += test/suites/send.c
test_dapl_test_SOURCES += test/suites/rdma.c
test_dapl_test_SOURCES += test/suites/srq.c
test_dapl_test_SOURCES += test/suites/watermarks.c
test_dapl_test_SOURCES += test/suites/rmr.c
test_dapl_test_SOURCES += test/suites/completion_modes.c
test_dapl_test_SOURCES += test/suites/cno_proxies.c
test_dapl_test_SOURCES += test/suites/routing.c
test_dapl_test_SOURCES += test/suites/extensions.c
test_dapl_test_SOURCES += test/suites/datagrams.c
test_dapl_test_SOURCES += test/suites/attributes.c
test_dapl_test_SOURCES += test/suites/threads.c
test_dapl_test_SOURCES += test/suites/close.c
test_dapl_test_SOURCES += test/suites/drain.c
test_dapl_test_SOURCES += test/suites/devices.c
test_dapl_test_SOURCES += test/suites/outage.c
test_dapl_test_SOURCES += test/suites/removal.c
test_dapl_test_SOURCES += test/suites/deadlines.c
test_dapl_test_SOURCES += test/suites/processes.c
test_dapl_test_SOURCES += test/suites/callers.c
test_dapl_test_SOURCES += test/suites/overload.c
test_dapl_test_SOURCES += test/suites/ended.c
test_dapl_test_SOURCES += test/suites/crowds.c
test_dapl_test_SOURCES += test/suites/fairness.c
test_dapl_test_SOURCES += test/suites/hardship.c
test_dapl_test_SOURCES += test/suites/polling.c test/suites/port_range.c test/suites/preempted.c
test_dapl_test_SOURCES += test/suites/reports.c
test_dapl_test_SOURCES += test/suites/diagnoses.c
test_dapl_test_SOURCES += test/suites/bad_handles.c
test_dapl_test_SOURCES += test/suites/bad_arguments.c
test_dapl_test_SOURCES += test/suites/consumer_attributes.c
test_dapl_test_SOURCES += test/suites/consumer_connections.c
test_dapl_test_SOURCES += test/suites/event_order.c
test_dapl_test_SOURCES += test/suites/consumer_data.c
test_dapl_test_SOURCES += test/suites/consumer_teardown.c
test_dapl_test_SOURCES += $(MPI_SUITE)

# The MPI job runs a second time in a program that replaces malloc().
MPI_SUITE = test/suites/mpi/mpi.c test/suites/mpi/rank.c test/suites/mpi/rank.h
check_PROGRAMS += test/dapl-own-malloc
test_dapl_own_malloc_CFLAGS = $(HARNESS_CFLAGS) -fno-builtin
test_dapl_own_malloc_LDFLAGS = -no-install
test_dapl_own_malloc_LDADD = $(HARNESS_LIBS)
test_dapl_own_malloc_SOURCES = $(MPI_SUITE) test/suites/mpi/allocator.c
endif
