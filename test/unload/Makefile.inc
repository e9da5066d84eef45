# A program that loads and unloads the libraries. The devices suite and the leaks job run it.
check_PROGRAMS += test/unload/unload
test_unload_unload_SOURCES = test/unload/unload.c test/suites/harness/census.c
test_unload_unload_CPPFLAGS = $(AM_CPPFLAGS) -I$(srcdir)/test/suites/harness
test_unload_unload_LDADD = -ldl
EXTRA_DIST += test/unload/loader.supp
