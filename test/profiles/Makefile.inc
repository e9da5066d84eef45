# Models of hardware drivers, and the tests that need one. doc/testing.md describes them.
if HAVE_CHECK
# -rpath makes libtool build a shared library, though it is never installed.
check_LTLIBRARIES += test/profiles/libprofile.la
test_profiles_libprofile_la_CFLAGS = $(AM_CFLAGS) $(RDMA_CFLAGS)
test_profiles_libprofile_la_LDFLAGS = -avoid-version -rpath $(libdir)
test_profiles_libprofile_la_LIBADD = -ldl
test_profiles_libprofile_la_SOURCES = \
	test/profiles/cm.c \
	test/profiles/context.c \
	test/profiles/drivers.c \
	test/profiles/memory.c \
	test/profiles/model.h \
	test/profiles/poll.c \
	test/profiles/post.c \
	test/profiles/profile.h \
	test/profiles/queues.c

check_PROGRAMS += test/dapl-profiles
test_dapl_profiles_CFLAGS = $(HARNESS_CFLAGS) $(RDMA_CFLAGS)
test_dapl_profiles_LDFLAGS = -no-install
test_dapl_profiles_LDADD = test/profiles/libprofile.la $(HARNESS_LIBS)
test_dapl_profiles_SOURCES = test/profiles/limits.c test/profiles/mishaps.c
endif

EXTRA_DIST += test/profiles/jobs.sh
