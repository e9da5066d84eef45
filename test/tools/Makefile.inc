# Tests of the tools and the example, on the same-host transport.
TOOLS_CHECKS = test/tools/datperf-faults test/tools/datperf-runs test/tools/datperf-usage \
	test/tools/datinfo test/tools/datstat test/tools/epoll test/tools/pingpong \
	test/tools/settings
TESTS += $(TOOLS_CHECKS)
EXTRA_DIST += $(TOOLS_CHECKS) test/tools/common.sh

check_PROGRAMS += test/tools/datperf-faulty
test_tools_datperf_faulty_SOURCES = $(datperf_SOURCES) test/tools/faulty.c
test_tools_datperf_faulty_LDFLAGS = \
	-Wl,--wrap=dat_ep_post_send,--wrap=dat_ep_post_rdma_write,--wrap=dat_ep_post_rdma_read
test_tools_datperf_faulty_LDADD = libdat2.la

check_PROGRAMS += test/tools/datinfo-faulty
test_tools_datinfo_faulty_SOURCES = test/tools/short_write.c
test_tools_datinfo_faulty_LDFLAGS = -Wl,--wrap=dat_ep_post_rdma_write
test_tools_datinfo_faulty_LDADD = $(datinfo_OBJECTS) $(datinfo_LDADD)
EXTRA_test_tools_datinfo_faulty_DEPENDENCIES = datinfo

if HAVE_CHECK
check_PROGRAMS += test/tools/units
TESTS += test/tools/units
test_tools_units_SOURCES = test/tools/units.c tools/common/json.c tools/datperf/stats.c
test_tools_units_CFLAGS = $(AM_CFLAGS) $(CHECK_CFLAGS)
test_tools_units_LDADD = $(CHECK_LIBS)
endif

# Its run path finds the libraries even when it is set-gid.
check_PROGRAMS += test/tools/holder
test_tools_holder_LDFLAGS = -no-install
test_tools_holder_LDADD = libdat2.la

EXTRA_DIST += test/tools/stat
if HAVE_CHECK
check_PROGRAMS += test/dapl-stat
TESTS += test/tools/stat
test_dapl_stat_SOURCES = test/tools/stat_shm.c test/tools/stat_socket.c
test_dapl_stat_CFLAGS = $(HARNESS_CFLAGS)
test_dapl_stat_LDFLAGS = -no-install
test_dapl_stat_LDADD = $(HARNESS_LIBS)
endif
