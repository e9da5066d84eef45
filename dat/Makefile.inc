# libdat2: the public headers and the registry.
dat2includedir = $(includedir)/dat2
dat2include_HEADERS = \
	dat/include/dat2/dat.h \
	dat/include/dat2/dat_error.h \
	dat/include/dat2/dat_ib_extensions.h \
	dat/include/dat2/dat_platform_specific.h \
	dat/include/dat2/dat_redirection.h \
	dat/include/dat2/dat_registry.h \
	dat/include/dat2/dat_vendor_specific.h \
	dat/include/dat2/udat.h \
	dat/include/dat2/udat_config.h \
	dat/include/dat2/udat_redirection.h \
	dat/include/dat2/udat_vendor_specific.h

# The dat.conf reader and the search for ports stand alone, so that tests and tools can link them.
DAT_CONF_FILES = dat/api.h dat/conf.c dat/conf.h dat/conf_file.c dat/text.c dat/text.h \
	dat/variables.c dat/variables.h
DAT_PORTS_FILES = dat/job.c dat/job.h dat/names.c dat/ports.c dat/ports.h dat/private.h
DAT_CONF_CPPFLAGS = $(AM_CPPFLAGS) -DSYSCONFDIR='"$(sysconfdir)"'

lib_LTLIBRARIES += libdat2.la
libdat2_la_SOURCES = $(DAT_CONF_FILES) $(DAT_PORTS_FILES) dat/builtin.c dat/calls.c dat/calls.h \
	dat/dispatch.c \
	dat/entries.c dat/handles.c dat/ia.c dat/internal.h dat/library.c dat/listing.c dat/lock.c \
	dat/log.c dat/provider.c dat/stamp.c dat/stamp.h dat/strerror.c
libdat2_la_CPPFLAGS = $(DAT_CONF_CPPFLAGS)
libdat2_la_CFLAGS = $(AM_CFLAGS) -fvisibility=hidden
libdat2_la_LDFLAGS = -version-info 2:0:0 -Wl,--version-script=$(srcdir)/dat/libdat2.map
libdat2_la_LIBADD = -ldl
EXTRA_libdat2_la_DEPENDENCIES = dat/libdat2.map

pkgconfig_DATA = dat/dat2.pc
EXTRA_DIST += dat.conf dat/libdat2.map

# dat.conf belongs to the administrator: never replace one, nor remove one that was edited.
installed_conf = $(DESTDIR)$(sysconfdir)/dat.conf

install-data-local:
	$(MKDIR_P) "$(DESTDIR)$(sysconfdir)"
	test -e "$(installed_conf)" || test -L "$(installed_conf)" || \
		$(INSTALL_DATA) $(srcdir)/dat.conf "$(installed_conf)"

uninstall-local:
	if cmp -s $(srcdir)/dat.conf "$(installed_conf)"; then rm -f "$(installed_conf)"; fi
