# Tests of the headers and the registry. Only test/registry/guest needs a device.
REGISTRY_CHECKS = test/registry/abi test/registry/diagnosis test/registry/found \
	test/registry/headers test/registry/install-conf test/registry/launchers \
	test/registry/loading test/registry/places test/registry/setuid test/registry/stubs
TESTS += $(REGISTRY_CHECKS)
EXTRA_DIST += $(REGISTRY_CHECKS) test/registry/abi-probe test/registry/guest \
	test/registry/mended.c test/registry/root.sh test/registry/test.conf

# -rpath makes libtool build a shared library, though it is never installed.
check_LTLIBRARIES += test/registry/libdattiny.la
test_registry_libdattiny_la_SOURCES = test/registry/tiny.c test/registry/tiny.h
test_registry_libdattiny_la_LDFLAGS = -module -avoid-version -rpath $(libdir)

check_PROGRAMS += test/registry/adapters test/registry/list test/registry/cycle
test_registry_adapters_LDFLAGS = -export-dynamic
test_registry_adapters_LDADD = -ldl
test_registry_list_SOURCES = test/registry/list.c $(DAT_CONF_FILES)
test_registry_list_CPPFLAGS = $(AM_CPPFLAGS) -DSYSCONFDIR='"/prefix/etc"'
test_registry_cycle_LDFLAGS = -export-dynamic
test_registry_cycle_LDADD = -ldl

check_PROGRAMS += test/registry/steps test/registry/steps-mock test/registry/datinfo-mock
test_registry_steps_LDADD = libdat2.la
test_registry_steps_mock_SOURCES = test/registry/steps.c test/registry/interfaces.c
test_registry_steps_mock_LDFLAGS = -export-dynamic
test_registry_steps_mock_LDADD = libdat2.la
test_registry_datinfo_mock_SOURCES = test/registry/interfaces.c
test_registry_datinfo_mock_LDFLAGS = -export-dynamic
test_registry_datinfo_mock_LDADD = $(datinfo_OBJECTS) $(datinfo_LDADD)
EXTRA_test_registry_datinfo_mock_DEPENDENCIES = datinfo

if HAVE_CHECK
check_PROGRAMS += test/registry/suite
TESTS += test/registry/suite
test_registry_suite_SOURCES = $(DAT_CONF_FILES) test/registry/fixture.c test/registry/fixture.h \
	test/registry/main.c test/registry/reader.c test/registry/registry.c \
	test/registry/suites.h test/registry/threads.c test/registry/tiny.c
test_registry_suite_CPPFLAGS = $(DAT_CONF_CPPFLAGS) $(CHECK_CFLAGS) \
	-DTEST_CONF='"$(abs_srcdir)/test/registry/test.conf"'
# The old kind of rpath also serves libdat2's dlopen() of the tiny provider.
test_registry_suite_LDFLAGS = -no-install -export-dynamic \
	-Wl,--disable-new-dtags,-rpath,$(abs_builddir)/test/registry/.libs
test_registry_suite_LDADD = libdat2.la $(CHECK_LIBS)
endif
