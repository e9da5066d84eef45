// SPDX-License-Identifier: BSD-2-Clause
/*
 * An MPI job that checks every byte that it receives, and that DAT carried some of them.
 * test/mpi/run builds it with the MPI under test. It needs MPI-1 alone, and at least two ranks.
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "connections.h"

enum {
	MIDDLING = 20001, /* over the eager limits */
	LARGEST = 1024 * 1024 + 3,
	BURST = 200, /* more than a connection has credits for */
};

static int rank, ranks;

static void fail(const char *step, const char *what, int peer)
{
	fprintf(stderr, "FAIL %s: rank %d got %s from rank %d\n", step, rank, what, peer);
	MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
}

/* The period is prime, so that a page or a fragment in the wrong place shows. None is zero. */
static unsigned char pattern(int from, int to, int tag, int position)
{
	return 1 + (position + 67 * from + 5 * to + 31 * tag) % 251;
}

static void fill(unsigned char *bytes, int size, int to, int tag)
{
	for (int i = 0; i < size; i++)
		bytes[i] = pattern(rank, to, tag, i);
}

/* Clears the bytes too, so that they cannot pass for a later message. */
static void check(const char *step, unsigned char *bytes, int size, int from, int tag)
{
	for (int i = 0; i < size; i++)
		if (bytes[i] != pattern(from, rank, tag, i))
			fail(step, "a wrong byte", from);
	memset(bytes, 0, size);
}

/* Both ends of each pair start at once, so that connections made on demand cross. */
static void all_pairs(unsigned char *out, unsigned char *in, int size)
{
	MPI_Request requests[2];

	for (int distance = 1; distance < ranks; distance++) {
		const int to = (rank + distance) % ranks, from = (rank + ranks - distance) % ranks;

		fill(out, size, to, distance);
		MPI_Isend(out, size, MPI_BYTE, to, distance, MPI_COMM_WORLD, &requests[0]);
		MPI_Irecv(in, size, MPI_BYTE, from, distance, MPI_COMM_WORLD, &requests[1]);
		MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
		check("all pairs", in, size, from, distance);
	}
}

static void ring(unsigned char *out, unsigned char *in)
{
	static const int sizes[] = { 0, 1, 61, 1024, 8191, 65537, LARGEST };
	const int to = (rank + 1) % ranks, from = (rank + ranks - 1) % ranks;

	for (int tag = 0; tag < (int)(sizeof(sizes) / sizeof(sizes[0])); tag++) {
		MPI_Status status;
		int size;

		fill(out, sizes[tag], to, tag);
		MPI_Sendrecv(out, sizes[tag], MPI_BYTE, to, tag, in, LARGEST, MPI_BYTE, from, tag,
			     MPI_COMM_WORLD, &status);
		MPI_Get_count(&status, MPI_BYTE, &size);
		if (size != sizes[tag])
			fail("ring", "a wrong length", from);
		check("ring", in, size, from, tag);
	}
}

/* Small messages that nobody expects yet must arrive in order. */
static void burst(unsigned char *out, unsigned char *in)
{
	const int size = 100, to = (rank + 1) % ranks, from = (rank + ranks - 1) % ranks;
	MPI_Request requests[BURST];

	for (int tag = 0; tag < BURST; tag++, out += size) {
		fill(out, size, to, tag);
		MPI_Isend(out, size, MPI_BYTE, to, tag, MPI_COMM_WORLD, &requests[tag]);
	}
	for (int tag = 0; tag < BURST; tag++) {
		MPI_Recv(in, size, MPI_BYTE, from, MPI_ANY_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
		check("burst", in, size, from, tag);
	}
	MPI_Waitall(BURST, requests, MPI_STATUSES_IGNORE);
}

static void all_to_all(unsigned char *out, unsigned char *in)
{
	const int size = LARGEST / ranks < 300 ? LARGEST / ranks : 300;

	for (int peer = 0; peer < ranks; peer++)
		fill(out + (size_t)peer * size, size, peer, 0);
	MPI_Alltoall(out, size, MPI_BYTE, in, size, MPI_BYTE, MPI_COMM_WORLD);
	for (int peer = 0; peer < ranks; peer++)
		check("all to all", in + (size_t)peer * size, size, peer, 0);
}

int main(int argc, char **argv)
{
	static unsigned char out[LARGEST], in[LARGEST];
	long ends, all_ends;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);
	all_pairs(out, in, 8);
	ring(out, in);
	burst(out, in);
	all_pairs(out, in, MIDDLING);
	all_to_all(out, in);

	ends = dat_connections_made();
	MPI_Allreduce(&ends, &all_ends, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
	if (!rank && all_ends)
		printf("ok: %d ranks, %ld DAT connections\n", ranks, all_ends / 2);
	else if (!rank)
		printf("FAIL: the data is right, but none of %d ranks used DAT\n", ranks);
	fflush(stdout);
	MPI_Finalize();
	return all_ends ? EXIT_SUCCESS : EXIT_FAILURE;
}
