/* SPDX-License-Identifier: BSD-2-Clause */
/* The API version and options that a consumer is compiled for. */
#ifndef _UDAT_CONFIG_H_
#define _UDAT_CONFIG_H_

#define DAT_VERSION_MAJOR 1
#define DAT_VERSION_MINOR 2

/* What dat_ia_open() asks for. Every dat.conf line can serve it; see dat_ia_openv() for more. */
#undef DAT_THREADSAFE
#define DAT_THREADSAFE DAT_FALSE

#endif
