/* SPDX-License-Identifier: BSD-2-Clause */
/* What the logs of both libraries share. The tools link it too. */
#ifndef DAT_STAMP_H
#define DAT_STAMP_H

#include <stdio.h>

#include <dat2/udat.h>

/* A stamp is " [host HOST pid PID rank RANK at TIME]", and ends each line of a log. */
#define DAT_STAMP_START " [host "

struct dat_stamp {
	char text[160];
};

/* A negative @rank is left out. */
struct dat_stamp dat_stamp(int rank);

/* The rank that a launcher has put in @environment, or -1. */
int dat_rank(char *const *environment);

struct dat_return_name {
	char text[128];
};

/* "TYPE", or "TYPE (SUBTYPE)". */
static inline struct dat_return_name dat_return_name(DAT_RETURN ret)
{
	const char *type, *subtype;
	struct dat_return_name out;

	if (dat_strerror(ret, &type, &subtype) != DAT_SUCCESS)
		snprintf(out.text, sizeof(out.text), "DAT error %#x", ret);
	else if (DAT_GET_SUBTYPE(ret) == DAT_NO_SUBTYPE)
		snprintf(out.text, sizeof(out.text), "%s", type);
	else
		snprintf(out.text, sizeof(out.text), "%s (%s)", type, subtype);
	return out;
}

#endif
