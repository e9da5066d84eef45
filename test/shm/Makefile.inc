# What only the same-host transport promises. It needs no device and no privilege.
if HAVE_CHECK
check_PROGRAMS += test/shm/suite
TESTS += test/shm/suite
test_shm_suite_SOURCES = test/shm/support.c test/shm/support.h test/shm/traffic.c \
	test/shm/mock.c test/shm/mock.h test/shm/inside.c test/shm/inside.h test/shm/budget.c \
	test/shm/cost.c test/shm/death.c test/shm/handshake.c test/shm/keys.c test/shm/limits.c \
	test/shm/paths.c test/shm/placement.c test/shm/revocation.c test/shm/route.c \
	test/shm/scribble.c test/shm/share.c test/shm/slots.c test/shm/storm.c test/shm/users.c
test_shm_suite_CFLAGS = $(HARNESS_CFLAGS) -DTEST_CONF='"$(abs_builddir)/test/shm/dat.conf"'
test_shm_suite_LDFLAGS = -no-install -export-dynamic
test_shm_suite_LDADD = $(HARNESS_LIBS)
EXTRA_test_shm_suite_DEPENDENCIES = test/shm/dat.conf libdaplofa.la

CLEANFILES += test/shm/dat.conf
test/shm/dat.conf: Makefile
	$(AM_V_GEN)$(MKDIR_P) test/shm && echo 'shm-test u2.0 threadsafe default' \
		'"$(abs_builddir)/.libs/libdaplofa.so.2" dapl.2.0 "shm 0" ""' >$@
endif
