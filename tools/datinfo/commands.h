/* SPDX-License-Identifier: BSD-2-Clause */
/* What datinfo can be asked. Each command returns whether the exit status should say success. */
#ifndef DATINFO_COMMANDS_H
#define DATINFO_COMMANDS_H

#include "tools/datinfo/output.h"
#include "tools/datinfo/probe.h"

/* adapters.c */
bool show_adapters(struct output *out, const struct survey *survey);
bool show_adapter(struct output *out, const struct survey *survey, const char *name);

/* attributes.c */
void put_attributes(struct output *out, const struct probe *probe);

/* check.c. With a name, only that adapter is tried, and it must open. */
bool run_checks(struct output *out, const struct survey *survey, const char *name);

/* environment.c */
bool show_environment(struct output *out);

/* selftest/selftest.c */
bool run_selftest(struct output *out, const struct survey *survey, const char *name);

#endif
