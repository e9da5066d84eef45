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
PKG_PROG_PKG_CONFIG
PKG_INSTALLDIR

# DAPL_REQUIRE(WHAT, PROLOGUE, REMEDY): stop unless the prologue compiles.
AC_DEFUN([DAPL_REQUIRE], [
	AC_MSG_CHECKING([for $1])
	AC_COMPILE_IFELSE([AC_LANG_PROGRAM([$2])], [AC_MSG_RESULT([yes])],
		[AC_MSG_RESULT([no])
		AC_MSG_ERROR([dapl-ng needs $1: $3])])])

DAPL_REQUIRE([gcc 8 or later (or clang)], [[
#if __GNUC__ < 8 && !defined(__clang__)
#error too old
#endif
#include <stdatomic.h>
]], [$CC is too old. On RHEL 7, use devtoolset-8])
DAPL_REQUIRE([glibc 2.17 or later], [[
#include <features.h>
#if !__GLIBC_PREREQ(2, 17)
#error too old
#endif
]], [the C library of $CC is older, or is not glibc])

# What later releases of glibc and Linux added: see fixup/.
AC_CHECK_DECLS([F_SEAL_FUTURE_WRITE, SECCOMP_USER_NOTIF_FLAG_CONTINUE, getrandom, gettid, mallinfo2,
	memfd_create, reallocarray], [],
	[AC_SUBST([FIXUP_CPPFLAGS], ['-isystem $(top_srcdir)/fixup'])], [[
#define _GNU_SOURCE
#include <fcntl.h>
#include <linux/seccomp.h>
#include <malloc.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>
#if __has_include(<sys/random.h>)
#include <sys/random.h>
#endif
]])
# Until glibc 2.34, these were in libraries of their own.
AC_SEARCH_LIBS([dlopen], [dl])
AC_SEARCH_LIBS([timer_create], [rt])
# An older gcc warns of fields that a designated initializer leaves out.
AC_COMPILE_IFELSE([AC_LANG_PROGRAM([[
#if __GNUC__ < 11 && !defined(__clang__)
#error it does
#endif
]])], [], [AC_SUBST([FIXUP_CFLAGS], [-Wno-missing-field-initializers])])

# rdma-core's release is the third number of each library's version.
PKG_CHECK_MODULES([RDMA], [librdmacm >= 1.2.28 libibverbs >= 1.7.28], [], [
	AS_IF([found=$($PKG_CONFIG --modversion librdmacm 2>/dev/null | cut -d . -f 3); test -n "$found"],
		[found="release $found"], [found='none, or no pkg-config'])
	AC_MSG_ERROR([dapl-ng needs rdma-core 28 or later, and found $found: install rdma-core-devel, or libibverbs-dev and librdmacm-dev
$RDMA_PKG_ERRORS])])
PKG_CHECK_MODULES([CHECK], [check >= 0.13], [have_check=yes],
	[have_check=no; AC_MSG_WARN([Check is missing or older than 0.13: the tests will not be built])])
AM_CONDITIONAL([HAVE_CHECK], [test "$have_check" = yes])

AM_PROG_AR
LT_INIT([disable-static])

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
