# One non-recursive build. Each directory adds its targets in its own Makefile.inc.
ACLOCAL_AMFLAGS = -I build-aux

WARNINGS = -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2
AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir) -I$(srcdir)/dat/include $(FIXUP_CPPFLAGS)
AM_CFLAGS = -std=gnu11 -pthread $(WARNINGS) $(FIXUP_CFLAGS) $(WERROR)

lib_LTLIBRARIES =
bin_PROGRAMS =
noinst_PROGRAMS =
dist_man_MANS =
check_PROGRAMS =
check_LTLIBRARIES =
TESTS =
CLEANFILES =
EXTRA_DIST = LICENSE

include fixup/Makefile.inc
include dat/Makefile.inc
include dat/v1/Makefile.inc
include dapl/Makefile.inc
include verbs/Makefile.inc
include openib_cma/Makefile.inc
include openib_scm/Makefile.inc
include openib_ucm/Makefile.inc
include shm/Makefile.inc
include dat/stubs/Makefile.inc
include tools/Makefile.inc
include examples/Makefile.inc
include bench/Makefile.inc
include doc/Makefile.inc
include test/Makefile.inc
