/* SPDX-License-Identifier: BSD-2-Clause */
/* DAT's scalar and socket types, on Linux. */
#ifndef _DAT_PLATFORM_SPECIFIC_H_
#define _DAT_PLATFORM_SPECIFIC_H_

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/types.h>

typedef int DAT_COUNT;
typedef void *DAT_PVOID;
typedef uint32_t DAT_UINT32;
typedef uint64_t DAT_UINT64;
typedef uint64_t DAT_PADDR;
typedef unsigned long long DAT_UVERYLONG;

#define DAT_AF_INET AF_INET
#define DAT_AF_INET6 AF_INET6
typedef struct sockaddr DAT_SOCK_ADDR;
typedef struct sockaddr_in6 DAT_SOCK_ADDR6;

/* A buffer alignment that suits every provider. */
#ifndef DAT_OPTIMAL_ALIGNMENT
#define DAT_OPTIMAL_ALIGNMENT 256
#endif

/* Annotations that consumers and providers put in their own prototypes. */
#ifndef IN
#define IN
#endif
#ifndef INOUT
#define INOUT
#endif
#ifndef OUT
#define OUT
#endif

#endif
