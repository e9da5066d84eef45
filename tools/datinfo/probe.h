/* SPDX-License-Identifier: BSD-2-Clause */
/* Opens an adapter, and finds out what it is, or why it does not open. */
#ifndef DATINFO_PROBE_H
#define DATINFO_PROBE_H

#include <netdb.h>

#include "tools/datinfo/survey.h"

enum {
	SENTENCE_SIZE = 1024
};

enum adapter_state {
	ADAPTER_OPENS,
	ADAPTER_ABSENT,	 /* nothing on this host goes by that entry */
	ADAPTER_UNREADY, /* its port has not been set up */
	ADAPTER_BROKEN,
};

struct probe {
	const char *name;
	enum dat_api api;
	enum adapter_state state;
	const char *origin; /* or empty */
	/* If it does not open. */
	char why[SENTENCE_SIZE];
	char remedy[SENTENCE_SIZE];
	/* If it does. */
	DAT_IA_HANDLE ia;
	DAT_IA_ATTR attr;
	DAT_PROVIDER_ATTR provider;
	char address[NI_MAXHOST];
};

/* probe.c */

/* Fatal unless the loaded libdat2 is ours. Turns on the libraries' error messages. */
void probe_prepare(void);
void probe_open(struct probe *probe, const struct survey *survey, const char *name,
		enum dat_api api);
void probe_close(struct probe *probe);
/* The value of a named attribute of the provider, or an empty string. */
const char *probe_attribute(const struct probe *probe, const char *name);

/* Between these two, the libraries' messages are held back. The second gives the first of them. */
void capture_begin(void);
void capture_end(char message[SENTENCE_SIZE]);

/* diagnose.c */

/* Sets the state, origin, why and remedy, given what the open returned and what it said. */
void diagnose(struct probe *probe, const struct survey *survey, DAT_RETURN ret,
	      const char *message);
/* What to do about a device file that this process cannot use. */
const char *remedy_for_node(int error, const char *node);

#endif
