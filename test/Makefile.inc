# The tests. scripts/test runs them all; `make check` runs those that need no device.
include test/registry/Makefile.inc
include test/suites/Makefile.inc
include test/shm/Makefile.inc
include test/stress/Makefile.inc
include test/scaling/Makefile.inc
include test/profiles/Makefile.inc
include test/managers/Makefile.inc
include test/unload/Makefile.inc
include test/fuzz/Makefile.inc
include test/cable/Makefile.inc
include test/tools/Makefile.inc
include test/native/Makefile.inc
include test/v1/Makefile.inc
include test/doc/Makefile.inc
include test/packages/Makefile.inc
include test/systems/Makefile.inc

EXTRA_DIST += test/rdma-vm test/rdma-vm-guest test/rdma-vm-setup test/rdma-vm-siw.sed
EXTRA_DIST += test/jobs.sh test/run-jobs test/stock-clients
EXTRA_DIST += test/expected-skips test/list-skips test/skips.sh
EXTRA_DIST += scripts/common.sh scripts/demo scripts/lint scripts/test

check_LTLIBRARIES += test/liblate-disconnect.la
test_liblate_disconnect_la_LDFLAGS = -avoid-version -rpath $(libdir)
test_liblate_disconnect_la_LIBADD = -ldl
test_liblate_disconnect_la_SOURCES = test/late-disconnect.c

TESTS += test/skips-are-judged
EXTRA_DIST += test/skips-are-judged
check-local: check-TESTS
	@$(srcdir)/test/list-skips $(TEST_LOGS)

EXTRA_DIST += scripts/coverage
.PHONY: coverage
coverage:
	DAPL_BUILD_DIR='$(abs_builddir)' $(srcdir)/scripts/coverage $(COVERAGE_ARGS)
