# libdat: DAT 1.2, as a translation onto libdat2.
datincludedir = $(includedir)/dat
datinclude_HEADERS = \
	dat/v1/include/dat/dat.h \
	dat/v1/include/dat/dat_error.h \
	dat/v1/include/dat/dat_platform_specific.h \
	dat/v1/include/dat/dat_redirection.h \
	dat/v1/include/dat/dat_registry.h \
	dat/v1/include/dat/dat_vendor_specific.h \
	dat/v1/include/dat/udat.h \
	dat/v1/include/dat/udat_config.h \
	dat/v1/include/dat/udat_redirection.h \
	dat/v1/include/dat/udat_vendor_specific.h
DAT1_CPPFLAGS = $(AM_CPPFLAGS) -I$(srcdir)/dat/v1/include

lib_LTLIBRARIES += libdat.la
libdat_la_SOURCES = dat/v1/attributes.c dat/v1/errors.c dat/v1/event.c dat/v1/forward.c \
	dat/v1/memory.c dat/v1/post.c dat/v1/registry.c dat/v1/v1.h
libdat_la_CPPFLAGS = $(DAT1_CPPFLAGS)
libdat_la_CFLAGS = $(AM_CFLAGS) -fvisibility=hidden
# It needs the libdat2 beside it, and the system's may be that of dapl 2.1. A package needs no path.
DAT1_RUN_PATH = -Wl,--enable-new-dtags -Wl,-rpath,'$$ORIGIN'
libdat_la_LDFLAGS = -version-info 1:2:0 -Wl,--version-script=$(srcdir)/dat/v1/libdat.map \
	$(DAT1_RUN_PATH)
libdat_la_LIBADD = libdat2.la
EXTRA_libdat_la_DEPENDENCIES = dat/v1/libdat.map

# The two versions use the same names, so the translation reads those of 2.0 from a renamed copy.
DAT2_RENAMED = dat/include/dat2/udat_config.h dat/include/dat2/dat_platform_specific.h \
	dat/include/dat2/dat_error.h dat/include/dat2/dat.h dat/include/dat2/udat.h \
	dat/include/dat2/dat_redirection.h dat/include/dat2/udat_redirection.h \
	dat/include/dat2/dat_registry.h dat/calls.h
dat/v1/dat2.h: $(DAT2_RENAMED)
	$(AM_V_GEN)$(MKDIR_P) dat/v1 && (cd $(srcdir) && $(SED) -e '/^#include <dat2/d' \
		-e '/^#include "/d; s/DAT_/DAT2_/g; s/dat_/dat2_/g; s/_error_reason/&2/' \
		$(DAT2_RENAMED)) >$@.tmp && mv $@.tmp $@
$(libdat_la_OBJECTS): dat/v1/dat2.h
CLEANFILES += dat/v1/dat2.h

pkgconfig_DATA += dat/v1/dat.pc
EXTRA_DIST += dat/v1/libdat.map
