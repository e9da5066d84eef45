/* SPDX-License-Identifier: BSD-2-Clause */
/* Points the registry at test.conf, and watches stderr and the tiny provider. */
#ifndef TEST_REGISTRY_FIXTURE_H
#define TEST_REGISTRY_FIXTURE_H

#include <stdatomic.h>
#include <string.h>

#include "suites.h"
#include "tiny.h"

#define FAILURE(type, subtype) (DAT_CLASS_ERROR | DAT_##type | DAT_##subtype)
#define BAD_IA FAILURE(INVALID_HANDLE, INVALID_HANDLE_IA)

extern atomic_int calls[TINY_MOMENTS];
/* Runs inside the provider, if set. */
extern void (*on_moment)(enum tiny_moment moment, const char *name);

TCase *case_with_fixture(const char *name);
/* What has been written to stderr, less the complaint about the malformed line of test.conf. */
const char *messages(void);
const char *all_messages(void);
DAT_RETURN try_open(const char *name, DAT_IA_HANDLE *ia);
DAT_IA_HANDLE must_open(const char *name);
void must_close(DAT_IA_HANDLE ia);
const char *params_of(DAT_IA_HANDLE ia);

#endif
