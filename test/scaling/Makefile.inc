# Costs that must stay flat. The program needs the provider that test/scaling/jobs.sh builds.
if HAVE_CHECK
check_PROGRAMS += test/dapl-scaling
test_dapl_scaling_CFLAGS = $(HARNESS_CFLAGS)
test_dapl_scaling_LDFLAGS = -no-install -export-dynamic
test_dapl_scaling_LDADD = $(HARNESS_LIBS)
test_dapl_scaling_SOURCES = test/scaling/blocks.c test/scaling/blocks.h test/scaling/scaling.c
endif

EXTRA_DIST += test/scaling/jobs.sh
