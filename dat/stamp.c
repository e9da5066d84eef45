// SPDX-License-Identifier: BSD-2-Clause
/* The host, pid, rank and time that end each line of a log. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#include "stamp.h"

/* Launchers nest, so an mpirun's variables come before a scheduler's. datstat(1) lists them. */
static const char *const rank_variables[] = {
	"OMPI_COMM_WORLD_RANK=", "MV2_COMM_WORLD_RANK=", "PMI_RANK=",	  "PMIX_RANK=",
	"MPIRUN_RANK=",		 "MPI_RANKID=",		 "SLURM_PROCID=",
};

static int rank_in(char *const *environment, const char *variable)
{
	const size_t length = strlen(variable);

	for (; environment && *environment; environment++) {
		char *end;
		long rank;

		if (strncmp(*environment, variable, length))
			continue;
		rank = strtol(*environment + length, &end, 10);
		if (end != *environment + length && !*end && rank >= 0 && rank <= INT_MAX)
			return (int)rank;
	}
	return -1;
}

int dat_rank(char *const *environment)
{
	int rank = -1;

	for (size_t i = 0; rank < 0 && i < sizeof(rank_variables) / sizeof(*rank_variables); i++)
		rank = rank_in(environment, rank_variables[i]);
	return rank;
}

/* The time is UTC, so that the lines of a cluster sort together. */
struct dat_stamp dat_stamp(int rank)
{
	char rank_text[24] = "", seconds[24] = "";
	struct dat_stamp stamp;
	struct utsname host;
	struct timespec now;
	struct tm utc;

	uname(&host);
	clock_gettime(CLOCK_REALTIME, &now);
	if (gmtime_r(&now.tv_sec, &utc))
		strftime(seconds, sizeof(seconds), "%FT%T", &utc);
	if (rank >= 0)
		snprintf(rank_text, sizeof(rank_text), " rank %d", rank);
	snprintf(stamp.text, sizeof(stamp.text), DAT_STAMP_START "%s pid %d%s at %s.%06dZ]",
		 host.nodename, getpid(), rank_text, seconds, (int)(now.tv_nsec / 1000));
	return stamp;
}
