// SPDX-License-Identifier: BSD-2-Clause
/* Holds an adapter open, for datstat to find. */
#include <stdio.h>
#include <sys/auxv.h>
#include <unistd.h>

#include <dat2/udat.h>

int main(int argc, char **argv)
{
	DAT_EVD_HANDLE async_evd = DAT_HANDLE_NULL;
	DAT_IA_HANDLE ia;

	if (argc != 2 || dat_ia_open(argv[1], 8, &async_evd, &ia) != DAT_SUCCESS)
		return 1;
	puts(getauxval(AT_SECURE) ? "privileged" : "ordinary");
	fflush(stdout);
	pause();
	return 0;
}
