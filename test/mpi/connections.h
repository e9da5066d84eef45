/* SPDX-License-Identifier: BSD-2-Clause */
/* Whether a runtime really uses DAT. */
#ifndef TEST_MPI_CONNECTIONS_H
#define TEST_MPI_CONNECTIONS_H

/* How many connections the open IAs of this process have made or accepted. */
long dat_connections_made(void);

#endif
