// SPDX-License-Identifier: BSD-2-Clause
/*
 * Tells from the environment whether this process's job spans hosts. Launchers nest, and the
 * innermost that knows decides: an mpirun may use one host of a larger allocation, and may start
 * its daemon on another host as a Slurm step of one node.
 */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "job.h"

#define BLANKS " \t\r\n"

enum hosts {
	HOSTS_UNKNOWN,
	HOSTS_ONE,
	HOSTS_MANY,
};

/* From the inside out. */
enum level {
	LEVEL_MPIRUN,
	LEVEL_STEP,
	LEVEL_ALLOCATION,
};

struct clue {
	enum level level;
	enum hosts (*read)(const struct clue *clue);
	const char *variable, *other;
};

/* 0 unless the variable holds a positive number. */
static long number_in(const char *variable)
{
	const char *text = secure_getenv(variable);
	const long number = text ? strtol(text, NULL, 10) : 0;

	return number > 0 ? number : 0;
}

/* The variable counts the job's ranks, and the other counts those on this host. */
static enum hosts rank_counts(const struct clue *clue)
{
	const long all = number_in(clue->variable), local = number_in(clue->other);

	if (!local || all < local)
		return HOSTS_UNKNOWN;
	return all == local ? HOSTS_ONE : HOSTS_MANY;
}

static enum hosts host_count(const struct clue *clue)
{
	const long count = number_in(clue->variable);

	if (!count)
		return HOSTS_UNKNOWN;
	return count == 1 ? HOSTS_ONE : HOSTS_MANY;
}

/* The other variable counts tasks. A lone task may be a launcher's daemon, with peers elsewhere. */
static enum hosts step_host_count(const struct clue *clue)
{
	return number_in(clue->other) == 1 ? HOSTS_UNKNOWN : host_count(clue);
}

static enum hosts host_index(const struct clue *clue)
{
	return number_in(clue->variable) ? HOSTS_MANY : HOSTS_UNKNOWN;
}

/* Names of hosts, which may repeat, and may each be followed by a number of slots. */
static enum hosts host_list(const struct clue *clue)
{
	const char *word = secure_getenv(clue->variable), *first = NULL;

	while (word && *(word += strspn(word, BLANKS))) {
		const size_t length = strcspn(word, BLANKS);

		if (!first)
			first = word;
		if (strspn(word, "0123456789") < length &&
		    (strcspn(first, BLANKS) != length || memcmp(first, word, length)))
			return HOSTS_MANY;
		word += length;
	}
	return first ? HOSTS_ONE : HOSTS_UNKNOWN;
}

/* A file in which each line begins with the name of a host. */
static enum hosts host_file(const struct clue *clue)
{
	const char *path = secure_getenv(clue->variable);
	enum hosts hosts = HOSTS_UNKNOWN;
	char first[256], name[256];
	struct stat st;
	FILE *file = path && !stat(path, &st) && S_ISREG(st.st_mode) ? fopen(path, "re") : NULL;

	if (!file)
		return HOSTS_UNKNOWN;
	if (fscanf(file, "%255s%*[^\n]", first) == 1)
		hosts = HOSTS_ONE;
	while (hosts == HOSTS_ONE && fscanf(file, "%255s%*[^\n]", name) == 1)
		if (strcmp(first, name))
			hosts = HOSTS_MANY;
	fclose(file);
	return hosts;
}

/* In order of level. dat.conf(5) repeats this table. */
static const struct clue clues[] = {
	/* Hydra, the launcher of MPICH, Intel MPI and MVAPICH2's mpiexec */
	{ LEVEL_MPIRUN, rank_counts, "PMI_SIZE", "MPI_LOCALNRANKS" },
	/* Platform MPI and HP-MPI */
	{ LEVEL_MPIRUN, rank_counts, "MPI_NRANKS", "MPI_LOCALNRANKS" },
	/* Open MPI */
	{ LEVEL_MPIRUN, rank_counts, "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE" },
	{ LEVEL_MPIRUN, host_count, "OMPI_MCA_orte_num_nodes", NULL },
	/* MVAPICH's mpirun_rsh */
	{ LEVEL_MPIRUN, rank_counts, "MV2_COMM_WORLD_SIZE", "MV2_COMM_WORLD_LOCAL_SIZE" },
	{ LEVEL_MPIRUN, host_count, "MV2_NUM_NODES_IN_JOB", NULL },
	{ LEVEL_MPIRUN, host_count, "MPISPAWN_NNODES", NULL },

	{ LEVEL_STEP, step_host_count, "SLURM_STEP_NUM_NODES", "SLURM_STEP_NUM_TASKS" },

	{ LEVEL_ALLOCATION, host_count, "SLURM_JOB_NUM_NODES", NULL },
	{ LEVEL_ALLOCATION, host_count, "SLURM_NNODES", NULL },
	/* Torque has the count. PBS Pro has only the file, and only on the job's first host. */
	{ LEVEL_ALLOCATION, host_count, "PBS_NUM_NODES", NULL },
	{ LEVEL_ALLOCATION, host_index, "PBS_NODENUM", NULL },
	{ LEVEL_ALLOCATION, host_file, "PBS_NODEFILE", NULL },
	/* LSF */
	{ LEVEL_ALLOCATION, host_list, "LSB_MCPU_HOSTS", NULL },
	{ LEVEL_ALLOCATION, host_list, "LSB_HOSTS", NULL },
	/* Grid Engine */
	{ LEVEL_ALLOCATION, host_file, "PE_HOSTFILE", NULL },
};

/* Within a level, any sign of a second host counts: to miss one makes a job hang. */
const char *dat_job_spans_hosts(void)
{
	enum level deciding = LEVEL_ALLOCATION;

	for (size_t i = 0; i < sizeof(clues) / sizeof(clues[0]) && clues[i].level <= deciding;
	     i++) {
		const enum hosts hosts = clues[i].read(&clues[i]);

		if (hosts == HOSTS_MANY)
			return clues[i].variable;
		if (hosts == HOSTS_ONE)
			deciding = clues[i].level;
	}
	return NULL;
}
