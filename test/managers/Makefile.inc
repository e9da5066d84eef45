# The tests of scm and ucm. doc/testing.md describes them.
if HAVE_CHECK
check_LTLIBRARIES += test/managers/liblid.la
test_managers_liblid_la_CFLAGS = $(AM_CFLAGS) $(RDMA_CFLAGS)
test_managers_liblid_la_LDFLAGS = -avoid-version -rpath $(libdir)
test_managers_liblid_la_LIBADD = -ldl
test_managers_liblid_la_SOURCES = test/managers/lid.c test/managers/lid.h
endif
