# The tests of scm and ucm. doc/testing.md describes them.
if HAVE_CHECK
check_LTLIBRARIES += test/managers/liblid.la
test_managers_liblid_la_CFLAGS = $(AM_CFLAGS) $(RDMA_CFLAGS)
test_managers_liblid_la_LDFLAGS = -avoid-version -rpath $(libdir)
test_managers_liblid_la_LIBADD = -ldl
test_managers_liblid_la_SOURCES = test/managers/lid.c test/managers/lid.h test/managers/prompt.c

check_PROGRAMS += test/dapl-managers
test_dapl_managers_CFLAGS = $(HARNESS_CFLAGS) $(RDMA_CFLAGS)
test_dapl_managers_LDFLAGS = -no-install
test_dapl_managers_LDADD = test/managers/liblid.la $(HARNESS_LIBS) $(RDMA_LIBS)
test_dapl_managers_SOURCES = \
	test/managers/addresses.c test/managers/dead_peer.c \
	test/managers/scale.c \
	test/managers/scm_input.c \
	test/managers/settings.c \
	test/managers/support.c \
	test/managers/support.h \
	test/managers/ucm_input.c
endif

EXTRA_DIST += test/managers/jobs.sh
