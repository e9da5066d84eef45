# libdaploscm and libdaploucm. Included after libdaplofa, since libtool installs in order.
lib_LTLIBRARIES += libdaploscm.la libdaploucm.la
EXTRA_DIST += dat/stubs/libdaploscm.map dat/stubs/libdaploucm.map

libdaploscm_la_SOURCES = dat/stubs/stub.c
libdaploscm_la_CPPFLAGS = $(AM_CPPFLAGS) -DPROVIDER_INIT=dapl_scm_provider_init
libdaploscm_la_LDFLAGS = -version-info 2:0:0 \
	-Wl,--version-script=$(srcdir)/dat/stubs/libdaploscm.map
libdaploscm_la_LIBADD = libdaplofa.la -ldl

libdaploucm_la_SOURCES = dat/stubs/stub.c
libdaploucm_la_CPPFLAGS = $(AM_CPPFLAGS) -DPROVIDER_INIT=dapl_ucm_provider_init
libdaploucm_la_LDFLAGS = -version-info 2:0:0 \
	-Wl,--version-script=$(srcdir)/dat/stubs/libdaploucm.map
libdaploucm_la_LIBADD = libdaplofa.la -ldl
