/* SPDX-License-Identifier: BSD-2-Clause */
/* What a launcher says about this process's job. Both libraries and datinfo link this. */
#ifndef DAT_JOB_H
#define DAT_JOB_H

/* The name of a variable which shows that the job spans hosts, or null. */
const char *dat_job_spans_hosts(void);

#endif
