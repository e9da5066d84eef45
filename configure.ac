AC_PREREQ([2.69])
AC_INIT([dapl-ng], [3.0.0])
AC_CONFIG_SRCDIR([dapl/Makefile.inc])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([build-aux])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([1.14 foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_DEFINE([DAPL_VERSION_MAJOR], m4_bpatsubst(AC_PACKAGE_VERSION, [\..*]), [The release's first number.])
AC_DEFINE([DAPL_VERSION_MINOR], m4_bpatsubst(AC_PACKAGE_VERSION, [^[0-9]*\.\([0-9]*\).*], [\1]),
	[The release's second number.])

AC_PROG_CC
AM_PROG_AR
LT_INIT([disable-static])
PKG_PROG_PKG_CONFIG
PKG_INSTALLDIR

PKG_CHECK_MODULES([RDMA], [librdmacm libibverbs])
PKG_CHECK_MODULES([CHECK], [check >= 0.13], [have_check=yes],
	[have_check=no; AC_MSG_WARN([Check is missing: the tests will not be built])])
AM_CONDITIONAL([HAVE_CHECK], [test "$have_check" = yes])

# Without a run path, a program built against a private prefix would load the system's dapl.
full_libdir=$(
	test "$prefix" != NONE || prefix=$ac_default_prefix
	test "$exec_prefix" != NONE || exec_prefix=$prefix
	eval "eval echo $libdir"
)
AS_CASE([$full_libdir], [/lib | /lib64 | /usr/lib | /usr/lib64 | /lib/*-linux-* | /usr/lib/*-linux-*], [],
	[AC_SUBST([PC_RUN_PATH], ['-Wl,-rpath,${libdir}'])])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [make compiler warnings errors])])
AS_IF([test "$enable_werror" = yes], [AC_SUBST([WERROR], [-Werror])])

AC_CONFIG_FILES([Makefile dapl-ng.spec dat/dat2.pc dat/v1/dat.pc])
AC_OUTPUT
