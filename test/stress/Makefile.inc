# Fault injection, the race test and the soak test. doc/testing.md says how to run them.
if HAVE_CHECK
check_PROGRAMS += test/dapl-faults
test_dapl_faults_CFLAGS = $(HARNESS_CFLAGS) $(RDMA_CFLAGS)
# The interposer finds the real functions by name, so rdma-core is linked though never called.
test_dapl_faults_LDFLAGS = -no-install -export-dynamic -Wl,--no-as-needed
test_dapl_faults_LDADD = $(HARNESS_LIBS) $(RDMA_LIBS) -ldl
test_dapl_faults_SOURCES = \
	test/stress/holdings.c \
	test/stress/holdings.h \
	test/stress/fault.c \
	test/stress/fault.h \
	test/stress/faults.c \
	test/stress/faults_features.c \
	test/stress/interpose.c \
	test/stress/rig.c \
	test/stress/rig.h \
	test/stress/sweep.c

check_PROGRAMS += test/dapl-race
test_dapl_race_CFLAGS = $(HARNESS_CFLAGS)
test_dapl_race_LDFLAGS = -no-install
test_dapl_race_LDADD = $(HARNESS_LIBS)
test_dapl_race_SOURCES = \
	test/stress/race.c \
	test/stress/race.h \
	test/stress/race_model.c \
	test/stress/race_work.c

check_PROGRAMS += test/dapl-soak
test_dapl_soak_CFLAGS = $(HARNESS_CFLAGS)
test_dapl_soak_LDFLAGS = -no-install
test_dapl_soak_LDADD = $(HARNESS_LIBS)
test_dapl_soak_SOURCES = test/stress/holdings.c test/stress/holdings.h test/stress/soak.c

TESTS += test/stress/native

soak: libdaplofa.la test/dapl-soak$(EXEEXT)
	$(srcdir)/test/stress/run-soak
endif

.PHONY: soak
EXTRA_DIST += test/stress/jobs.sh test/stress/native test/stress/run-soak
